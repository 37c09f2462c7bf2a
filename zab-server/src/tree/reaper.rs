//! The leader's search for containers and TTL nodes that are out of use.
//!
//! It sweeps over those nodes alone, a few at each tick, and only nominates: each removal is judged
//! again when it is prepared, against the changes in flight.

use std::time::Duration;

use zab_core::Requests;

use super::overlay::Outline;
use super::slab::Slot;
use super::{Owner, Rules, Submission, Tree};

const MAX_VISITS_PER_TICK: usize = 4_096;
const MAX_PATH_BYTES_PER_TICK: usize = 1 << 20;

/// Serves one reign. All else that it needs is in the tree, so a new leader takes over from there.
#[derive(Debug, Default)]
pub struct Reaper {
    /// Since the last sweep began.
    since_sweep: Duration,
    /// Where the sweep under way goes on.
    cursor: Option<Slot>,
    /// Until the rate allows another removal.
    pause: Duration,
}

impl Reaper {
    /// Lets `elapsed` pass, up to `time` in Unix milliseconds, and asks for the removals now due.
    pub fn advance(
        &mut self,
        tree: &Tree,
        rules: &Rules,
        elapsed: Duration,
        time: i64,
        requests: &mut Requests,
    ) {
        self.since_sweep += elapsed;
        self.pause = self.pause.saturating_sub(elapsed);
        if self.cursor.is_none() && self.since_sweep >= rules.reap_interval {
            (self.cursor, self.since_sweep) = (Some(Slot::ROOT), Duration::ZERO);
        }
        let Some(cursor) = self.cursor.take() else { return };
        let mut path_bytes = 0;
        for (visits, &slot) in tree.reapable.range(cursor..).enumerate() {
            if visits == MAX_VISITS_PER_TICK
                || path_bytes >= MAX_PATH_BYTES_PER_TICK
                || self.pause >= elapsed
            {
                self.cursor = Some(slot);
                return;
            }
            if is_due(&Outline::of(&tree.nodes[slot]), rules, time) {
                let path = tree.nodes.path(slot);
                requests.push_with(|out| Submission::Reap(&path).encode(out));
                path_bytes += path.len();
                self.pause += Duration::from_secs(60) / rules.max_reaped_per_minute.get();
            }
        }
    }
}

/// Whether the node is a container or TTL node that is out of use at `time`.
pub(super) fn is_due(node: &Outline, rules: &Rules, time: i64) -> bool {
    let idle_ms = time.saturating_sub(node.mtime);
    let is_spent = if node.owner == Owner::CONTAINER {
        let lifetime_ms = rules.unused_container_lifetime.as_millis() as i128;
        node.counters.creations > 0 || lifetime_ms > 0 && i128::from(idle_ms) > lifetime_ms
    } else {
        node.owner.ttl_ms().is_some_and(|ttl_ms| idle_ms > ttl_ms)
    };
    is_spent && node.counters.children == 0
}
