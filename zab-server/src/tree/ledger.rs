//! The leader's verdict on quotas.
//!
//! It counts the changes in flight too, so that neither a pipeline nor a multi passes a hard limit.

use std::collections::VecDeque;
use std::sync::Arc;

use ahash::AHashMap;
use zab_core::Zxid;

use super::Tree;
use super::quotas::Limit;
use super::usage::Usage;
use crate::wire::ErrorCode;

/// Clients can pass a quota at will, so warnings are this far apart.
const WARNING_INTERVAL_MS: u64 = 1_000;

/// What the changes in flight will add to the usage of each quota.
#[derive(Debug, Default)]
pub struct Ledger {
    /// Of the current change.
    zxid: Zxid,
    /// Oldest first, each with the path that the quota is set on.
    entries: VecDeque<(Zxid, Arc<[u8]>, Usage)>,
    sums: AHashMap<Arc<[u8]>, Usage>,
    warned_at: i64,
}

impl Ledger {
    /// Starts on the change `zxid`, over a tree that has reached `applied`.
    #[inline]
    pub fn begin(&mut self, zxid: Zxid, applied: Zxid) {
        self.zxid = zxid;
        let count = self.entries.partition_point(|&(zxid, ..)| zxid <= applied);
        self.strike(0..count);
    }

    /// Forgets the current change.
    pub fn roll_back(&mut self) {
        let first = self.entries.partition_point(|&(zxid, ..)| zxid < self.zxid);
        self.strike(first..self.entries.len());
    }

    /// Counts a change to the node at `path`.
    #[inline]
    pub fn record(&mut self, tree: &Tree, path: &[u8], change: Usage) {
        if tree.quotas.is_empty() || change == Usage::default() {
            return;
        }
        for (subject, _) in tree.quotas.around(path) {
            self.entries.push_back((self.zxid, subject.clone(), change));
            change.add_to(&mut self.sums, subject.clone());
        }
    }

    /// Counts a change, and judges it by the nearest quota. As in ZooKeeper, a figure that it
    /// leaves alone is not judged, and one that it lowers is.
    #[inline]
    pub fn admit(
        &mut self,
        tree: &Tree,
        path: &[u8],
        change: Usage,
        enforce: bool,
        time: i64,
    ) -> Result<(), ErrorCode> {
        if tree.quotas.is_empty() {
            return Ok(());
        }
        self.record(tree, path, change);
        let nearest = tree.quotas.around(path).filter(|(_, quota)| quota.stats.is_some());
        let nearest = nearest.filter_map(|(subject, quota)| Some((subject, quota.limits?))).last();
        let Some((subject, limits)) = nearest else { return Ok(()) };
        let usage = tree.usage(subject) + self.sums.get(subject).copied().unwrap_or_default();
        for (unit, change, used, limit) in [
            ("nodes", change.nodes, usage.nodes, limits.nodes),
            ("bytes", change.bytes, usage.bytes, limits.bytes),
        ] {
            let passed = limit.filter(|limit| change != 0 && used > limit.most);
            let Some(Limit { most, is_hard }) = passed else { continue };
            if time.abs_diff(self.warned_at) >= WARNING_INTERVAL_MS {
                self.warned_at = time;
                let subject = String::from_utf8_lossy(subject);
                let verdict = match (is_hard, enforce) {
                    (true, true) => "it is refused",
                    (true, false) => "it is allowed, since enforceQuota is off",
                    (false, _) => "it is allowed, since the quota is soft",
                };
                tracing::warn!(
                    "a write would take {subject:?} to {used} {unit}, over its quota of {most}; \
                     {verdict}"
                );
            }
            if is_hard && enforce {
                return Err(ErrorCode::QUOTA_EXCEEDED);
            }
        }
        Ok(())
    }

    #[inline]
    fn strike(&mut self, positions: std::ops::Range<usize>) {
        if !positions.is_empty() {
            for (_, subject, change) in self.entries.drain(positions) {
                (-change).add_to(&mut self.sums, subject);
            }
        }
    }
}
