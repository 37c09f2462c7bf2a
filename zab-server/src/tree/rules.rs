//! The settings that bear on the tree.

use std::num::NonZeroU32;
use std::time::Duration;

/// What a leader goes by. Its decisions are logged as results, so servers whose rules differ still
/// hold the same tree. The defaults are ZooKeeper's.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Rules {
    /// Whether TTL nodes may be created.
    pub allow_ttl_nodes: bool,
    /// Whether a write that would pass a hard quota fails.
    pub enforce_quotas: bool,
    /// How often to look for containers and TTL nodes that are out of use.
    pub reap_interval: Duration,
    /// How fast they may be removed.
    pub max_reaped_per_minute: NonZeroU32,
    /// How long a container that never had a child is kept, or zero for ever.
    pub unused_container_lifetime: Duration,
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            allow_ttl_nodes: false,
            enforce_quotas: false,
            reap_interval: Duration::from_secs(60),
            max_reaped_per_minute: const { NonZeroU32::new(10_000).unwrap() },
            unused_container_lifetime: Duration::from_secs(5 * 60),
        }
    }
}
