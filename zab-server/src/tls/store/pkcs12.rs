//! PKCS12, from keytool or from OpenSSL.

use p12_keystore::error::Error;
use p12_keystore::{KeyStore, Pkcs12Archive, Pkcs12ImportPolicy};
use rustls::pki_types::PrivateKeyDer;

use super::{Certificates, KeyEntry, StoreProblem};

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

fn problem(error: Error) -> StoreProblem {
    match error {
        Error::MacError(_) => StoreProblem::WrongPassword,
        other => StoreProblem::malformed(other),
    }
}
