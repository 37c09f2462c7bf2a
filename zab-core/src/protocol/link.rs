//! Deciding that the other end of a link is gone.

use super::PeerFault;
use crate::Config;

/// Watches a link, in the same way at both ends.
///
/// Beats show within a second that a peer is alive, however much data is queued on the link. They
/// cannot show that the link itself works, so that has a deadline of its own.
#[derive(Clone, Debug, Default, Eq, Hash, PartialEq)]
pub(super) struct Watchdog {
    silent_ticks: u32,
    stalled_ticks: u32,
}

impl Watchdog {
    pub fn on_message(&mut self) {
        *self = Self::default();
    }

    /// The peer says that it still has a link with us.
    pub fn on_beat(&mut self) {
        self.silent_ticks = 0;
    }

    pub fn on_tick(&mut self, config: &Config, is_synced: bool) -> Result<(), PeerFault> {
        self.silent_ticks += 1;
        self.stalled_ticks += 1;
        if self.silent_ticks > config.ticks(config.peer_timeout) {
            Err(PeerFault::Silent)
        } else if self.stalled_ticks > stall_limit(config, is_synced) {
            Err(PeerFault::Stalled)
        } else {
            Ok(())
        }
    }
}

/// For how many ticks a link or a disk may make no progress.
pub(super) fn stall_limit(config: &Config, is_synced: bool) -> u32 {
    config.ticks(if is_synced { config.stall_timeout } else { config.sync_timeout })
}
