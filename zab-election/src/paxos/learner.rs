//! The role that finds out.

use std::collections::{BTreeMap, BTreeSet};

use zab_core::ServerId;

use super::{Ballot, Reply, is_majority};

/// Watches the acceptors' replies for the chosen value.
///
/// It stores nothing. One that has missed the replies can take another learner's word, or have a
/// proposer run one more ballot, which is bound to carry the same value.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub struct Learner<V> {
    acceptors: BTreeSet<ServerId>,
    /// By ballot, not by value: a value that a majority holds under different ballots can still
    /// lose to one with a ballot in between.
    accepted_by: BTreeMap<Ballot, BTreeSet<ServerId>>,
    chosen: Option<V>,
}

impl<V: Clone> Learner<V> {
    /// A learner that has heard nothing from these acceptors.
    pub fn new(acceptors: BTreeSet<ServerId>) -> Self {
        Self { acceptors, accepted_by: BTreeMap::new(), chosen: None }
    }

    /// Takes in an acceptor's reply.
    pub fn on_reply(&mut self, from: ServerId, reply: &Reply<V>) {
        let (Reply::Accepted(proposal), None) = (reply, &self.chosen) else { return };
        let accepted_by = self.accepted_by.entry(proposal.ballot).or_default();
        accepted_by.insert(from);
        if is_majority(accepted_by, &self.acceptors) {
            self.chosen = Some(proposal.value.clone());
            self.accepted_by.clear();
        }
    }

    /// The chosen value, once it is known here. It never changes.
    pub fn chosen(&self) -> Option<&V> {
        self.chosen.as_ref()
    }
}
