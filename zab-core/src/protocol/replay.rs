//! Rebuilding a replica from what it stored.

use std::collections::VecDeque;

use super::contacts::Contacts;
use super::delivery::Delivery;
use super::history::History;
use super::outbox::Outbox;
use super::retention::Retention;
use super::server::{Server, ServerOf};
use super::{Fatal, Image, Replica};
use crate::{Batch, Boot, Change, Config, Election, Epoch, Founding, Incarnation, Member, Origin};
use crate::{Peer, Record, Requests, StateMachine, Zxid};

/// How far a new cluster's epoch jumps, so that no client has seen a zxid beyond it in the
/// history that was lost.
const REFOUNDING_EPOCHS: u32 = 1 << 20;

/// A replica that is reading its history back: first a snapshot, if any, and then the log.
pub struct Replay<M: StateMachine> {
    server: ServerOf<M>,
    damage: Option<String>,
}

impl<M: StateMachine> Replay<M> {
    /// Starts from the empty history. `record` must be durable, and `boot` new.
    pub fn new(config: Config, record: Record, boot: Boot, machine: M) -> Self {
        let founders = record.founding.clone().map(|founding| founding.roster).unwrap_or_default();
        let mut server = Server {
            history: History::starting_at(Zxid::ZERO, Zxid::ZERO, founders.into()),
            delivery: Delivery::new(machine, config.id, boot),
            retention: Retention::default(),
            outbox: Outbox::new(Origin { server: config.id, boot, sequence: 1 }),
            contacts: Contacts::new(),
            epoch_floor: Epoch(0),
            pending_writes: 0,
            disk_stalled_ticks: 0,
            actions: VecDeque::new(),
            config,
            record,
        };
        server.announce_membership();
        Self { server, damage: None }
    }

    /// Marks the storage as damaged. The record must be a blank one, and is not stored yet.
    pub(crate) fn damaged(self, description: String) -> Self {
        Self { damage: Some(description), ..self }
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
        Replica::new(self.server, election, self.damage)
    }

    /// The record and the first snapshot of a new cluster that has this server as its only voter.
    pub(crate) fn refound(
        self,
        incarnation: Incarnation,
    ) -> Result<(Record, Image<M::Snapshot>), Fatal> {
        let mut server = self.server;
        let epoch = Epoch(server.record.accepted_epoch.0.saturating_add(REFOUNDING_EPOCHS));
        epoch.next().ok_or(Fatal::EpochsSpent)?;
        let owner = Peer { incarnation, ..server.me() };
        let voter = Member { incarnation: Some(incarnation), ..Member::voter() };
        let founding = Founding::of([(owner.id, voter)].into_iter().collect());

        let machine = &mut server.delivery.machine;
        let (mut requests, mut zxid) = (Requests::default(), Zxid { epoch, counter: 0 });
        machine.start_leading();
        machine.on_refounding(&mut requests);
        for request in requests.iter() {
            zxid.counter += 1;
            let mut bytes = Vec::new();
            machine.prepare(zxid, request, &mut bytes);
            machine.apply(Change { zxid, bytes: &bytes, is_local: false });
        }
        machine.stop_leading();

        server.history = History::starting_at(zxid, zxid, founding.roster.clone().into());
        let image = server.image(founding.cluster);
        let (founding, accepted_epoch, current_epoch) = (Some(founding), epoch, epoch);
        Ok((Record { founding, accepted_epoch, current_epoch, owner, ..server.record }, image))
    }
}
