//! When to take a snapshot, and how much history to keep.

use crate::{Batch, Footprint, Zxid};

const MIN_INTERVAL_BYTES: u64 = 256 << 20;
const MIN_INTERVAL_ENTRIES: u64 = 1_000_000;
/// The log between snapshots is this many times the state, which bounds their share of the work.
const LOG_TO_STATE_RATIO: u64 = 8;

#[derive(Clone, Debug, Default, Eq, Hash, PartialEq)]
pub(super) struct Retention {
    /// The snapshots on disk, oldest first.
    held: Vec<Zxid>,
    is_saving: bool,
    is_newest_suspect: bool,
    bytes_since: u64,
    entries_since: u64,
}

impl Retention {
    pub fn holding(held: Vec<Zxid>) -> Self {
        Self { held, ..Self::default() }
    }

    pub fn newest(&self) -> Option<Zxid> {
        self.held.last().copied()
    }

    pub fn on_delivered(&mut self, batch: &Batch) {
        self.bytes_since += batch.bytes().len() as u64;
        self.entries_since += u64::from(batch.count());
    }

    /// Whether to start a snapshot now, in which case it counts as started.
    pub fn start_if_due(
        &mut self,
        state: impl FnOnce() -> Footprint,
        entries: Option<u64>,
    ) -> bool {
        let floor = entries.unwrap_or(MIN_INTERVAL_ENTRIES).max(1);
        let is_due = self.is_newest_suspect
            || (self.entries_since >= floor || self.bytes_since >= MIN_INTERVAL_BYTES) && {
                let state = state();
                self.entries_since >= entries.unwrap_or(floor.max(state.items))
                    || self.bytes_since >= MIN_INTERVAL_BYTES.max(LOG_TO_STATE_RATIO * state.bytes)
            };
        if self.is_saving || !is_due {
            return false;
        }
        *self = Self { is_saving: true, ..Self::holding(std::mem::take(&mut self.held)) };
        true
    }

    /// After a failure, the next try comes a whole interval later.
    pub fn on_saved(&mut self, saved: Option<Zxid>) {
        self.is_saving = false;
        self.held.extend(saved.filter(|zxid| Some(*zxid) > self.newest()));
    }

    pub fn on_installed(&mut self, zxid: Zxid) {
        *self = Self { is_saving: self.is_saving, ..Self::holding(vec![zxid]) };
    }

    /// A learner needs the newest snapshot, so an unreadable one is replaced at once.
    pub fn on_unreadable(&mut self) {
        self.is_newest_suspect = !self.is_saving;
    }

    /// How far a log that starts at `base` can now be compacted. The previous snapshot, and the
    /// log since it, stay as a fallback.
    pub fn droppable(&self, base: Zxid) -> Option<Zxid> {
        self.held.iter().rev().nth(1).copied().filter(|previous| *previous > base)
    }

    /// Whether a lagging learner has held back compaction for as long as it may.
    pub fn is_overdue(&self) -> bool {
        self.held.len() > 3
    }

    pub fn on_compacted(&mut self, through: Zxid) {
        self.held.retain(|zxid| *zxid >= through);
    }
}
