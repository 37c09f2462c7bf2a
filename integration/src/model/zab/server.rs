//! One production replica and its disk, as a pure function of what happens to them.

use std::panic::{AssertUnwindSafe, catch_unwind};

use zab_core::protocol::{Action, Departure, LinkId, Message, PeerFault, Replay, Replica, Report};
use zab_core::{Boot, Config, Epoch, Founding, Incarnation, Member, Peer, Record, Requests, Role};
use zab_core::{Roster, ServerId};

use super::SERVERS;
use super::parts::{Disk, Entry, Journal, Puppet, Request};
use super::shared::Shared;

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub struct Server {
    replica: Replica<Journal, Puppet>,
    pub disk: Disk,
    last_request: Request,
    // These follow from the above, and are kept because every state is asked for them.
    pub role: Role,
    pub is_serving: bool,
    pub logged: Vec<Entry>,
}

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub enum Input {
    Nominate(usize),
    Accept(usize),
    Receive(LinkId, Shared<Message>),
    LinkClosed(LinkId),
    FinishWrite,
    Submit,
    HandOver,
    Restart,
}

#[derive(Clone, Debug)]
pub enum Output {
    Dial(LinkId, usize),
    Accepted(LinkId),
    Send(LinkId, Shared<Message>),
    Close(LinkId),
    Fact(Fact),
}

/// What the checks need to hear of.
#[derive(Clone, Debug)]
pub enum Fact {
    Submitted(Request),
    /// All that the server has delivered since it started.
    Delivered(Vec<Entry>),
    /// A leader has finished discovery.
    Claimed(Epoch),
    /// A leader has begun to broadcast, from this history.
    Established(Epoch, Vec<Entry>),
    Truncated,
    Deduplicated,
    Failed(String),
}

impl Server {
    pub fn founded(index: usize) -> Self {
        let incarnation = Incarnation(1);
        let voter = Member { incarnation: Some(incarnation), ..Member::voter() };
        let roster = Roster((0..SERVERS).map(|index| (id(index), voter.clone())).collect());
        let blank = Record::blank(Peer { id: id(index), incarnation });
        let record = Record { founding: Some(Founding::of(roster)), ..blank };
        Self::start(Disk::holding(record), 0)
    }

    fn start(mut disk: Disk, boot: u8) -> Self {
        disk.unfinished.clear();
        let (record, me) = (disk.record.clone(), disk.record.owner.id);
        // The stored membership says who votes, and nobody needs an address.
        let config = Config::new(me, Roster::default());
        let mut replay = Replay::new(config, record, Boot(boot.into()), Journal::default());
        disk.log.iter().for_each(|batch| replay.push(batch.clone(), disk.commit_hint));
        let mut replica = replay.finish(Puppet::default());
        replica.advance();
        let last_request = Request { server: me.0 as u8, boot, number: 0 };
        let logged = disk.entries().collect();
        Self { replica, disk, last_request, role: Role::Looking, is_serving: false, logged }
    }

    pub fn is_disk_idle(&self) -> bool {
        self.disk.unfinished.is_empty()
    }

    pub fn awaits_nomination(&self) -> bool {
        self.role == Role::Looking && self.is_disk_idle()
    }

    pub fn has_unanswered_requests(&self) -> bool {
        let Request { server, boot, number } = self.last_request;
        let is_ours = |it: &&Entry| (it.request.server, it.request.boot) == (server, boot);
        self.delivered().iter().filter(is_ours).count() < number.into()
    }

    fn delivered(&self) -> &[Entry] {
        &self.replica.machine().0
    }

    /// A panic in the replica becomes a fact, so that it too is reported with its story.
    pub fn after(&self, input: &Input) -> (Self, Vec<Output>) {
        let (mut next, mut outputs) = (self.clone(), Vec::new());
        let run = AssertUnwindSafe(|| {
            next.take_in(input, &mut outputs);
            next.run(&mut outputs);
        });
        if catch_unwind(run).is_err() {
            outputs.push(Output::Fact(Fact::Failed("it panicked".into())));
        }

        let status = next.replica.status();
        (next.role, next.is_serving) = (status.role, status.serving);
        next.logged = next.disk.entries().collect();
        let facts = [
            (status.role == Role::Leading && status.epoch != self.replica.status().epoch)
                .then_some(Fact::Claimed(status.epoch)),
            (next.delivered() != self.delivered())
                .then(|| Fact::Delivered(next.delivered().to_vec())),
            (next.logged.len() < self.logged.len()).then_some(Fact::Truncated),
        ];
        outputs.extend(facts.into_iter().flatten().map(Output::Fact));
        (next, outputs)
    }

    fn take_in(&mut self, input: &Input, outputs: &mut Vec<Output>) {
        let replica = &mut self.replica;
        match *input {
            Input::Nominate(it) => replica.on_side_message(id(it), Puppet::order(id(it))),
            Input::Accept(it) => outputs.push(Output::Accepted(replica.on_link_accepted(id(it)))),
            Input::Receive(link, ref message) => replica.on_message(link, Message::clone(message)),
            Input::LinkClosed(link) => replica.on_link_closed(link),
            Input::FinishWrite => match self.disk.finish_write() {
                Some(last) => replica.on_logged(last),
                None => replica.on_written(),
            },
            Input::Submit => {
                self.last_request.number += 1;
                let mut requests = Requests::default();
                requests.push(&self.last_request.to_bytes());
                replica.submit(requests);
                outputs.push(Output::Fact(Fact::Submitted(self.last_request)));
            }
            Input::HandOver => replica.hand_over(None).expect("a serving leader has a follower"),
            Input::Restart => *self = Self::start(self.disk.clone(), self.last_request.boot + 1),
        }
    }

    /// The driver's loop.
    fn run(&mut self, outputs: &mut Vec<Output>) {
        loop {
            self.replica.advance();
            while let Some(action) = self.replica.poll_action() {
                outputs.extend(self.perform(action));
            }
            if self.replica.deliver(|_, ()| {}).is_none() {
                return;
            }
        }
    }

    fn perform(&mut self, action: Action<Vec<u8>>) -> Option<Output> {
        Some(match action {
            Action::Dial(link, to) => Output::Dial(link, to.0 as usize),
            Action::Send(link, message) => Output::Send(link, Shared::new(message)),
            Action::Close(link) => Output::Close(link),
            Action::Write(write) => {
                self.disk.unfinished.push_back(write);
                return None;
            }
            Action::Report(report) => Output::Fact(self.fact_in(report)?),
            // A halt, or what only a long history or a real election asks for.
            action => Output::Fact(Fact::Failed(format!("{action:?}"))),
        })
    }

    fn fact_in(&self, report: Report) -> Option<Fact> {
        use PeerFault::{Disconnected, EpochPassed, Reconnected};
        match report {
            Report::Established(epoch) => Some(Fact::Established(epoch, self.delivered().to_vec())),
            Report::Deduplicated(_) => Some(Fact::Deduplicated),
            // Every peer here runs the same code, so none may be found breaking the rules.
            Report::Departed(Departure::LostLeader(_, fault))
            | Report::LearnerDropped(_, fault) => match fault {
                Disconnected | Reconnected | EpochPassed { .. } => None,
                fault => Some(Fact::Failed(format!("it dropped a peer: {fault}"))),
            },
            _ => None,
        }
    }
}

fn id(index: usize) -> ServerId {
    ServerId(index as u64)
}
