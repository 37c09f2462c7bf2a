//! The role that drives.

use std::collections::BTreeSet;

use zab_core::ServerId;

use super::{Ballot, Outgoing, Proposal, Reply, Request, is_majority};

/// The window for a backoff stops doubling after this many ballots.
const MAX_DOUBLINGS: u32 = 10;

/// Tries to have a value chosen: its own, unless another may have been.
///
/// Call [`prepare`](Self::prepare) to begin. Until a [`Learner`](super::Learner) knows the
/// outcome, call it again after each refusal or timeout, but wait out a [`backoff`](Self::backoff).
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub struct Proposer<V> {
    id: ServerId,
    acceptors: BTreeSet<ServerId>,
    value: V,
    /// The highest round used or seen.
    round: u64,
    doublings: u32,
    phase: Phase<V>,
}

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
enum Phase<V> {
    Idle,
    Preparing { ballot: Ballot, promisers: BTreeSet<ServerId>, highest: Option<Proposal<V>> },
    Accepting { ballot: Ballot },
}

/// What a proposer wants done about a reply.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Reaction<V> {
    /// Send this to every acceptor. It rests only on the round, which is already stored.
    Broadcast(Request<V>),
    /// The ballot has been outbid. Wait, and then prepare another.
    BackOff,
}

impl<V: Clone> Proposer<V> {
    /// A proposer of `value`, whose `id` no other proposer has. `stored_round` is the last record
    /// that [`prepare`](Self::prepare) had it store, or 0 if there was none.
    pub fn new(id: ServerId, acceptors: BTreeSet<ServerId>, value: V, stored_round: u64) -> Self {
        Self { id, acceptors, value, round: stored_round, doublings: 0, phase: Phase::Idle }
    }

    /// Begins a new ballot, with a request for every acceptor. `None` if the rounds are spent.
    ///
    /// The round is stored first. Otherwise a restarted proposer could use the ballot again, count
    /// the old promises, and send a second value under it.
    pub fn prepare(&mut self) -> Option<Outgoing<u64, Request<V>>> {
        self.round = self.round.checked_add(1)?;
        self.doublings = MAX_DOUBLINGS.min(self.doublings + 1);
        let ballot = Ballot { round: self.round, proposer: self.id };
        self.phase = Phase::Preparing { ballot, promisers: BTreeSet::new(), highest: None };
        Some(Outgoing { record: Some(self.round), message: Request::Prepare(ballot) })
    }

    /// Takes in an acceptor's reply.
    pub fn on_reply(&mut self, from: ServerId, reply: &Reply<V>) -> Option<Reaction<V>> {
        match (&mut self.phase, reply) {
            (
                Phase::Preparing { ballot, promisers, highest },
                Reply::Promise { ballot: promised, accepted },
            ) if promised == ballot => {
                let ballot_of = |it: &Option<Proposal<V>>| it.as_ref().map(|it| it.ballot);
                if ballot_of(accepted) > ballot_of(highest) {
                    highest.clone_from(accepted);
                }
                promisers.insert(from);
                if !is_majority(promisers, &self.acceptors) {
                    return None;
                }
                // If any value has been chosen, or still can be below this ballot, it is that one.
                let value = highest.take().map_or_else(|| self.value.clone(), |it| it.value);
                let ballot = *ballot;
                self.phase = Phase::Accepting { ballot };
                Some(Reaction::Broadcast(Request::Accept(Proposal { ballot, value })))
            }
            (
                Phase::Preparing { ballot, .. } | Phase::Accepting { ballot },
                Reply::Refused(promised),
            ) if promised > ballot => {
                self.round = promised.round;
                self.phase = Phase::Idle;
                Some(Reaction::BackOff)
            }
            _ => None,
        }
    }

    /// How many round trips to wait before the next ballot, given a fresh `random` number.
    ///
    /// It is from 1 to a limit that doubles with each ballot, up to 1,024. Sooner or later one
    /// proposer waits long enough for the other to finish.
    pub fn backoff(&self, random: u64) -> u32 {
        1 + (random % (1 << self.doublings)) as u32
    }
}
