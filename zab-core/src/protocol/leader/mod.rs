//! The leader's side of phases 1 to 3.
//!
//! This file is the leader's own progress through the phases, each step of which waits for a
//! quorum. [`learner`] is the conversation with one peer, which may begin at any time.

mod barriers;
mod broadcast;
mod clearances;
mod cursor;
mod hand_over;
mod learner;
mod learners;
mod proposer;
mod reconfiguration;

use std::collections::BTreeSet;

use bytes::Bytes;

use super::server::ServerOf;
use super::{Departure, Fatal, FollowerInfo, LinkId, Message, PeerFault, Refusal, Report};
use crate::{Batch, Peer, RosterChange, ServerId, StateMachine};
use broadcast::Broadcast;
use learner::Learner;
pub(super) use learners::Learners;

/// Epochs never come back, so one faulty learner must not be able to spend them all.
const MAX_EPOCH_LEAP: u32 = 1 << 20;

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub(super) struct Leader {
    pub learners: Learners,
    phase: Phase,
    /// Ticks since the phase began, or since history last reached a learner's disk.
    waited_ticks: u32,
}

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
enum Phase {
    // Phase 1: discovery.
    AwaitingFollowers,
    StoringPromise,
    AwaitingPromises,
    StoringEpoch,
    // Phase 2: synchronization.
    Synchronizing,
    DeliveringHistory,
    // Phase 3: broadcast.
    Broadcast(Box<Broadcast>),
}

/// How far the leader's own phase lets a learner go.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
enum Gate {
    Closed,
    Promise,
    SyncVoters,
    Serve,
}

impl Leader {
    /// The disk must be idle, so that the leader's own rank is one that is stored.
    pub fn start() -> Self {
        Self { learners: Learners::default(), phase: Phase::AwaitingFollowers, waited_ticks: 0 }
    }

    pub fn is_broadcasting(&self) -> bool {
        matches!(self.phase, Phase::Broadcast(_))
    }

    pub fn is_handing_over(&self) -> bool {
        matches!(&self.phase, Phase::Broadcast(broadcast) if broadcast.hand_over.is_some())
    }

    /// The damaged servers that may discard their files.
    pub fn cleared<M: StateMachine>(&self, server: &ServerOf<M>) -> BTreeSet<Peer> {
        let Phase::Broadcast(broadcast) = &self.phase else { return BTreeSet::new() };
        broadcast.clearances.granted(server, &self.learners)
    }

    pub fn on_follower_info<M: StateMachine>(
        &mut self,
        server: &mut ServerOf<M>,
        link: LinkId,
        from: ServerId,
        info: FollowerInfo,
    ) {
        self.learners.admit(server, Learner::new(link, from, info));
        let leap = info.accepted_epoch.0.saturating_sub(server.record.accepted_epoch.0);
        let fault = match info.cluster {
            Some(theirs) if info.cluster != server.record.cluster() => {
                PeerFault::ForeignCluster(theirs)
            }
            Some(_) if leap <= MAX_EPOCH_LEAP => return,
            None if info.accepted_epoch.0 == 0 => return,
            _ => PeerFault::ImplausibleEpoch(info.accepted_epoch),
        };
        self.learners.close(server, link, fault);
    }

    pub fn on_message<M: StateMachine>(
        &mut self,
        server: &mut ServerOf<M>,
        link: LinkId,
        message: Message,
    ) {
        if let Message::Progress(_) | Message::ChunkStored = message {
            self.waited_ticks = 0;
        }
        if let Message::Reconfigure(change) = &message
            && self.learners.iter().any(|learner| learner.link == link && learner.is_serving())
        {
            let refusal = self.reconfigure(server, change.clone()).err();
            return server.send(link, Message::ReconfigureAnswer(refusal));
        }
        self.learners.with(server, link, |server, learner| match (&mut self.phase, message) {
            (Phase::Broadcast(broadcast), Message::Barrier { id, note })
                if learner.is_serving() =>
            {
                broadcast.barriers.push(server, Some(link), id, &note);
                Ok(())
            }
            (_, message) => learner.on_message(message),
        });
    }

    pub fn on_log_read<M: StateMachine>(
        &mut self,
        server: &mut ServerOf<M>,
        link: LinkId,
        batches: Vec<Batch>,
    ) {
        self.learners.with(server, link, |server, learner| learner.on_log_read(server, batches));
    }

    pub fn on_chunk_read<M: StateMachine>(
        &mut self,
        server: &mut ServerOf<M>,
        link: LinkId,
        chunk: Option<Bytes>,
    ) {
        self.learners.with(server, link, |server, learner| learner.on_chunk_read(server, chunk));
    }

    pub fn on_tick<M: StateMachine>(&mut self, server: &mut ServerOf<M>) {
        self.learners.each(server, |server, learner| {
            let is_synced = learner.is_serving();
            learner.watchdog.on_tick(&server.config, is_synced)
        });
        self.waited_ticks = self.waited_ticks.saturating_add(1);
        match &mut self.phase {
            Phase::Broadcast(broadcast) => broadcast.on_tick(server, &self.learners),
            // Learners that have synced wait for the rest, and must not think the link stalled.
            // Barriers count pings from 1, so an echo of this one confirms none.
            _ => self.learners.ping(server, 0),
        }
    }

    pub fn hand_over<M: StateMachine>(
        &mut self,
        server: &ServerOf<M>,
        successor: Option<ServerId>,
    ) -> Result<(), Refusal> {
        let Phase::Broadcast(broadcast) = &mut self.phase else { return Err(Refusal::NotLeader) };
        broadcast.hand_over = Some(hand_over::HandOver::to(server, &self.learners, successor)?);
        Ok(())
    }

    pub fn reconfigure<M: StateMachine>(
        &mut self,
        server: &mut ServerOf<M>,
        change: RosterChange,
    ) -> Result<(), Refusal> {
        let Phase::Broadcast(broadcast) = &mut self.phase else { return Err(Refusal::NotLeader) };
        broadcast.reconfigure(server, &self.learners, change)
    }

    pub fn advance<M: StateMachine>(&mut self, server: &mut ServerOf<M>) -> Result<(), Departure> {
        while let Some(next) = self.next_phase(server)? {
            (self.phase, self.waited_ticks) = (next, 0);
        }
        if let Phase::Broadcast(broadcast) = &mut self.phase {
            broadcast.advance(server, &mut self.learners);
        }
        let gate = self.gate();
        self.learners.each(server, |server, learner| learner.advance(server, gate));
        if !self.may_still_succeed(server) {
            return Err(Departure::NoQuorum);
        }
        match &mut self.phase {
            Phase::Broadcast(broadcast) => broadcast.conclude(server, &self.learners),
            _ => Ok(()),
        }
    }

    /// Takes the leader's next step, if what it waits for has happened.
    fn next_phase<M: StateMachine>(
        &self,
        server: &mut ServerOf<M>,
    ) -> Result<Option<Phase>, Fatal> {
        let learners = &self.learners;
        Ok(Some(match self.phase {
            Phase::AwaitingFollowers if learners.form_quorum(server, |_| true) => {
                let promised = learners.iter().filter_map(Learner::accepted_epoch);
                let own = server.record.accepted_epoch.max(server.epoch_floor);
                let highest = promised.fold(own, Ord::max);
                server.record.accepted_epoch = highest.next().ok_or(Fatal::EpochsSpent)?;
                server.save_record();
                Phase::StoringPromise
            }
            Phase::StoringPromise if server.is_disk_idle() => Phase::AwaitingPromises,
            // Each voter gives one fresh promise per epoch, so the epoch is now ours alone. And the
            // quorum includes a holder of every committed entry, whom we rank with or above.
            Phase::AwaitingPromises
                if learners.form_quorum(server, |it| it.backs(server.rank()) == Some(true)) =>
            {
                server.record.current_epoch = server.record.accepted_epoch;
                server.save_record();
                Phase::StoringEpoch
            }
            Phase::StoringEpoch if server.is_disk_idle() => Phase::Synchronizing,
            Phase::Synchronizing if learners.form_quorum(server, Learner::is_synced) => {
                server.history.mark_committed(server.history.last());
                Phase::DeliveringHistory
            }
            // Primary integrity: nothing is prepared against a state that lacks earlier epochs.
            Phase::DeliveringHistory if server.history.delivered() == server.history.last() => {
                server.report(Report::Established(server.record.current_epoch));
                Phase::Broadcast(Box::new(Broadcast::start(server)))
            }
            _ => return Ok(None),
        }))
    }

    fn gate(&self) -> Gate {
        match self.phase {
            Phase::AwaitingFollowers | Phase::StoringPromise => Gate::Closed,
            Phase::AwaitingPromises | Phase::StoringEpoch => Gate::Promise,
            Phase::Synchronizing | Phase::DeliveringHistory => Gate::SyncVoters,
            Phase::Broadcast(_) => Gate::Serve,
        }
    }

    /// A leader gives up as soon as its backers fall below a quorum. Each wait has a deadline as
    /// well, or learners that take turns to reconnect could keep a hopeless nominee going.
    fn may_still_succeed<M: StateMachine>(&self, server: &ServerOf<M>) -> bool {
        let (learners, config) = (&self.learners, &server.config);
        let is_within = |timeout| self.waited_ticks <= config.ticks(timeout);
        match self.phase {
            Phase::AwaitingFollowers => is_within(config.peer_timeout),
            Phase::AwaitingPromises => {
                learners.form_quorum(server, |it| it.backs(server.rank()) != Some(false))
                    && is_within(config.sync_timeout)
            }
            Phase::Synchronizing => {
                learners.form_quorum(server, |_| true) && is_within(config.sync_timeout)
            }
            Phase::StoringPromise | Phase::StoringEpoch | Phase::DeliveringHistory => {
                learners.form_quorum(server, |_| true)
            }
            Phase::Broadcast(_) => learners.form_quorum(server, Learner::is_synced),
        }
    }

    pub fn stop<M: StateMachine>(&mut self, server: &mut ServerOf<M>) {
        self.learners.close_all(server);
        if self.is_broadcasting() {
            server.delivery.machine.stop_leading();
        }
    }
}
