//! The keys that the servers of one cluster share, and the file that holds them.

use std::fmt;
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::rand::{SecureRandom, SystemRandom};

use super::derive;

const FORMAT: &str = "zab-cluster-secret";
const VERSION: &str = "1";
const MAX_KEYS: usize = 16;

pub(super) type Key = [u8; 32];

/// Random keys from which servers derive their certificates. The first signs, and all verify.
///
/// Whoever holds a key can act as any server. `Display` and `Debug` show only fingerprints.
///
/// ```
/// use zab_net::ClusterSecret;
///
/// let secret = ClusterSecret::generate();
/// let file = secret.to_file_text();
/// assert_eq!(file.parse::<ClusterSecret>()?, secret);
/// # Ok::<(), zab_net::SecretError>(())
/// ```
#[derive(Clone, Eq, PartialEq)]
pub struct ClusterSecret {
    /// Never empty.
    pub(super) keys: Vec<Key>,
}

/// Why a text is not a [`ClusterSecret`]. It never quotes the text.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum SecretError {
    /// It is some other kind of file.
    #[error("it does not begin with the line \"{FORMAT} {VERSION}\"")]
    NotASecret,
    /// A later release wrote it.
    #[error("its format is not version {VERSION}, the only one that this release reads")]
    UnknownVersion,
    /// A key is cut short or mistyped.
    #[error("line {line} is not a key of 32 bytes in Base64")]
    BadKey {
        /// Counting from 1.
        line: usize,
    },
    /// There are no keys, or too many.
    #[error("it must hold from 1 to {MAX_KEYS} keys")]
    KeyCount,
}

impl ClusterSecret {
    /// One fresh key.
    pub fn generate() -> Self {
        let mut key = Key::default();
        SystemRandom::new().fill(&mut key).expect("the system has a source of randomness");
        Self { keys: vec![key] }
    }

    /// A key that everyone knows, and that therefore protects nothing. QUIC cannot run without
    /// certificates, so this is for QUIC on loopback.
    pub fn well_known() -> Self {
        Self { keys: vec![Key::default()] }
    }

    /// The three secrets that lead to a fresh key: it is accepted, then signs, then stands alone.
    ///
    /// Servers that are one step apart accept each other, so give every server one step before
    /// any gets the next. The steps keep only the signing key of this secret.
    pub fn rotation(&self) -> [Self; 3] {
        let (old, new) = (self.keys[0], Self::generate().keys[0]);
        [vec![old, new], vec![new, old], vec![new]].map(|keys| Self { keys })
    }

    /// The text that [`parse`](str::parse) reads, with the keys in it.
    pub fn to_file_text(&self) -> String {
        let line = |key| format!("# key {}\n{}\n", fingerprint(key), BASE64_STANDARD.encode(key));
        format!("{FORMAT} {VERSION}\n{}", String::from_iter(self.keys.iter().map(line)))
    }
}

impl FromStr for ClusterSecret {
    type Err = SecretError;

    fn from_str(text: &str) -> Result<Self, SecretError> {
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).zip(1..);
        let mut lines = lines.filter(|(text, _)| !text.is_empty() && !text.starts_with('#'));
        let version = lines.next().and_then(|(header, _)| header.strip_prefix(FORMAT));
        if version.ok_or(SecretError::NotASecret)?.trim() != VERSION {
            return Err(SecretError::UnknownVersion);
        }
        let decode = |(text, line)| {
            let key = BASE64_STANDARD.decode(text).ok().and_then(|bytes| bytes.try_into().ok());
            key.ok_or(SecretError::BadKey { line })
        };
        let keys = lines.take(MAX_KEYS + 1).map(decode).collect::<Result<Vec<Key>, _>>()?;
        (1..=MAX_KEYS).contains(&keys.len()).then_some(Self { keys }).ok_or(SecretError::KeyCount)
    }
}

/// Tells keys apart, and reveals nothing of them.
pub(super) fn fingerprint(key: &Key) -> String {
    let [a, b, c, d, ..] = derive(key, "fingerprint");
    format!("{:08x}", u32::from_be_bytes([a, b, c, d]))
}

impl fmt::Display for ClusterSecret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prints = Vec::from_iter(self.keys.iter().map(fingerprint));
        write!(f, "signs with key {} and accepts {}", prints[0], prints.join(", "))
    }
}

impl fmt::Debug for ClusterSecret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ClusterSecret({self})")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_as_editors_save_it_reads_as_the_clean_one() {
        let [secret, ..] = ClusterSecret::generate().rotation();
        let saved = format!("\u{feff}{}", secret.to_file_text().replace('\n', " \r\n\r\n\t"));
        assert_eq!(saved.parse(), Ok(secret));
    }

    #[test]
    fn each_fault_in_a_file_is_named() {
        let key = BASE64_STANDARD.encode([7; 32]) + "\n";
        let header = "zab-cluster-secret 1\n";
        for (text, fault) in [
            (String::new(), SecretError::NotASecret),
            (key.clone(), SecretError::NotASecret),
            (format!("zab-cluster-secret 2\n{key}"), SecretError::UnknownVersion),
            (header.into(), SecretError::KeyCount),
            (format!("{header}{}", key.repeat(MAX_KEYS + 1)), SecretError::KeyCount),
            (format!("{header}{key}{}", &key[..40]), SecretError::BadKey { line: 3 }),
            (format!("{header}hunter2"), SecretError::BadKey { line: 2 }),
        ] {
            assert_eq!(text.parse::<ClusterSecret>(), Err(fault));
        }
    }

    /// The derivation is part of the peer protocol. This value is from `openssl kdf`.
    #[test]
    fn only_fingerprints_are_shown() {
        let shown = format!("{:?}", ClusterSecret::well_known());
        assert_eq!(shown, "ClusterSecret(signs with key 9e3b3532 and accepts 9e3b3532)");
    }
}
