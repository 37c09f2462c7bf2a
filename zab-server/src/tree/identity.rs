//! Who a connection has proved to be.

use std::fmt;
use std::net::IpAddr;

use bytes::BufMut;

use super::{Scheme, Schemes};
use crate::wire::{ErrorCode, Malformed, Reader, put_buffer};

/// The most that one connection's identities may take, since each of its writes carries them.
pub const MAX_IDENTITY_BYTES: usize = 16 << 10;

const TAG_ADDRESS: u8 = 0;
const TAG_DIGEST: u8 = 1;
const TAG_SUPER: u8 = 2;
const TAG_SASL: u8 = 3;
const TAG_X509: u8 = 4;
const TAG_UNCHECKED: u8 = 5;
const TAG_SCHEMES: u8 = 6;

#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum Identity<'a> {
    Address(IpAddr),
    /// An id as an ACL names it, in any scheme but `ip`.
    Named(Scheme, &'a [u8]),
    /// Passes every check.
    Super,
    /// Passes them too, because its server has `skipACL`.
    Unchecked,
    /// Those of its server, if they are not the default. They travel with each write, so that the
    /// verdict on an ACL does not depend on which server leads.
    Schemes(Schemes),
}

impl Identity<'_> {
    pub fn passes_every_check(self) -> bool {
        matches!(self, Self::Super | Self::Unchecked)
    }

    /// In ZooKeeper, the SASL user `super` matches every entry of that scheme.
    pub fn matches_every_sasl_entry(self) -> bool {
        self == Self::Named(Scheme::Sasl, b"super")
    }

    /// The scheme and user that whoAmI shows.
    fn user(self) -> Option<(&'static str, Vec<u8>)> {
        Some(match self {
            Self::Address(IpAddr::V4(address)) => ("ip", address.to_string().into()),
            // Java shortens no run of zeros.
            Self::Address(IpAddr::V6(address)) => {
                ("ip", address.segments().map(|it| format!("{it:x}")).join(":").into())
            }
            Self::Named(Scheme::Digest, id) => ("digest", user(id).into()),
            Self::Named(scheme, id) => (scheme.name(), id.into()),
            Self::Super => ("super", Vec::new()),
            Self::Unchecked | Self::Schemes(_) => return None,
        })
    }
}

/// A connection's identities, kept in the form in which they travel to the leader.
#[derive(Clone)]
pub struct Credentials(Vec<u8>);

impl Credentials {
    /// Those of a connection from `address`. With `skip_acl` it passes every check.
    pub fn new(address: IpAddr, skip_acl: bool) -> Self {
        let mut credentials = Self(Vec::new());
        credentials.push(Identity::Address(address.to_canonical()));
        if skip_acl {
            credentials.push(Identity::Unchecked);
        }
        credentials
    }

    /// The same, for a server whose ACLs may use these schemes.
    pub fn offered(mut self, schemes: Schemes) -> Self {
        if schemes != Schemes::default() {
            self.push(Identity::Schemes(schemes));
        }
        self
    }

    /// Adds an id that the client has proved. Fails, and adds nothing, if there are too many.
    pub fn add(&mut self, scheme: Scheme, id: &[u8], is_super: bool) -> Result<(), ErrorCode> {
        let before = self.0.len();
        if is_super {
            self.push(Identity::Super);
        }
        self.push(Identity::Named(scheme, id));
        if self.0.len() > MAX_IDENTITY_BYTES {
            self.0.truncate(before);
            return Err(ErrorCode::AUTH_FAILED);
        }
        Ok(())
    }

    /// Whether there is an identity of this scheme.
    pub fn has(&self, scheme: Scheme) -> bool {
        let is_of_scheme = |identity| matches!(identity, Identity::Named(it, _) if it == scheme);
        scheme == Scheme::Ip || self.identities().iter().any(is_of_scheme)
    }

    /// All that have been gained so far.
    pub fn identities(&self) -> Identities<'_> {
        Identities(&self.0)
    }

    /// Appends the vector that whoAmI returns.
    pub fn encode_users(&self, out: &mut Vec<u8>) {
        let users: Vec<_> = self.identities().iter().filter_map(Identity::user).collect();
        out.put_i32(users.len() as i32);
        for (scheme, user) in users {
            put_buffer(out, scheme.as_bytes());
            put_buffer(out, &user);
        }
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
            Identity::Named(Scheme::Ip, _) => unreachable!("an address is never proved"),
            Identity::Named(Scheme::Digest, id) => put(TAG_DIGEST, id),
            Identity::Named(Scheme::Sasl, id) => put(TAG_SASL, id),
            Identity::Named(Scheme::X509, id) => put(TAG_X509, id),
            Identity::Super => put(TAG_SUPER, &[]),
            Identity::Unchecked => put(TAG_UNCHECKED, &[]),
            Identity::Schemes(schemes) => put(TAG_SCHEMES, &[schemes.0]),
        }
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.identities().fmt(f)
    }
}

/// Encoded identities: each a tag and a buffer.
#[derive(Clone, Copy, Eq, PartialEq)]
pub struct Identities<'a>(pub(super) &'a [u8]);

impl<'a> Identities<'a> {
    /// Skips kinds that only a later release knows, which grants less and never more.
    pub(super) fn iter(self) -> impl Iterator<Item = Identity<'a>> {
        let tagged = |reader: &mut Reader<'a>| Ok::<_, Malformed>((reader.u8()?, reader.buffer()?));
        Reader::new(self.0).elements(tagged).filter_map(|(tag, id)| match tag {
            TAG_ADDRESS => <[u8; 4]>::try_from(id)
                .map(IpAddr::from)
                .or_else(|_| <[u8; 16]>::try_from(id).map(IpAddr::from))
                .ok()
                .map(Identity::Address),
            TAG_DIGEST => Some(Identity::Named(Scheme::Digest, id)),
            TAG_SASL => Some(Identity::Named(Scheme::Sasl, id)),
            TAG_X509 => Some(Identity::Named(Scheme::X509, id)),
            TAG_SUPER => Some(Identity::Super),
            TAG_UNCHECKED => Some(Identity::Unchecked),
            TAG_SCHEMES => id.first().map(|&bits| Identity::Schemes(Schemes(bits))),
            _ => None,
        })
    }

    /// Those that the caller's server lets ACLs use.
    pub(super) fn schemes(self) -> Schemes {
        let offered = self.iter().find_map(|identity| match identity {
            Identity::Schemes(schemes) => Some(schemes),
            _ => None,
        });
        offered.unwrap_or_default()
    }
}

/// Leaves out password hashes.
impl fmt::Debug for Identities<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let users = self.iter().filter_map(Identity::user);
        let shown = users.map(|(scheme, user)| format!("{scheme}:{}", user.escape_ascii()));
        f.debug_list().entries(shown).finish()
    }
}

/// What precedes the first colon of a digest credential or id.
pub(crate) fn user(digest: &[u8]) -> &[u8] {
    digest.split(|&byte| byte == b':').next().unwrap_or_default()
}
