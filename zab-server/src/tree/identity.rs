//! Who a connection has proved to be.

use std::net::IpAddr;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sha1::{Digest, Sha1};
use subtle::ConstantTimeEq;

use crate::wire::{ErrorCode, Malformed, Reader, put_buffer};

/// The most that one connection's identities may take, since each of its writes carries them.
pub const MAX_IDENTITY_BYTES: usize = 16 << 10;

const TAG_ADDRESS: u8 = 0;
const TAG_DIGEST: u8 = 1;
const TAG_SUPER: u8 = 2;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Identity<'a> {
    Address(IpAddr),
    /// `user:hash`, as an ACL names it.
    Digest(&'a [u8]),
    /// Passes every check.
    Super,
}

/// A connection's identities, kept in the form in which they travel to the leader.
#[derive(Clone, Debug)]
pub struct Credentials(Vec<u8>);

impl Credentials {
    /// Those of a connection from `address`. With `skip_acl` it passes every check.
    pub fn new(address: IpAddr, skip_acl: bool) -> Self {
        let mut credentials = Self(Vec::new());
        credentials.push(Identity::Address(address.to_canonical()));
        if skip_acl {
            credentials.push(Identity::Super);
        }
        credentials
    }

    /// Handles an auth request. Any digest is accepted: a wrong password is just another identity.
    pub fn authenticate(
        &mut self,
        scheme: &[u8],
        credential: &[u8],
        super_digest: Option<&str>,
    ) -> Result<(), ErrorCode> {
        match scheme {
            b"ip" => Ok(()),
            b"digest" => {
                let (id, before) = (digest_id(credential), self.0.len());
                if super_digest.is_some_and(|known| known.as_bytes().ct_eq(&id).into()) {
                    self.push(Identity::Super);
                }
                self.push(Identity::Digest(&id));
                if self.0.len() > MAX_IDENTITY_BYTES {
                    self.0.truncate(before);
                    return Err(ErrorCode::AUTH_FAILED);
                }
                Ok(())
            }
            _ => Err(ErrorCode::AUTH_FAILED),
        }
    }

    /// All that have been gained so far.
    pub fn identities(&self) -> Identities<'_> {
        Identities(&self.0)
    }

    fn push(&mut self, identity: Identity<'_>) {
        if self.identities().iter().any(|known| known == identity) {
            return;
        }
        let mut put = |tag, id: &[u8]| {
            self.0.push(tag);
            put_buffer(&mut self.0, id);
        };
        match identity {
            Identity::Address(IpAddr::V4(address)) => put(TAG_ADDRESS, &address.octets()),
            Identity::Address(IpAddr::V6(address)) => put(TAG_ADDRESS, &address.octets()),
            Identity::Digest(id) => put(TAG_DIGEST, id),
            Identity::Super => put(TAG_SUPER, &[]),
        }
    }
}

/// Encoded identities: each a tag and a buffer.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Identities<'a>(pub(super) &'a [u8]);

impl<'a> Identities<'a> {
    /// Whether they pass every check.
    pub fn is_super(self) -> bool {
        self.iter().any(|identity| identity == Identity::Super)
    }

    /// Skips kinds that only a later release knows, which grants less and never more.
    pub(super) fn iter(self) -> impl Iterator<Item = Identity<'a>> {
        let tagged = |reader: &mut Reader<'a>| Ok::<_, Malformed>((reader.u8()?, reader.buffer()?));
        Reader::new(self.0).elements(tagged).filter_map(|(tag, id)| match tag {
            TAG_ADDRESS => <[u8; 4]>::try_from(id)
                .map(IpAddr::from)
                .or_else(|_| <[u8; 16]>::try_from(id).map(IpAddr::from))
                .ok()
                .map(Identity::Address),
            TAG_DIGEST => Some(Identity::Digest(id)),
            TAG_SUPER => Some(Identity::Super),
            _ => None,
        })
    }
}

/// What precedes the first colon of a digest credential or id.
pub(super) fn user(digest: &[u8]) -> &[u8] {
    digest.split(|&byte| byte == b':').next().unwrap_or_default()
}

fn digest_id(credential: &[u8]) -> Vec<u8> {
    let hash = BASE64_STANDARD.encode(Sha1::digest(credential));
    [user(credential), b":", hash.as_bytes()].concat()
}
