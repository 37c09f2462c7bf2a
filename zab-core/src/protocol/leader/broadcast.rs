//! Phase 3: the established leader proposes, counts acknowledgements and commits.

use super::Learners;
use super::barriers::Barriers;
use super::clearances::Clearances;
use super::hand_over::HandOver;
use super::learner::Learner;
use super::proposer::Proposer;
use super::reconfiguration::Reconfiguration;
use crate::protocol::server::ServerOf;
use crate::protocol::{Departure, Refusal, Report};
use crate::{Requests, RosterChange, StateMachine, Zxid};

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub(super) struct Broadcast {
    proposer: Proposer,
    pub barriers: Barriers,
    pub clearances: Clearances,
    reconfiguration: Reconfiguration,
    /// While this is set, requests wait.
    pub hand_over: Option<HandOver>,
}

impl Broadcast {
    /// The whole history must be delivered.
    pub fn start<M: StateMachine>(server: &mut ServerOf<M>) -> Self {
        server.outbox.rewind();
        server.delivery.machine.start_leading();
        Self {
            proposer: Proposer::new(server.delivery.origins.clone()),
            barriers: Barriers::default(),
            clearances: Clearances::default(),
            reconfiguration: Reconfiguration::default(),
            hand_over: None,
        }
    }

    pub fn on_tick<M: StateMachine>(&mut self, server: &mut ServerOf<M>, learners: &Learners) {
        self.clearances.on_tick(server, self.barriers.next_ping());
        self.barriers.ping(server, learners);
        self.reconfiguration.on_tick();
        if let Some(hand_over) = &mut self.hand_over {
            if hand_over.on_tick_expired(&server.config) {
                self.hand_over = None;
            }
        } else if !must_renew_epoch(server) {
            let mut requests = Requests::default();
            server.delivery.machine.on_leader_tick(server.config.heartbeat, &mut requests);
            self.proposer.propose_own(server, &requests);
        }
    }

    pub fn reconfigure<M: StateMachine>(
        &mut self,
        server: &mut ServerOf<M>,
        learners: &Learners,
        change: RosterChange,
    ) -> Result<(), Refusal> {
        if self.hand_over.is_some() && change.replaces.is_some() {
            return Err(Refusal::ChangeInProgress);
        }
        if let Some(joint) = self.reconfiguration.request(server, learners, change)? {
            self.proposer.propose_membership(server, joint);
        }
        Ok(())
    }

    /// Commits and proposes, before the learners are sent what is new.
    pub fn advance<M: StateMachine>(&mut self, server: &mut ServerOf<M>, learners: &mut Learners) {
        if let Some(zxid) = next_commit_point(server, learners) {
            server.history.mark_committed(zxid);
            server.report(Report::Committed(zxid));
        }
        if self.hand_over.is_none() {
            self.hand_over = due_hand_over(server, learners);
        }
        if self.hand_over.is_none() {
            if let Some(membership) = self.reconfiguration.next_step(server, learners) {
                self.proposer.propose_membership(server, membership);
            }
            self.proposer.propose_backlogs(server, learners);
        }
    }

    /// Sends what should follow the learners' proposals and commits.
    pub fn conclude<M: StateMachine>(
        &mut self,
        server: &mut ServerOf<M>,
        learners: &Learners,
    ) -> Result<(), Departure> {
        self.barriers.advance(server, learners);
        self.hand_over.as_ref().map_or(Ok(()), |hand_over| hand_over.advance(server, learners))
    }
}

/// The greatest zxid that a quorum has logged, if that is news.
///
/// With weights and groups this is no median, so each acknowledged position is tried. The leader
/// counts on the same terms as anyone else: once its own write is durable.
fn next_commit_point<M: StateMachine>(server: &ServerOf<M>, learners: &Learners) -> Option<Zxid> {
    let history = &server.history;
    let is_logged_by_quorum = |&zxid: &Zxid| {
        history.membership().is_quorum(|peer| match peer == server.me() {
            true => history.durable() >= zxid,
            false => learners.is(peer, |learner| learner.acked() >= Some(zxid)),
        })
    };
    let positions = learners.iter().filter_map(Learner::acked).chain([history.durable()]);
    positions.filter(|zxid| *zxid > history.committed()).filter(is_logged_by_quorum).max()
}

/// A leader makes way once its removal is committed, and succeeds itself to get a new epoch.
fn due_hand_over<M: StateMachine>(server: &ServerOf<M>, learners: &Learners) -> Option<HandOver> {
    let is_removed =
        !server.history.possible_memberships().any(|membership| membership.may_lead(server.me()));
    let to_another = is_removed.then(|| HandOver::to(server, learners, None).ok()).flatten();
    to_another.or_else(|| must_renew_epoch(server).then(|| HandOver::to_self(server)))
}

/// Carrying a spent counter into the next epoch would claim one that no quorum has granted.
fn must_renew_epoch<M: StateMachine>(server: &ServerOf<M>) -> bool {
    let (epoch, last) = (server.record.current_epoch, server.history.last());
    server.epoch_floor > epoch || last.epoch == epoch && last.counter >= server.config.epoch_entries
}
