//! A node's settings.

use std::time::Duration;

use crate::{Roster, ServerId};

/// How one server runs. Start from [`Config::new`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Config {
    /// Which server this is.
    pub id: ServerId,
    /// The servers that found the cluster, and everyone's address. Once founded, the stored
    /// membership says who votes; addresses given here always override stored ones.
    pub roster: Roster,
    /// The time between beats, and the protocol's unit of time.
    pub heartbeat: Duration,
    /// A peer that is silent for this long is taken for dead.
    pub peer_timeout: Duration,
    /// Bounds a stalled disk or link, whatever the beats say.
    pub stall_timeout: Duration,
    /// Bounds discovery or synchronization that makes no progress.
    pub sync_timeout: Duration,
    /// Take a snapshot after this many entries. By default the interval grows with the state.
    pub snapshot_entries: Option<u64>,
    /// The leader moves to a new epoch after this many entries, well before the counter is spent.
    pub epoch_entries: u32,
}

impl Config {
    /// The default settings for server `id`.
    pub fn new(id: ServerId, roster: Roster) -> Self {
        Self {
            id,
            roster,
            heartbeat: Duration::from_millis(100),
            peer_timeout: Duration::from_secs(1),
            stall_timeout: Duration::from_secs(10),
            sync_timeout: Duration::from_secs(20),
            snapshot_entries: None,
            epoch_entries: 0xf000_0000,
        }
    }
}
