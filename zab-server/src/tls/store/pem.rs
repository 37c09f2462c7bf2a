//! PEM: one text file with certificates and, in a key store, the key.

use pem::Pem;
use rustls::pki_types::PrivateKeyDer;

use super::{Certificates, KeyEntry, StoreProblem, pkcs12};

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
        return Err(StoreProblem::UnknownEncryption);
    }
    let der = block.contents().to_vec();
    let key = match block.tag() {
        "RSA PRIVATE KEY" => PrivateKeyDer::Pkcs1(der.into()),
        "EC PRIVATE KEY" => PrivateKeyDer::Sec1(der.into()),
        "ENCRYPTED PRIVATE KEY" => {
            PrivateKeyDer::Pkcs8(pkcs12::decrypt_key(&der, password)?.into())
        }
        _ => PrivateKeyDer::Pkcs8(der.into()),
    };
    Ok(Some(KeyEntry { key, chain: certificates(store)? }))
}

fn blocks(store: &[u8]) -> Result<Vec<Pem>, StoreProblem> {
    // The parser's own message can quote a line, which may be part of a key.
    pem::parse_many(store).map_err(|_| StoreProblem::malformed("a PEM block cannot be decoded"))
}
