//! Single-decree Paxos: servers agree on one value, once.
//!
//! Zab does not need it. It is the argument behind Zab's discovery in its smallest form, with
//! ballots for epochs, and it serves for one-off decisions. Like the rest of this crate it does no
//! I/O: the caller carries messages, which may be lost, repeated or reordered.
//!
//! 1. A [`Proposer`] takes a new [`Ballot`] and sends [`Request::Prepare`].
//! 2. An [`Acceptor`] promises to refuse lower ballots, and reports what it last accepted.
//! 3. With promises from a majority, the proposer sends [`Request::Accept`]. Its value is the one
//!    reported under the highest ballot, or its own if none was.
//! 4. An acceptor accepts, unless it has promised a higher ballot meanwhile.
//! 5. The value is *chosen* once a majority has accepted one ballot, which a [`Learner`] detects.
//!
//! Any two majorities share an acceptor. So once a value is chosen, step 3 of every higher ballot
//! hears of it and carries it on, and no other can be chosen. Progress is another matter: two
//! proposers can outbid each other forever, unless they [back off](Proposer::backoff).
//!
//! ```
//! use std::collections::BTreeSet;
//! use zab_core::ServerId;
//! use zab_election::paxos::{Acceptor, Learner, Proposer, Reaction};
//!
//! // A real one writes the record and syncs it.
//! fn store<R>(_record: R) -> std::io::Result<()> {
//!     Ok(())
//! }
//!
//! let ids = BTreeSet::from([1, 2, 3].map(ServerId));
//! let mut proposer = Proposer::new(ServerId(1), ids.clone(), "blue", 0);
//! let mut learner = Learner::new(ids);
//! // The third acceptor is down.
//! let mut acceptors = [1, 2].map(|id| (ServerId(id), Acceptor::default()));
//!
//! let mut next = Some(proposer.prepare().expect("rounds are left").after_storing(store)?);
//! while let Some(request) = next.take() {
//!     for (id, acceptor) in &mut acceptors {
//!         let reply = acceptor.on_request(request.clone()).after_storing(store)?;
//!         learner.on_reply(*id, &reply);
//!         if let Some(Reaction::Broadcast(accept)) = proposer.on_reply(*id, &reply) {
//!             next = Some(accept);
//!         }
//!     }
//! }
//! assert_eq!(learner.chosen(), Some(&"blue"));
//! # Ok::<(), std::io::Error>(())
//! ```

mod acceptor;
mod learner;
mod message;
mod proposer;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use zab_core::ServerId;

pub use acceptor::Acceptor;
pub use learner::Learner;
pub use message::{Ballot, Outgoing, Proposal, Reply, Request};
pub use proposer::{Proposer, Reaction};

/// Whoever is not one of the `acceptors` counts for nothing.
fn is_majority(answered: &BTreeSet<ServerId>, acceptors: &BTreeSet<ServerId>) -> bool {
    2 * answered.intersection(acceptors).count() > acceptors.len()
}
