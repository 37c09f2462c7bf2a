//! Handing committed entries to the state machine.

use super::Origins;
use crate::{Batch, Boot, Change, Origin, ServerId, StateMachine};

/// The state machine, and the protocol's own part of the replicated state.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub(super) struct Delivery<M> {
    pub machine: M,
    pub origins: Origins,
    server: ServerId,
    boot: Boot,
}

impl<M: StateMachine> Delivery<M> {
    pub fn new(machine: M, server: ServerId, boot: Boot) -> Self {
        Self { machine, origins: Origins::default(), server, boot }
    }

    /// How many of the requests submitted here have taken effect.
    pub fn local_requests(&self) -> u64 {
        self.origins.count(self.server, self.boot)
    }

    /// Applies a batch. `reply` gets the sequence number and output of each local request.
    pub fn apply(&mut self, batch: &Batch, mut reply: impl FnMut(u64, M::Output)) {
        if batch.membership().is_some() {
            return;
        }
        let local_before = self.local_requests();
        self.record_origins(batch);
        let has_local = self.local_requests() > local_before;

        let here = (self.server, self.boot);
        let local = |origin: Option<Origin>| origin.filter(|it| (it.server, it.boot) == here);
        let changes = batch.entries().map(|entry| Change {
            zxid: entry.zxid,
            bytes: entry.change,
            is_local: local(entry.origin).is_some(),
        });
        let mut answered = batch.entries();
        self.machine.apply_batch(changes, |output| {
            if has_local && let Some(origin) = answered.next().and_then(|it| local(it.origin)) {
                reply(origin.sequence, output);
            }
        });
    }

    /// Entries come in long runs from one server, and only a run's last origin matters.
    fn record_origins(&mut self, batch: &Batch) {
        let mut origins = batch.entries().filter_map(|entry| entry.origin).peekable();
        while let Some(origin) = origins.next() {
            if origins.peek().is_none_or(|next| next.server != origin.server) {
                self.origins.record(origin);
            }
        }
    }
}
