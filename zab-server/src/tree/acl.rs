//! Access control lists: validating, sharing and checking them.

use std::borrow::Borrow;
use std::net::IpAddr;
use std::sync::Arc;

use ahash::AHashSet;
use bytes::BufMut;
use subtle::ConstantTimeEq;

use super::identity::{self, Identities, Identity};
use crate::wire::{AclEntry, AclList, ErrorCode, Permissions};

/// The largest ACL, once `auth` entries are expanded.
pub const MAX_ACL_BYTES: usize = 1 << 20;

/// A node's ACL: one word, and cheap to clone. The default is the open one, which costs nothing.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Acl(Option<Shared>);

/// Boxed so that the pointer in every node is a thin one.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
struct Shared(Arc<Box<[u8]>>);

impl Borrow<[u8]> for Shared {
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}

impl Acl {
    /// From the stored form: the entries, or nothing for the open ACL.
    pub(super) fn new(stored: &[u8]) -> Self {
        Self((!stored.is_empty()).then(|| Shared(Arc::new(stored.into()))))
    }

    pub(super) fn stored(&self) -> &[u8] {
        self.0.as_ref().map_or(&[], Borrow::borrow)
    }

    /// The entries.
    pub fn list(&self) -> AclList<'_> {
        self.0.as_ref().map_or(AclList::OPEN, |shared| AclList(&shared.0))
    }

    /// Whether the caller has at least one of the rights `wanted`.
    #[inline]
    pub fn allows(&self, wanted: Permissions, caller: Identities<'_>) -> bool {
        self.0.is_none() || grants(self.list(), wanted, caller)
    }

    /// [`allows`](Self::allows), as the error to reply with.
    #[inline]
    pub fn require(&self, wanted: Permissions, caller: Identities<'_>) -> Result<(), ErrorCode> {
        if self.allows(wanted, caller) { Ok(()) } else { Err(ErrorCode::NO_AUTH) }
    }

    /// Appends the vector that getACL returns. Only an administrator sees password hashes.
    pub fn encode_for(&self, caller: Identities<'_>, out: &mut Vec<u8>) {
        let is_admin = self.allows(Permissions::ADMIN, caller);
        out.put_i32(self.list().entries().count() as i32);
        for entry in self.list().entries() {
            if entry.scheme == b"digest" && !is_admin {
                AclEntry { id: &[identity::user(entry.id), b":x"].concat(), ..entry }.encode(out);
            } else {
                entry.encode(out);
            }
        }
    }
}

/// Validates a requested ACL, and appends its stored form: no duplicates, `auth` expanded.
pub(super) fn resolve(
    requested: AclList<'_>,
    caller: Identities<'_>,
    out: &mut Vec<u8>,
) -> Result<(), ErrorCode> {
    if requested == AclList::OPEN {
        return Ok(());
    }
    let start = out.len();
    // The first entry stays out of the set, so that the usual list of one allocates nothing.
    let (first, mut seen) = (requested.entries().next(), AHashSet::new());
    let others = requested.entries().filter(|&entry| Some(entry) != first && seen.insert(entry));
    for entry in [first.ok_or(ErrorCode::INVALID_ACL)?].into_iter().chain(others) {
        let before = out.len();
        if entry.scheme == b"auth" {
            for identity in caller.iter() {
                if let Identity::Digest(id) = identity {
                    AclEntry { scheme: b"digest", id, ..entry }.encode(out);
                }
            }
        } else if is_valid(entry) {
            entry.encode(out);
        }
        if out.len() == before || out.len() - start > MAX_ACL_BYTES {
            return Err(ErrorCode::INVALID_ACL);
        }
    }
    Ok(())
}

fn is_valid(entry: AclEntry<'_>) -> bool {
    match entry.scheme {
        b"world" => entry.id == b"anyone",
        b"digest" => {
            // Two parts, as Java splits: without the empty ones at the end.
            let parts = entry.id.rsplit(|&byte| byte == b':');
            parts.skip_while(|part| part.is_empty()).count() == 2
        }
        b"ip" => Subnet::parse(entry.id).is_some(),
        _ => false,
    }
}

fn grants(list: AclList<'_>, wanted: Permissions, caller: Identities<'_>) -> bool {
    let matches = |entry: AclEntry<'_>, identity| match (entry.scheme, identity) {
        (b"digest", Identity::Digest(id)) => entry.id.ct_eq(id).into(),
        (b"ip", Identity::Address(address)) => {
            Subnet::parse(entry.id).is_some_and(|subnet| subnet.contains(address))
        }
        _ => false,
    };
    list.entries().filter(|entry| entry.permissions.intersects(wanted)).any(|entry| {
        entry.scheme == b"world" || caller.iter().any(|identity| matches(entry, identity))
    }) || caller.iter().any(|identity| identity == Identity::Super)
}

/// An `ip` id: an address, or `address/bits`.
struct Subnet {
    address: IpAddr,
    bits: u32,
}

impl Subnet {
    fn parse(id: &[u8]) -> Option<Self> {
        let mut parts = str::from_utf8(id).ok()?.splitn(2, '/');
        let address: IpAddr = parts.next()?.parse().ok()?;
        let width = if address.is_ipv4() { 32 } else { 128 };
        let bits = parts.next().map_or(Ok(width), str::parse).ok()?;
        (bits <= width).then_some(Self { address, bits })
    }

    fn contains(&self, address: IpAddr) -> bool {
        match (self.address, address) {
            (IpAddr::V4(a), IpAddr::V4(b)) => {
                (a.to_bits() ^ b.to_bits()).leading_zeros() >= self.bits
            }
            (IpAddr::V6(a), IpAddr::V6(b)) => {
                (a.to_bits() ^ b.to_bits()).leading_zeros() >= self.bits
            }
            _ => false,
        }
    }
}

/// Makes equal ACLs share their memory.
#[derive(Debug, Default)]
pub(super) struct AclPool {
    known: AHashSet<Shared>,
    bytes: usize,
    sweep_above: usize,
}

impl AclPool {
    const SLACK_BYTES: usize = 64 << 10;

    pub fn intern(&mut self, stored: &[u8]) -> Acl {
        if stored.is_empty() {
            return Acl::default();
        }
        if let Some(known) = self.known.get(stored) {
            return Acl(Some(known.clone()));
        }
        // Sweeping whenever the pool has doubled costs a constant per new ACL.
        if self.bytes > self.sweep_above {
            self.known.retain(|shared| Arc::strong_count(&shared.0) > 1);
            self.bytes = self.known.iter().map(|shared| shared.0.len()).sum();
            self.sweep_above = 2 * self.bytes + Self::SLACK_BYTES;
        }
        let acl = Acl::new(stored);
        self.known.extend(acl.0.clone());
        self.bytes += stored.len();
        acl
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subnet_holds_the_addresses_that_share_its_prefix() {
        let holds = |id: &str, address: &str| {
            Subnet::parse(id.as_bytes()).map(|subnet| subnet.contains(address.parse().unwrap()))
        };
        assert_eq!(holds("10.1.2.3", "10.1.2.3"), Some(true));
        assert_eq!(holds("10.1.2.3", "10.1.2.2"), Some(false));
        assert_eq!(holds("10.1.2.3/23", "10.1.3.9"), Some(true));
        assert_eq!(holds("10.1.2.3/24", "10.1.3.9"), Some(false));
        assert_eq!(holds("0.0.0.0/0", "200.1.3.9"), Some(true));
        assert_eq!(holds("0.0.0.0/0", "::1"), Some(false));
        assert_eq!(holds("2001:db8::/32", "2001:db8::7"), Some(true));
        for invalid in ["", "host", "10.1.2", "10.1.2.3/33", "10.1.2.3/", "10.1.2.3/-1"] {
            assert_eq!(holds(invalid, "10.1.2.3"), None, "{invalid}");
        }
    }

    #[test]
    fn the_pool_shares_what_is_in_use_and_forgets_the_rest() {
        let mut pool = AclPool::default();
        let kept = pool.intern(b"kept");
        for number in 0..10_000 {
            pool.intern(format!("{number:0100}").as_bytes());
        }
        assert!(pool.known.len() < 1_000);
        assert!(std::ptr::eq(pool.intern(b"kept").stored(), kept.stored()));
    }
}
