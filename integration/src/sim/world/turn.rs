//! One turn of a process: the simulator's counterpart of the node's driver.

use std::time::Duration;

use zab_core::protocol::{Action, CatchUp, Departure, Message, PeerFault, Report, SideBody, Write};
use zab_core::{LogStore, Role, ServerId, StateMachine};

use super::disk::Job;
use super::{Ending, Event, Phase, World};
use crate::sim::agenda::up_to;
use crate::sim::stores::at_once;
use crate::sim::{Application, Note, Path, Port};

/// How long input may wait for a turn, so that some of it is handled together.
const MAX_TURN_DELAY: Duration = Duration::from_micros(300);

impl<A: Application> World<A> {
    pub(super) fn schedule_turn(&mut self, server: ServerId) {
        let Some(process) = &mut self.host(server).process else { return };
        if !std::mem::replace(&mut process.is_turn_due, true) {
            let delay = up_to(&mut self.rng, MAX_TURN_DELAY);
            self.schedule(server, delay, Event::Turn);
        }
    }

    pub(super) fn tick(&mut self, server: ServerId) {
        let process = self.process(server);
        process.replica.on_tick();
        let heartbeat = process.config.heartbeat;
        let lateness = up_to(&mut self.rng, heartbeat / 20);
        self.schedule(server, heartbeat + lateness, Event::Tick);
        if self.rng.u8(..16) == 0 {
            self.schedule_job(server, Job::Seal);
        }
    }

    pub(super) fn turn(&mut self, server: ServerId) {
        self.process(server).is_turn_due = false;
        self.serve(server);

        let process = self.process(server);
        let (committed, last) = (process.replica.committed(), process.last);
        process.replica.advance();
        let (now_committed, status) = (process.replica.committed(), process.replica.status());
        if status.role == Role::Leading && now_committed > committed {
            self.checker.check_commit(server, status.epoch, now_committed, last);
        }
        while let Some(action) = self.process(server).replica.poll_action() {
            self.perform(server, action);
        }

        // Delivering takes a turn of its own, so that a crash can fall between any two batches.
        let process = self.process(server);
        if !process.is_applying
            && let Some(batch) = process.replica.deliver(|_, ()| {})
        {
            self.note(server, Note::Delivered(batch.last()));
            self.checker.check_delivery(server, &self.hosts[&server].stored, &batch);
            self.check_state(server);
            self.spend_apply_time(server);
        }
        self.serve(server);
        if self.process(server).is_stopping && !status.handing_over {
            self.stop_cleanly(server);
        }
    }

    fn spend_apply_time(&mut self, server: ServerId) {
        let longest = self.hosts[&server].apply_time;
        if longest.is_zero() {
            return self.schedule_turn(server);
        }
        self.process(server).is_applying = true;
        let delay = up_to(&mut self.rng, longest);
        self.schedule(server, delay, Event::Applied);
    }

    /// Whether a learner holds more unapplied history than it may, and could apply some.
    pub(super) fn is_swamped(&self, server: ServerId) -> bool {
        let host = &self.hosts[&server];
        let process = host.process.as_ref().expect("the server is running");
        let (replica, delivered) = (&process.replica, process.replica.delivered());
        // Until its sync, the log may be durable further than the server has been told.
        !process.needs_sync
            && delivered < replica.committed().min(host.stored.last)
            && self.checker.bytes_between(delivered, process.last) > process.config.backlog_bytes
            && replica.status().role != Role::Leading
    }

    fn serve(&mut self, server: ServerId) {
        let (now, must_see) = (self.now, self.checker.delivered_anywhere());
        let process = self.hosts.get_mut(&server).and_then(|host| host.process.as_mut());
        let process = process.expect("the server is running");
        let (passed_barrier, delivered) =
            (process.replica.passed_barrier(), process.replica.delivered());
        while let Some((_, due)) = process.barriers.pop_front_if(|(id, _)| *id <= passed_barrier) {
            assert!(
                delivered >= due,
                "linearizability: a barrier passed on server {server} at {delivered:?}, though \
                 {due:?} had been delivered before it began"
            );
        }

        let (is_serving, last_barrier) = (process.replica.status().serving, process.last_barrier);
        let mut port = Port { now, is_serving, passed_barrier, last_barrier, ..Port::default() };
        port.snapshots_installed = process.snapshots_installed;
        port.confirmed_barrier = process.replica.confirmed_barrier();
        self.application.serve(server, &mut port);
        let has_work = !port.requests.is_empty() || !port.notes.is_empty();
        for requests in port.requests {
            process.submit(requests);
        }
        for note in port.notes {
            process.barrier(note, must_see);
        }
        if has_work {
            self.schedule_turn(server);
        }
    }

    fn perform(
        &mut self,
        server: ServerId,
        action: Action<<A::Machine as StateMachine>::Snapshot>,
    ) {
        match action {
            Action::Dial(link, peer) => self.dial(server, link, peer),
            Action::Send(link, message) => self.send(server, link, message),
            Action::Close(link) => self.close(server, link),
            Action::Notify(peer, message) => {
                if let SideBody::Notification(notification) = &message.body {
                    self.checker.check_vote(server, &self.hosts[&server].stored, notification);
                    self.note(
                        server,
                        Note::Voted(peer, notification.round, notification.stance.clone()),
                    );
                }
                self.notify(server, peer, message);
            }
            Action::Write(write) => self.queue_write(server, write),
            Action::ReadLog(link, after) => self.schedule_job(server, Job::ReadLog(link, after)),
            Action::ReadChunk(link, zxid) => self.schedule_job(server, Job::ReadChunk(link, zxid)),
            Action::SaveSnapshot(image) => self.schedule_job(server, Job::SaveSnapshot(image)),
            Action::Compact(through) => self.schedule_job(server, Job::Compact(through)),
            Action::Report(report) => self.on_report(server, report),
            Action::Halt(fatal) => panic!("server {server} halted: {fatal}"),
        }
    }

    fn queue_write(&mut self, server: ServerId, write: Write) {
        let host = self.hosts.get_mut(&server).expect("the server is configured");
        let process = host.process.as_mut().expect("the server is running");
        match &write {
            Write::Append { batch, .. } => {
                process.last = batch.last();
                self.checker.check_append(server, &host.stored, batch);
            }
            Write::Truncate(last) => process.last = *last,
            _ => {}
        }
        process.writes.push_back(write);
        self.wake_disk(server);
    }

    /// Follows a server's phase by a message that it sends or receives.
    pub(super) fn observe(&mut self, server: ServerId, message: &Message) {
        let process = self.process(server);
        let phase = match message {
            Message::Diff | Message::Trunc(_) | Message::Snap(_) => Phase::Synchronization,
            Message::UpToDate(_) => Phase::Broadcast,
            _ => return,
        };
        process.phase = process.phase.max(phase);
    }

    fn on_report(&mut self, server: ServerId, report: Report) {
        let host = self.hosts.get_mut(&server).expect("the server is configured");
        let process = host.process.as_mut().expect("the server is running");
        let mut reach = |path| self.coverage.reach(path);
        match &report {
            Report::Nominated(_) => {
                (process.phase, process.new_leader_end) = (Phase::Discovery, None);
                host.forget_harmless_rot();
            }
            Report::Established(epoch) => {
                process.phase = Phase::Broadcast;
                self.checker.check_establishment(server, *epoch, process.replica.delivered());
                reach(Path::Established);
                if process.replica.status().membership.next.is_some() {
                    reach(Path::JointSuccessor);
                }
            }
            Report::Proposed { last, .. } => self.checker.on_proposal(server, *last),
            Report::CaughtUp { by: CatchUp::Diff, .. } => reach(Path::Diff),
            Report::CaughtUp { by: CatchUp::Trunc, .. } => reach(Path::Trunc),
            Report::CaughtUp { by: CatchUp::Snap, .. } => reach(Path::Snap),
            Report::Departed(departure) => {
                let was_leader = self.checker.has_led(server, host.stored.record.as_ref());
                process.phase = Phase::Election;
                match departure {
                    Departure::HandOver(next) if *next == server && was_leader => {
                        reach(Path::Renewal)
                    }
                    Departure::HandOver(_) if was_leader => reach(Path::HandOver),
                    Departure::DiskStalled => reach(Path::DiskStall),
                    Departure::LostLeader(leader, fault) => {
                        judge(server, *leader, fault).into_iter().for_each(reach);
                    }
                    _ => {}
                }
            }
            Report::LearnerDropped(peer, fault) => {
                judge(server, *peer, fault).into_iter().for_each(reach)
            }
            Report::Deduplicated(_) => reach(Path::Resend),
            Report::MembershipChanged(membership) => match &membership.next {
                Some(next) if next.shape() == membership.current.shape() => reach(Path::Readmitted),
                Some(_) => reach(Path::Resized),
                None => {}
            },
            Report::Damaged(damage) => {
                assert!(host.has_rot, "server {server} took a torn write for damage: {damage}");
                host.listed = process.config.roster.0.keys().copied().collect();
            }
            Report::StartedAfresh(_) => reach(Path::Healed),
            _ => {}
        }
        self.note(server, Note::Reported(report));
    }

    /// Checks the state machine against all others that have stood at the same zxid.
    pub(super) fn check_state(&mut self, server: ServerId) {
        let replica = self.replica(server).expect("the server is running");
        let digest = self.application.digest(server, replica.machine());
        let (delivered, membership) = (replica.delivered(), replica.status().membership);
        self.checker.check_state(server, delivered, digest);
        self.checker.check_membership(server, delivered, &membership);
    }

    fn stop_cleanly(&mut self, server: ServerId) {
        let process = self.process(server);
        // The log may be damaged or failing, and either way the process ends.
        at_once(process.stores.close(process.replica.delivered())).ok();
        self.note(server, Note::Suffered("stopped".into()));
        self.end(server, Ending::Kill);
    }
}

/// Servers do not lie, so a fault that blames a peer's conduct is a bug in one of the two.
fn judge(server: ServerId, peer: ServerId, fault: &PeerFault) -> Option<Path> {
    match fault {
        PeerFault::Stalled => Some(Path::LinkStall),
        PeerFault::TooFarBehind => Some(Path::TooFarBehind),
        PeerFault::EpochPassed { .. } => Some(Path::EpochPassed),
        PeerFault::OutOfPhase | PeerFault::OutOfPlace { .. } | PeerFault::RequestGap { .. } => {
            panic!("server {server} refused server {peer}: {fault}")
        }
        _ => None,
    }
}
