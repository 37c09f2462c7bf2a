//! What a node's life depends on.

use crate::wire::SessionId;

const TTL_MARK: i64 = 0xff << 56;
const MAX_TTL_MS: i64 = (1 << 40) - 1;

/// Nobody, a session, or the mark of a container or TTL node, in the number that ZooKeeper stores.
///
/// No session is given an id that reads as a mark, so the meaning depends on no setting.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct Owner(pub i64);

impl Owner {
    /// That of a persistent node.
    pub const NOBODY: Self = Self(0);
    /// That of a container.
    pub const CONTAINER: Self = Self(i64::MIN);

    /// That of a TTL node, unless the time is out of range.
    pub fn ttl(ttl_ms: i64) -> Option<Self> {
        (1..=MAX_TTL_MS).contains(&ttl_ms).then_some(Self(TTL_MARK | ttl_ms))
    }

    /// The time to live, for a TTL node.
    #[inline]
    pub fn ttl_ms(self) -> Option<i64> {
        (self.0 & !MAX_TTL_MS == TTL_MARK).then_some(self.0 & MAX_TTL_MS)
    }

    /// The session, for an ephemeral node.
    #[inline]
    pub fn session(self) -> Option<SessionId> {
        (self != Self::NOBODY && !self.is_reapable()).then_some(SessionId(self.0))
    }

    /// Whether the leader removes the node once it is out of use.
    #[inline]
    pub fn is_reapable(self) -> bool {
        self == Self::CONTAINER || self.ttl_ms().is_some()
    }
}

impl From<SessionId> for Owner {
    fn from(session: SessionId) -> Self {
        Self(session.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_marks_are_those_that_zookeeper_stores() {
        assert_eq!(Owner::CONTAINER.0 as u64, 0x8000_0000_0000_0000);
        assert_eq!(Owner::ttl(0x1234).map(|owner| owner.0 as u64), Some(0xff00_0000_0000_1234));
        for session in [0x8000_0001_0000_0001_u64, 0xfe00_0000_0000_1234, 0xff00_0100_0000_0000] {
            assert_eq!(Owner(session as i64).session(), Some(SessionId(session as i64)));
        }
    }
}
