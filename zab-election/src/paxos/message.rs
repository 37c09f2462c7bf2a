//! What the roles say to each other, and what they must store first.

use std::fmt;

use zab_core::ServerId;

/// One attempt by one proposer. The field order makes `Ord` compare rounds first.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Ballot {
    /// Above every round that the proposer had used or seen.
    pub round: u64,
    /// Keeps the ballots of different proposers apart.
    pub proposer: ServerId,
}

impl fmt::Display for Ballot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.round, self.proposer)
    }
}

/// A ballot, and the only value that it ever carries.
#[derive(Clone, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Proposal<V> {
    /// The ballot.
    pub ballot: Ballot,
    /// Its value.
    pub value: V,
}

/// From a proposer to every acceptor.
#[derive(Clone, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub enum Request<V> {
    /// Phase 1: promise to refuse lower ballots.
    Prepare(Ballot),
    /// Phase 2: accept this.
    Accept(Proposal<V>),
}

/// From an acceptor to the proposer that asked. Learners need [`Reply::Accepted`] too.
#[derive(Clone, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub enum Reply<V> {
    /// The acceptor will accept nothing below `ballot`.
    Promise {
        /// The ballot that it was asked about.
        ballot: Ballot,
        /// The last proposal that it had accepted.
        accepted: Option<Proposal<V>>,
    },
    /// The acceptor has accepted this.
    Accepted(Proposal<V>),
    /// The acceptor has already promised this ballot, which is higher.
    Refused(Ballot),
}

/// A message `M` that may be sent only once a record `R` is durable.
#[derive(Debug)]
#[must_use = "nothing is stored or sent until `after_storing` is called"]
pub struct Outgoing<R, M> {
    pub(super) record: Option<R>,
    pub(super) message: M,
}

impl<R, M> Outgoing<R, M> {
    /// Releases the message once `store` has durably replaced the sender's last record. It is not
    /// called if the message rests on nothing.
    ///
    /// # Errors
    /// Those of `store`. The sender is then ahead of its disk: drop it, and restart it from there.
    pub fn after_storing<E>(self, store: impl FnOnce(R) -> Result<(), E>) -> Result<M, E> {
        self.record.map_or(Ok(()), store)?;
        Ok(self.message)
    }
}
