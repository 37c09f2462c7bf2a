//! Reads a store in whichever format its content shows. Its name and declared type prove nothing:
//! keytool writes PKCS12 into files named `.jks`.

mod jks;
mod pem;
mod pkcs12;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::StoreProblem;

const MAX_FILE_BYTES: u64 = 4 << 20;

pub(super) type Certificates = Vec<CertificateDer<'static>>;

/// A private key, and its certificate followed by those that vouch for it.
pub(super) struct KeyEntry {
    pub key: PrivateKeyDer<'static>,
    pub chain: Certificates,
}

enum Format {
    Jks,
    Pem,
    Pkcs12,
}

impl Format {
    fn of(store: &[u8]) -> Result<Self, StoreProblem> {
        let holds = |bytes: &[u8], part: &[u8]| bytes.windows(part.len()).any(|it| it == part);
        if store.starts_with(&jks::MAGIC) {
            Ok(Self::Jks)
        } else if store.starts_with(&[0x30]) && holds(&store[..store.len().min(9)], &[2, 1, 3]) {
            // A sequence that begins with the version, 3.
            Ok(Self::Pkcs12)
        } else if holds(store, b"-----BEGIN ") {
            Ok(Self::Pem)
        } else {
            Err(StoreProblem::UnknownFormat)
        }
    }
}

/// The store's first key.
pub(super) fn key_entry(store: &[u8], password: &str) -> Result<KeyEntry, StoreProblem> {
    let entry = match Format::of(store)? {
        Format::Jks => jks::key_entry(store, password),
        Format::Pem => pem::key_entry(store, password),
        Format::Pkcs12 => pkcs12::key_entry(store, password),
    };
    entry?.filter(|entry| !entry.chain.is_empty()).ok_or(StoreProblem::NoKey)
}

/// The certificates that the store marks as trusted.
pub(super) fn trusted(store: &[u8], password: &str) -> Result<Certificates, StoreProblem> {
    let trusted = match Format::of(store)? {
        Format::Jks => jks::trusted(store, password),
        Format::Pem => pem::certificates(store),
        Format::Pkcs12 => pkcs12::trusted(store, password),
    };
    Some(trusted?).filter(|trusted| !trusted.is_empty()).ok_or(StoreProblem::NothingTrusted)
}

pub(super) fn read_file(path: &Path) -> Result<Vec<u8>, StoreProblem> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES { Err(StoreProblem::TooLarge) } else { Ok(bytes) }
}
