//! PKCS12, from keytool or from OpenSSL.

use p12_keystore::error::Error;
use p12_keystore::{KeyStore, Pkcs12Archive, Pkcs12ImportPolicy};
use rustls::pki_types::PrivateKeyDer;

use super::{Certificates, KeyEntry, StoreProblem};
use crate::tls::der::{FIELD, OCTET_STRING, sequence, tagged};

const VERSION: &[u8] = &[2, 1, 3];
/// The object identifiers 1.2.840.113549.1.7.1 and 1.2.840.113549.1.12.10.1.2.
const DATA: &[u8] = &[6, 9, 0x2a, 0x86, 0x48, 0x86, 0xf7, 0x0d, 1, 7, 1];
const ENCRYPTED_KEY: &[u8] = &[6, 11, 0x2a, 0x86, 0x48, 0x86, 0xf7, 0x0d, 1, 12, 10, 1, 2];

pub(super) fn key_entry(store: &[u8], password: &str) -> Result<Option<KeyEntry>, StoreProblem> {
    let store = KeyStore::from_pkcs12(store, password, Pkcs12ImportPolicy::Strict);
    Ok(store.map_err(problem)?.private_key_chain().map(|(_, entry)| KeyEntry {
        key: PrivateKeyDer::Pkcs8(entry.key().as_der().to_vec().into()),
        chain: entry.certs().iter().map(|it| it.as_der().to_vec().into()).collect(),
    }))
}

/// Only keytool marks certificates as trusted. A store without keys can have no other purpose.
pub(super) fn trusted(store: &[u8], password: &str) -> Result<Certificates, StoreProblem> {
    let store = Pkcs12Archive::from_pkcs12(store, password).map_err(problem)?;
    let trusted = store.certs.iter().filter(|bag| bag.trusted || store.keys.is_empty());
    Ok(trusted.map(|bag| bag.cert.as_der().to_vec().into()).collect())
}

/// Decrypts a PKCS#8 key, by reading it as the one entry of a store. Keys made for ZooKeeper are
/// often under PKCS12's own ciphers, which a reader of PKCS#8 does not know.
pub(super) fn decrypt_key(encrypted: &[u8], password: &str) -> Result<Vec<u8>, StoreProblem> {
    let typed = |kind, value: &[u8]| sequence(&[kind, &tagged(FIELD, &[value])]);
    let list_of = |item: Vec<u8>| typed(DATA, &tagged(OCTET_STRING, &[&sequence(&[&item])]));
    let store = sequence(&[VERSION, &list_of(list_of(typed(ENCRYPTED_KEY, encrypted)))]);
    let store = Pkcs12Archive::from_pkcs12(&store, password).map_err(|error| match error {
        Error::UnsupportedEncryptionScheme | Error::InvalidParameters => {
            StoreProblem::UnknownEncryption
        }
        _ => StoreProblem::WrongPassword,
    })?;
    store.keys.first().map(|bag| bag.key.as_der().to_vec()).ok_or(StoreProblem::NoKey)
}

fn problem(error: Error) -> StoreProblem {
    match error {
        Error::MacError(_) => StoreProblem::WrongPassword,
        other => StoreProblem::malformed(other),
    }
}
