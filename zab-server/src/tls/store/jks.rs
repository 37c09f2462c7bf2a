//! JKS, Java's own format: a list of entries, and a SHA-1 seal that depends on the password.

use bytes::Buf;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use sha1::{Digest, Sha1};
use x509_parser::asn1_rs::{Any, FromDer};

use super::{Certificates, KeyEntry, StoreProblem};

pub(super) const MAGIC: [u8; 4] = [0xfe, 0xed, 0xfe, 0xed];
const VERSION: u32 = 2;
const KEY_ENTRY: u32 = 1;
const TRUSTED_ENTRY: u32 = 2;
/// The format puts these words between the password and the content when it seals.
const SEAL_SALT: &[u8] = b"Mighty Aphrodite";
const SHA1_BYTES: usize = 20;

#[derive(Default)]
struct Entries<'a> {
    protected_keys: Vec<(&'a [u8], Certificates)>,
    trusted: Certificates,
}

pub(super) fn trusted(store: &[u8], password: &str) -> Result<Certificates, StoreProblem> {
    Ok(open(store, &utf16(password))?.trusted)
}

pub(super) fn key_entry(store: &[u8], password: &str) -> Result<Option<KeyEntry>, StoreProblem> {
    let password = utf16(password);
    let Some((protected, chain)) = open(store, &password)?.protected_keys.into_iter().next() else {
        return Ok(None);
    };
    let key = recover_key(protected, &password).ok_or(StoreProblem::SeparateKeyPassword)?;
    Ok(Some(KeyEntry { key: PrivateKeyDer::Pkcs8(key.into()), chain }))
}

fn open<'a>(store: &'a [u8], password: &[u8]) -> Result<Entries<'a>, StoreProblem> {
    let malformed = || StoreProblem::malformed("its JKS entries cannot be decoded");
    let (content, seal) = store.split_last_chunk::<SHA1_BYTES>().ok_or_else(malformed)?;
    let entries = read_entries(content).ok_or_else(malformed)?;
    match sha1(&[password, SEAL_SALT, content]) == *seal {
        true => Ok(entries),
        false => Err(StoreProblem::WrongPassword),
    }
}

fn read_entries(content: &[u8]) -> Option<Entries<'_>> {
    let input = &mut content.strip_prefix(&MAGIC)?;
    input.try_get_u32().ok().filter(|&version| version == VERSION)?;
    let mut entries = Entries::default();
    for _ in 0..input.try_get_u32().ok()? {
        let kind = input.try_get_u32().ok()?;
        let (_alias, _date) = (counted(input, 2)?, input.try_get_u64().ok()?);
        match kind {
            KEY_ENTRY => {
                let key = counted(input, 4)?;
                let chain = (0..input.try_get_u32().ok()?).map(|_| certificate(input));
                entries.protected_keys.push((key, chain.collect::<Option<_>>()?));
            }
            TRUSTED_ENTRY => entries.trusted.push(certificate(input)?),
            _ => return None,
        }
    }
    Some(entries)
}

fn certificate(input: &mut &[u8]) -> Option<CertificateDer<'static>> {
    let _type_name = counted(input, 2)?;
    Some(counted(input, 4)?.to_vec().into())
}

/// Bytes that follow their count, which is `count_bytes` wide.
fn counted<'a>(input: &mut &'a [u8], count_bytes: usize) -> Option<&'a [u8]> {
    let count = input.try_get_uint(count_bytes).ok()?;
    input.split_off(..count as usize)
}

/// After an algorithm's name come a salt, the key masked by a chain of hashes that starts from
/// the salt, and a hash that checks the result.
fn recover_key(protected: &[u8], password: &[u8]) -> Option<Vec<u8>> {
    let (_, info) = Any::from_der(protected).ok()?;
    let (rest, _algorithm) = Any::from_der(info.data).ok()?;
    let (_, octets) = Any::from_der(rest).ok()?;
    let (&(mut mask), rest) = octets.data.split_first_chunk::<SHA1_BYTES>()?;
    let (masked, check) = rest.split_last_chunk::<SHA1_BYTES>()?;
    let mut key = Vec::new();
    for block in masked.chunks(SHA1_BYTES) {
        mask = sha1(&[password, &mask]);
        key.extend(block.iter().zip(mask).map(|(byte, mask)| byte ^ mask));
    }
    (sha1(&[password, &key]) == *check).then_some(key)
}

fn utf16(password: &str) -> Vec<u8> {
    password.encode_utf16().flat_map(u16::to_be_bytes).collect()
}

fn sha1(parts: &[&[u8]]) -> [u8; SHA1_BYTES] {
    Sha1::digest(parts.concat()).into()
}
