//! What a replica is plugged into: a state machine, an election and a disk.

use std::collections::VecDeque;

use zab_core::protocol::{SideBody, SideMessage, Write};
use zab_core::{Batch, Candidacy, Change, Election, ElectionOutput, Incarnation, Notification};
use zab_core::{Peer, Record, ServerId, Stance, StateMachine, Zxid};

/// A request says where it comes from, so that the checks need not trust the protocol's own tags.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Request {
    pub server: u8,
    pub boot: u8,
    /// From 1 in each boot.
    pub number: u8,
}

impl Request {
    pub fn to_bytes(self) -> [u8; 3] {
        [self.server, self.boot, self.number]
    }
}

#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Entry {
    pub zxid: Zxid,
    pub request: Request,
}

impl Entry {
    fn new(zxid: Zxid, bytes: &[u8]) -> Self {
        let [server, boot, number] = bytes.try_into().expect("every change is a request");
        Self { zxid, request: Request { server, boot, number } }
    }
}

/// A state machine that keeps all that it is given.
#[derive(Clone, Debug, Default, Eq, Hash, PartialEq)]
pub struct Journal(pub Vec<Entry>);

impl StateMachine for Journal {
    type Output = ();
    type Snapshot = Vec<u8>;

    fn apply(&mut self, change: Change<'_>) {
        self.0.push(Entry::new(change.zxid, change.bytes));
    }

    fn snapshot(&mut self) -> Vec<u8> {
        unreachable!("no history here is long enough for a snapshot")
    }

    fn restore(&mut self, _: Vec<u8>) {
        unreachable!("no snapshot is ever taken")
    }
}

/// An election that nominates whomever it is told to, however poor the choice.
#[derive(Clone, Debug, Default, Eq, Hash, PartialEq)]
pub struct Puppet(Option<ServerId>);

impl Puppet {
    /// The message that has a looking server nominate `nominee`.
    pub fn order(nominee: ServerId) -> SideMessage {
        let notification = Notification { round: 0, stance: Stance::Following(nominee) };
        let body = SideBody::Notification(notification);
        SideMessage { cluster: None, incarnation: Incarnation(0), body }
    }
}

impl Election for Puppet {
    fn start(&mut self, _: Candidacy) {}

    fn settle(&mut self, _: Option<Stance>) {}

    fn on_notification(&mut self, _: Peer, notification: Notification) {
        if let Stance::Following(nominee) = notification.stance {
            self.0 = Some(nominee);
        }
    }

    fn on_peer_heard(&mut self, _: ServerId) {}

    fn on_tick(&mut self) {}

    fn poll(&mut self) -> Option<ElectionOutput> {
        self.0.take().map(ElectionOutput::Nominate)
    }
}

/// Finishes writes one at a time, in order. A log's recovery keeps only a prefix of overlapping
/// appends, so no other order could be told apart.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub struct Disk {
    pub record: Record,
    pub log: Vec<Batch>,
    pub commit_hint: Zxid,
    /// What a crash loses.
    pub unfinished: VecDeque<Write>,
}

impl Disk {
    pub fn holding(record: Record) -> Self {
        Self { record, log: Vec::new(), commit_hint: Zxid::ZERO, unfinished: VecDeque::new() }
    }

    /// Makes the oldest write durable. If that was an append, returns where the log now ends.
    pub fn finish_write(&mut self) -> Option<Zxid> {
        match self.unfinished.pop_front().expect("a write is under way") {
            Write::Append { batch, committed } => {
                self.commit_hint = self.commit_hint.max(committed);
                self.log.push(batch);
                return self.log.last().map(Batch::last);
            }
            Write::SaveRecord(record) => self.record = record,
            Write::Truncate(last) => self.log.retain(|batch| batch.last() <= last),
            write => unreachable!("{write:?} needs a snapshot"),
        }
        None
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry> {
        self.log.iter().flat_map(Batch::entries).map(|it| Entry::new(it.zxid, it.change))
    }
}
