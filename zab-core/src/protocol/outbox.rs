//! What was submitted at this server and is not yet done. It outlives every change of leader.

use std::collections::VecDeque;

use bytes::Bytes;

use super::{FrozenRequests, Refusal};
use crate::{Origin, Zxid};

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub(super) struct Outbox {
    next_origin: Origin,
    requests: Resendable<(Origin, FrozenRequests)>,
    last_barrier: u64,
    barriers: Resendable<(u64, Bytes)>,
    /// Barriers that a leader has confirmed, each with the zxid to deliver first.
    confirmed: VecDeque<(u64, Zxid)>,
    passed_barrier: u64,
    /// The leader's answers to forwarded changes of roster, until the driver takes them.
    pub roster_answers: VecDeque<Result<(), Refusal>>,
}

impl Outbox {
    pub fn new(first_origin: Origin) -> Self {
        Self {
            next_origin: first_origin,
            requests: Resendable::default(),
            last_barrier: 0,
            barriers: Resendable::default(),
            confirmed: VecDeque::new(),
            passed_barrier: 0,
            roster_answers: VecDeque::new(),
        }
    }

    /// Returns the sequence number of the last request.
    pub fn push_requests(&mut self, requests: FrozenRequests) -> u64 {
        let first = self.next_origin;
        self.next_origin = first.plus(requests.count());
        self.requests.items.push_back((first, requests));
        self.next_origin.sequence - 1
    }

    /// Returns the barrier's id.
    pub fn push_barrier(&mut self, note: Bytes) -> u64 {
        self.last_barrier += 1;
        self.barriers.items.push_back((self.last_barrier, note));
        self.last_barrier
    }

    /// After a join nobody knows what the leader has, so everything is sent again.
    pub fn rewind(&mut self) {
        (self.requests.sent, self.barriers.sent) = (0, 0);
    }

    pub fn next_requests(&mut self) -> Option<(Origin, FrozenRequests)> {
        self.requests.send_next()
    }

    pub fn next_barrier(&mut self) -> Option<(u64, Bytes)> {
        self.barriers.send_next()
    }

    pub fn on_barrier_confirmed(&mut self, id: u64, committed: Zxid) {
        if self.barriers.drop_done(|(waiting, _)| *waiting <= id) > 0 {
            self.confirmed.push_back((id, committed));
        }
    }

    /// Forgets what is done, given how many of our requests have been delivered, and how far.
    pub fn retire(&mut self, requests: u64, delivered: Zxid) {
        self.requests.drop_done(|(first, run)| first.sequence + run.count() - 1 <= requests);
        while let Some((id, _)) = self.confirmed.pop_front_if(|(_, zxid)| *zxid <= delivered) {
            self.passed_barrier = id;
        }
    }

    pub fn confirmed_barrier(&self) -> u64 {
        self.last_barrier - self.barriers.items.len() as u64
    }

    pub fn passed_barrier(&self) -> u64 {
        self.passed_barrier
    }
}

/// A queue whose items stay until they are done, however often they are sent.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
struct Resendable<T> {
    items: VecDeque<T>,
    sent: usize,
}

impl<T> Default for Resendable<T> {
    fn default() -> Self {
        Self { items: VecDeque::new(), sent: 0 }
    }
}

impl<T: Clone> Resendable<T> {
    fn send_next(&mut self) -> Option<T> {
        let item = self.items.get(self.sent)?.clone();
        self.sent += 1;
        Some(item)
    }

    fn drop_done(&mut self, is_done: impl Fn(&T) -> bool) -> usize {
        let done = self.items.iter().take_while(|item| is_done(item)).count();
        self.items.drain(..done);
        self.sent = self.sent.saturating_sub(done);
        done
    }
}
