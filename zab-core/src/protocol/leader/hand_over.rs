//! Passing leadership on without an election.
//!
//! The leader stops proposing until its successor has all of its history, and then sends everyone
//! straight to discovery. That replaces only phase 0, on which safety never rests.

use super::Learners;
use super::learner::Learner;
use crate::protocol::server::ServerOf;
use crate::protocol::{Departure, Message, Refusal};
use crate::{Config, ServerId, StateMachine};

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub(super) struct HandOver {
    /// `None` for whichever voter is ready first.
    successor: Option<ServerId>,
    ticks: u32,
}

impl HandOver {
    pub fn to<M: StateMachine>(
        server: &ServerOf<M>,
        learners: &Learners,
        successor: Option<ServerId>,
    ) -> Result<Self, Refusal> {
        let hand_over = Self { successor, ticks: 0 };
        let is_possible = successor == Some(server.me().id)
            || hand_over.candidates(server, learners).next().is_some();
        if is_possible { Ok(hand_over) } else { Err(Refusal::NoSuccessor) }
    }

    /// Starts a new epoch under the same leader.
    pub fn to_self<M: StateMachine>(server: &ServerOf<M>) -> Self {
        Self { successor: Some(server.me().id), ticks: 0 }
    }

    /// Returns whether the leader should give up and resume.
    pub fn on_tick_expired(&mut self, config: &Config) -> bool {
        self.ticks += 1;
        self.ticks > config.ticks(config.peer_timeout)
    }

    pub fn advance<M: StateMachine>(
        &self,
        server: &mut ServerOf<M>,
        learners: &Learners,
    ) -> Result<(), Departure> {
        let Some(successor) = self.ready_successor(server, learners) else { return Ok(()) };
        for learner in learners.iter().filter(|learner| learner.is_serving()) {
            server.send(learner.link, Message::HandOver(successor));
        }
        Err(Departure::HandOver(successor))
    }

    fn ready_successor<M: StateMachine>(
        &self,
        server: &ServerOf<M>,
        learners: &Learners,
    ) -> Option<ServerId> {
        let last = server.history.last();
        if server.history.delivered() < last {
            None
        } else if self.successor == Some(server.me().id) {
            self.successor
        } else {
            let ready = self.candidates(server, learners).find(|it| it.acked() == Some(last))?;
            Some(ready.peer.id)
        }
    }

    fn candidates<'a, M: StateMachine>(
        &self,
        server: &ServerOf<M>,
        learners: &'a Learners,
    ) -> impl Iterator<Item = &'a Learner> {
        learners.iter().filter(|learner| {
            learner.is_serving()
                && server.history.membership().may_lead(learner.peer)
                && self.successor.is_none_or(|id| id == learner.peer.id)
        })
    }
}
