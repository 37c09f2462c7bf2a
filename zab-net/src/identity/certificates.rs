//! A server's own certificate, and its rules for those of its peers.

use std::fmt;
use std::sync::Arc;

use rustls::client::danger::ServerCertVerifier;
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::ring::ALL_CIPHER_SUITES;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::server::danger::ClientCertVerifier;
use rustls::server::{ParsedCertificate, VerifierBuilderError, WebPkiClientVerifier};
use rustls::sign::CertifiedKey;
use rustls::{RootCertStore, SupportedCipherSuite};

/// Whether a certificate, in DER, is for a host name or an IP address.
pub type NamesHost = fn(certificate: &[u8], host: &str) -> bool;

/// A certificate of this server's own, and what it asks of its peers'.
///
/// [`new`](Self::new) sets every field for an ordinary authority. They are public for those who
/// keep their key elsewhere, or judge chains by other rules.
///
/// ```
/// use zab_core::ServerId;
/// use zab_net::{Certificates, Credentials, Keys};
///
/// # let rcgen::CertifiedKey { cert, signing_key } =
/// #     rcgen::generate_simple_self_signed(["one.example".into()])?;
/// # let (certificate, authority) = (cert.der().clone(), cert.der().clone());
/// # let key = signing_key.serialize_der().try_into()?;
/// let certificates = Certificates::new(vec![certificate], key, [authority])?;
/// let credentials = Credentials::new(ServerId(1), Keys::Certificates(certificates))?;
/// credentials.expect(ServerId(2), "two.example");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Certificates {
    /// This server's chain and key, for dialling and listening alike.
    pub own: Arc<CertifiedKey>,
    /// Judges the chain of a peer that we dial. It is given that peer's host.
    pub listeners: Arc<dyn ServerCertVerifier>,
    /// Judges the chain of a peer that dials us. It must demand one.
    pub diallers: Arc<dyn ClientCertVerifier>,
    /// Ties the certificate of a peer that we dial to its host.
    pub listener_is_named: Option<NamesHost>,
    /// Ties a dialler's certificate to the host of the id that it claims. Without this, any
    /// trusted certificate can act as any server.
    pub dialler_is_named: Option<NamesHost>,
    /// Only those of TLS 1.3 are used. QUIC needs AES-128-GCM to be among them.
    pub cipher_suites: Vec<SupportedCipherSuite>,
    /// Bytes that no stranger knows and that are the same after a restart, such as the private
    /// key. With them, QUIC tells the peers of a restarted server that their connections are gone.
    pub lasting_secret: Vec<u8>,
}

/// Why [`Certificates`] cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum KeysError {
    /// A key or a certificate is malformed or of an unsupported kind, the key is not the
    /// certificate's, or no cipher suite is for TLS 1.3.
    #[error("TLS cannot run with these keys: {0}")]
    Unusable(#[from] rustls::Error),
    /// No authority was given.
    #[error("no peer could be verified: {0}")]
    NothingTrusted(#[from] VerifierBuilderError),
    /// [`Certificates::diallers`] would let in a peer that shows no certificate.
    #[error("the verifier of diallers must demand a certificate")]
    CertificateOptional,
}

impl Certificates {
    /// `chain` begins with the certificate of `key`. A peer's chain must lead to one of the
    /// `authorities`, and have the peer's host among its subject alternative names.
    pub fn new(
        chain: Vec<CertificateDer<'static>>,
        key: PrivateKeyDer<'static>,
        authorities: impl IntoIterator<Item = CertificateDer<'static>>,
    ) -> Result<Self, KeysError> {
        let mut roots = RootCertStore::empty();
        authorities.into_iter().try_for_each(|authority| roots.add(authority))?;
        let (roots, provider) = (Arc::new(roots), Arc::new(super::ring_provider()));
        let diallers = WebPkiClientVerifier::builder_with_provider(roots.clone(), provider.clone());
        Ok(Self {
            lasting_secret: key.secret_der().into(),
            own: CertifiedKey::from_der(chain, key, &provider)?.into(),
            // A stranger is not told whom we trust.
            diallers: diallers.clear_root_hint_subjects().build()?,
            listeners: WebPkiServerVerifier::builder_with_provider(roots, provider).build()?,
            listener_is_named: Some(has_alternative_name),
            dialler_is_named: Some(has_alternative_name),
            cipher_suites: ALL_CIPHER_SUITES.into(),
        })
    }
}

fn has_alternative_name(certificate: &[u8], host: &str) -> bool {
    let certificate = CertificateDer::from(certificate);
    match (ParsedCertificate::try_from(&certificate), ServerName::try_from(host)) {
        (Ok(parsed), Ok(name)) => verify_server_name(&parsed, &name).is_ok(),
        _ => false,
    }
}

impl fmt::Debug for Certificates {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Certificates").finish_non_exhaustive()
    }
}
