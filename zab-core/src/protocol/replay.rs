//! Rebuilding a replica from what it stored.

use std::collections::VecDeque;

use super::contacts::Contacts;
use super::delivery::Delivery;
use super::history::History;
use super::outbox::Outbox;
use super::retention::Retention;
use super::server::{Server, ServerOf};
use super::{Image, Replica};
use crate::{Batch, Boot, Config, Election, Epoch, Origin, Record, StateMachine, Zxid};

/// A replica that is reading its history back: first a snapshot, if any, and then the log.
pub struct Replay<M: StateMachine> {
    server: ServerOf<M>,
}

impl<M: StateMachine> Replay<M> {
    /// Starts from the empty history. `record` must be durable, and `boot` new.
    pub fn new(config: Config, record: Record, boot: Boot, machine: M) -> Self {
        let founders = record.founding.clone().map(|founding| founding.roster).unwrap_or_default();
        let server = Server {
            history: History::starting_at(Zxid::ZERO, Zxid::ZERO, founders.into()),
            delivery: Delivery::new(machine, config.id, boot),
            retention: Retention::default(),
            outbox: Outbox::new(Origin { server: config.id, boot, sequence: 1 }),
            contacts: Contacts::default(),
            epoch_floor: Epoch(0),
            pending_writes: 0,
            disk_stalled_ticks: 0,
            actions: VecDeque::new(),
            config,
            record,
        };
        Self { server }
    }

    /// Starts from a snapshot instead. The log reaches back to `base`, and `older` lists the
    /// earlier snapshots that it still connects to.
    pub fn restore(&mut self, image: Image<M::Snapshot>, base: Zxid, mut older: Vec<Zxid>) {
        older.push(image.zxid());
        self.server.retention = Retention::holding(older);
        self.server.restore(image, base);
    }

    /// Where the history read so far ends.
    pub fn last(&self) -> Zxid {
        self.server.history.last()
    }

    /// Takes the next batch of the log, and delivers it only if the commit hint covers it. What
    /// lies beyond the hint is for a leader to commit or cut.
    ///
    /// # Panics
    /// If the batch does not follow [`last`](Self::last).
    pub fn push(&mut self, batch: Batch, hint: Zxid) {
        let (history, last) = (&mut self.server.history, batch.last());
        history.append(batch);
        history.mark_durable(last);
        if last <= hint {
            history.mark_committed(last);
            self.server.deliver(|_, _| {});
        }
    }

    /// The replica, about to look for a leader.
    pub fn finish<E: Election>(self, election: E) -> Replica<M, E> {
        Replica::new(self.server, election)
    }
}
