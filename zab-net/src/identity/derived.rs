//! Certificates that follow from a cluster's secret: an authority for each key, and under it a
//! certificate for each server. They never expire, so no clock can lock a server out.

use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer};
use zab_core::ServerId;

use super::secret::{Key, fingerprint};
use super::{Certificates, ClusterSecret, KeysError, derive};

/// What comes before the seed in an Ed25519 private key (RFC 8410, section 7).
const PKCS8_PREFIX: [u8; 16] = [0x30, 46, 2, 1, 0, 0x30, 5, 6, 3, 43, 101, 112, 4, 34, 4, 32];
const ALWAYS_VALID: &str = "any seed makes a key, and the names are ASCII";

/// The name in the certificate of server `id`.
pub(super) fn name_of(id: ServerId) -> String {
    format!("server-{id}.zab.invalid")
}

pub(super) fn certificates(
    secret: &ClusterSecret,
    id: ServerId,
) -> Result<Certificates, KeysError> {
    let (certificate, key) = server(&secret.keys[0], id);
    Certificates::new(vec![certificate], key, secret.keys.iter().map(authority))
}

fn authority(key: &Key) -> CertificateDer<'static> {
    let (params, pair) = authority_parts(key);
    params.self_signed(&pair).expect(ALWAYS_VALID).into()
}

fn server(key: &Key, id: ServerId) -> (CertificateDer<'static>, PrivateKeyDer<'static>) {
    let (authority, authority_pair) = authority_parts(key);
    let pair = key_pair(key, &format!("server {id}"));
    let mut params = CertificateParams::new([name_of(id)]).expect(ALWAYS_VALID);
    params.distinguished_name.push(DnType::CommonName, name_of(id));
    let certificate = params.signed_by(&pair, &Issuer::new(authority, authority_pair));
    (certificate.expect(ALWAYS_VALID).into(), PrivatePkcs8KeyDer::from(pair.serialize_der()).into())
}

fn authority_parts(key: &Key) -> (CertificateParams, KeyPair) {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.distinguished_name.push(DnType::CommonName, format!("zab key {}", fingerprint(key)));
    (params, key_pair(key, "authority"))
}

fn key_pair(key: &Key, purpose: &str) -> KeyPair {
    let pkcs8 = [&PKCS8_PREFIX[..], &derive(key, purpose)].concat();
    KeyPair::from_pkcs8_der_and_sign_algo(&pkcs8.into(), &rcgen::PKCS_ED25519).expect(ALWAYS_VALID)
}
