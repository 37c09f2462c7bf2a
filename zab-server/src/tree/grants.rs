//! A long ACL, arranged so that a check costs the same however many entries it has.

use std::collections::BTreeSet;
use std::net::IpAddr;

use ahash::AHashMap;
use sha2::{Digest, Sha256};

use super::Scheme;
use super::identity::{Identities, Identity};
use crate::wire::{AclList, Permissions};

#[derive(Debug, Default)]
pub(super) struct Grants {
    rights: AHashMap<Grantee, i32>,
    /// Those of the subnets in `rights`.
    prefix_lengths: BTreeSet<u32>,
}

#[derive(Debug, Eq, Hash, PartialEq)]
enum Grantee {
    World,
    /// A hash of the id, so that the time a lookup takes tells nothing of the id itself.
    Named(Scheme, [u8; 32]),
    /// Whoever any `sasl` entry names.
    AnySasl,
    Subnet(Subnet),
}

impl Grantee {
    fn named(scheme: Scheme, id: &[u8]) -> Self {
        Self::Named(scheme, Sha256::digest(id).into())
    }
}

impl Grants {
    pub fn new(list: AclList<'_>) -> Self {
        let mut grants = Self::default();
        for entry in list.entries() {
            let mut grant = |grantee| {
                *grants.rights.entry(grantee).or_default() |= entry.permissions.0;
            };
            match Scheme::named(entry.scheme) {
                Some(Scheme::Ip) => {
                    let Some(subnet) = Subnet::parse(entry.id) else { continue };
                    grants.prefix_lengths.insert(subnet.bits);
                    grant(Grantee::Subnet(subnet));
                }
                Some(Scheme::Sasl) => {
                    grant(Grantee::named(Scheme::Sasl, entry.id));
                    grant(Grantee::AnySasl);
                }
                Some(scheme) => grant(Grantee::named(scheme, entry.id)),
                None if entry.scheme == b"world" => grant(Grantee::World),
                None => {}
            }
        }
        grants
    }

    pub fn allow(&self, wanted: Permissions, caller: Identities<'_>) -> bool {
        let has = |grantee| {
            self.rights.get(&grantee).is_some_and(|&it| Permissions(it).intersects(wanted))
        };
        has(Grantee::World)
            || caller.iter().any(|identity| match identity {
                Identity::Super | Identity::Unchecked => true,
                Identity::Schemes(_) => false,
                _ if identity.matches_every_sasl_entry() => has(Grantee::AnySasl),
                Identity::Named(scheme, id) => has(Grantee::named(scheme, id)),
                Identity::Address(address) => {
                    let subnets = self
                        .prefix_lengths
                        .iter()
                        .filter_map(|&bits| Subnet::around(address, bits));
                    subnets.map(Grantee::Subnet).any(has)
                }
            })
    }
}

/// An `ip` id: an address, or `address/bits`.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub(super) struct Subnet {
    is_ipv4: bool,
    bits: u32,
    /// The first `bits` of its addresses.
    prefix: u128,
}

impl Subnet {
    pub fn parse(id: &[u8]) -> Option<Self> {
        let mut parts = str::from_utf8(id).ok()?.splitn(2, '/');
        let address = parse_address(parts.next()?)?;
        let width = if address.is_ipv4() { 32 } else { 128 };
        Self::around(address, parts.next().map_or(Ok(width), str::parse).ok()?)
    }

    pub fn contains(self, address: IpAddr) -> bool {
        Self::around(address, self.bits) == Some(self)
    }

    /// `None` if the address has fewer bits.
    fn around(address: IpAddr, bits: u32) -> Option<Self> {
        let (number, width) = match address {
            IpAddr::V4(address) => (address.to_bits().into(), u32::BITS),
            IpAddr::V6(address) => (address.to_bits(), u128::BITS),
        };
        let prefix = number.checked_shr(width.checked_sub(bits)?).unwrap_or(0);
        Some(Self { is_ipv4: address.is_ipv4(), bits, prefix })
    }
}

/// ZooKeeper reads the parts of an IPv4 address as decimal numbers, so `010` is 10.
fn parse_address(text: &str) -> Option<IpAddr> {
    if text.contains(':') {
        return text.parse().ok();
    }
    let mut parts = text.split('.');
    let mut part = || parts.next()?.parse::<u8>().ok();
    let address = IpAddr::from([part()?, part()?, part()?, part()?]);
    parts.next().is_none().then_some(address)
}
