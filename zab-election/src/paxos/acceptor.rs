//! The role that remembers.

use super::{Ballot, Outgoing, Proposal, Reply, Request};

/// Promises and accepts. All of it is durable, so it is its own record: start from the default,
/// and after a crash from the last one stored.
///
/// An acceptor that has lost its record must never answer again, since it could break a promise.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub struct Acceptor<V> {
    /// It refuses every ballot below this.
    pub promised: Option<Ballot>,
    /// The last proposal that it accepted, which is also the highest.
    pub accepted: Option<Proposal<V>>,
}

impl<V> Default for Acceptor<V> {
    fn default() -> Self {
        Self { promised: None, accepted: None }
    }
}

impl<V: Clone> Acceptor<V> {
    /// Answers a request. A repeated one is granted again, in case the first reply was lost.
    pub fn on_request(&mut self, request: Request<V>) -> Outgoing<Self, Reply<V>> {
        let (Request::Prepare(ballot) | Request::Accept(Proposal { ballot, .. })) = request;
        if let Some(promised) = self.promised.filter(|promised| *promised > ballot) {
            return Outgoing { record: None, message: Reply::Refused(promised) };
        }
        // Accepting promises too, or a late, lower proposal could replace this one.
        self.promised = Some(ballot);
        let message = match request {
            Request::Prepare(_) => Reply::Promise { ballot, accepted: self.accepted.clone() },
            Request::Accept(proposal) => {
                self.accepted = Some(proposal.clone());
                Reply::Accepted(proposal)
            }
        };
        Outgoing { record: Some(self.clone()), message }
    }
}
