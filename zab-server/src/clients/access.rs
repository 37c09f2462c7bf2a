//! The rules by which clients prove who they are.

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sha1::{Digest, Sha1};

use crate::secret::Secret;
use crate::tree::{Credentials, Scheme, Schemes, digest_user};
use crate::wire::ErrorCode;

/// Who may do what. The default is ZooKeeper's.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Access {
    /// `skipACL`: whether this server's clients pass every ACL check.
    pub skip_acl: bool,
    /// Those that ACLs may use. Without `digest`, auth requests for it fail too.
    pub schemes: Schemes,
    /// A client must have an identity of one of these before it may do anything, if there are any.
    pub required: Vec<Scheme>,
    /// How a digest id is made from a password.
    pub digest_algorithm: DigestAlgorithm,
    /// The `user:hash` of the digest identity that passes every ACL check.
    pub super_digest: Option<Secret>,
    /// The subject of the certificate that does.
    pub super_subject: Option<String>,
    /// The SASL users that do.
    pub super_users: BTreeSet<String>,
    /// The SASL users and their passwords, or `None` if SASL is off.
    pub sasl_users: Option<BTreeMap<String, Secret>>,
    /// `allowSaslFailedClients`: whether a client stays connected after SASL has failed.
    pub allows_failed_sasl: bool,
    /// The names by which the `ensemble` scheme accepts a client. `None` turns that scheme off, and
    /// with an empty set it accepts any name.
    pub ensemble_names: Option<BTreeSet<String>>,
}

impl Access {
    /// Whether `user:password` is that of the digest super user.
    pub fn is_super_digest(&self, credential: &[u8]) -> bool {
        self.schemes.has(Scheme::Digest) && self.is_super_id(&self.digest_id(credential))
    }

    /// Any password is accepted: a wrong one is just another identity.
    pub(super) fn add_digest(
        &self,
        credential: &[u8],
        credentials: &mut Credentials,
    ) -> Result<(), ErrorCode> {
        let id = self.digest_id(credential);
        credentials.add(Scheme::Digest, &id, self.is_super_id(&id))
    }

    pub(super) fn admits(&self, credentials: &Credentials) -> bool {
        self.required.is_empty() || self.required.iter().any(|&scheme| credentials.has(scheme))
    }

    fn digest_id(&self, credential: &[u8]) -> Vec<u8> {
        let hash = BASE64_STANDARD.encode(self.digest_algorithm.hash(credential));
        [digest_user(credential), b":", hash.as_bytes()].concat()
    }

    fn is_super_id(&self, id: &[u8]) -> bool {
        self.super_digest.as_ref().is_some_and(|known| known.is(id))
    }
}

/// `DigestAuthenticationProvider.digestAlg`.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
#[allow(missing_docs, reason = "they are the standards' names")]
pub enum DigestAlgorithm {
    #[default]
    Sha1,
    Sha256,
    Sha384,
    Sha512,
    Sha3_256,
    Sha3_384,
    Sha3_512,
}

impl DigestAlgorithm {
    /// Java's names for them.
    pub const NAMES: [(&str, Self); 8] = [
        ("SHA1", Self::Sha1),
        ("SHA-1", Self::Sha1),
        ("SHA-256", Self::Sha256),
        ("SHA-384", Self::Sha384),
        ("SHA-512", Self::Sha512),
        ("SHA3-256", Self::Sha3_256),
        ("SHA3-384", Self::Sha3_384),
        ("SHA3-512", Self::Sha3_512),
    ];

    fn hash(self, bytes: &[u8]) -> Vec<u8> {
        match self {
            Self::Sha1 => Sha1::digest(bytes).to_vec(),
            Self::Sha256 => sha2::Sha256::digest(bytes).to_vec(),
            Self::Sha384 => sha2::Sha384::digest(bytes).to_vec(),
            Self::Sha512 => sha2::Sha512::digest(bytes).to_vec(),
            Self::Sha3_256 => sha3::Sha3_256::digest(bytes).to_vec(),
            Self::Sha3_384 => sha3::Sha3_384::digest(bytes).to_vec(),
            Self::Sha3_512 => sha3::Sha3_512::digest(bytes).to_vec(),
        }
    }
}
