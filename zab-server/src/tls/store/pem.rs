//! PEM: one text file with certificates and, in a key store, the key.

use pem::Pem;
use pkcs8::EncryptedPrivateKeyInfoRef;
use rustls::pki_types::PrivateKeyDer;

use super::{Certificates, KeyEntry, StoreProblem};

pub(super) fn certificates(store: &[u8]) -> Result<Certificates, StoreProblem> {
    let certificates = blocks(store)?.into_iter().filter(|block| block.tag() == "CERTIFICATE");
    Ok(certificates.map(|block| block.into_contents().into()).collect())
}

pub(super) fn key_entry(store: &[u8], password: &str) -> Result<Option<KeyEntry>, StoreProblem> {
    let blocks = blocks(store)?;
    let Some(block) = blocks.iter().find(|block| block.tag().ends_with("PRIVATE KEY")) else {
        return Ok(None);
    };
    if block.headers().get("Proc-Type").is_some() {
        return Err(StoreProblem::LegacyEncryption);
    }
    let der = block.contents().to_vec();
    let key = match block.tag() {
        "RSA PRIVATE KEY" => PrivateKeyDer::Pkcs1(der.into()),
        "EC PRIVATE KEY" => PrivateKeyDer::Sec1(der.into()),
        "ENCRYPTED PRIVATE KEY" => PrivateKeyDer::Pkcs8(decrypt(&der, password)?.into()),
        _ => PrivateKeyDer::Pkcs8(der.into()),
    };
    Ok(Some(KeyEntry { key, chain: certificates(store)? }))
}

fn blocks(store: &[u8]) -> Result<Vec<Pem>, StoreProblem> {
    // The parser's own message can quote a line, which may be part of a key.
    pem::parse_many(store).map_err(|_| StoreProblem::malformed("a PEM block cannot be decoded"))
}

fn decrypt(der: &[u8], password: &str) -> Result<Vec<u8>, StoreProblem> {
    let encrypted =
        EncryptedPrivateKeyInfoRef::try_from(der).map_err(|_| StoreProblem::LegacyEncryption)?;
    if encrypted.encryption_algorithm.pbes2().is_none() {
        return Err(StoreProblem::LegacyEncryption);
    }
    let key = encrypted.decrypt(password).map_err(|_| StoreProblem::WrongPassword)?;
    Ok(key.as_bytes().to_vec())
}
