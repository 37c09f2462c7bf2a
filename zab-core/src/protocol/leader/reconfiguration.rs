//! Changing the membership in two ordinary entries: JOINT(old, new), and then FINAL(new).
//!
//! The new roster acts alone only after JOINT is on a quorum of the old one, and that quorum
//! outranks any nominee that lacks it. Readmitting a wiped voter is such a change too: its old
//! incarnation leaves, as a server that has crashed for good, and its new one joins.

use super::Learners;
use super::learner::Learner;
use crate::protocol::Refusal;
use crate::protocol::server::ServerOf;
use crate::{Member, Membership, Peer, Roster, RosterChange, ServerId, StateMachine};

#[derive(Clone, Debug, Default, Eq, Hash, PartialEq)]
pub(super) struct Reconfiguration {
    /// Asked for through the library, and waiting for its newcomers.
    requested: Option<Roster>,
    /// Comparing rosters is too slow for every turn, so it happens once a tick.
    is_review_due: bool,
}

impl Reconfiguration {
    /// Returns the entry to propose, for a change that must begin at once.
    pub fn request<M: StateMachine>(
        &mut self,
        server: &ServerOf<M>,
        learners: &Learners,
        RosterChange { roster, replaces }: RosterChange,
    ) -> Result<Option<Membership>, Refusal> {
        if server.config.adopts_edited_roster {
            return Err(Refusal::RosterIsConfigured);
        }
        if !roster.has_weight() {
            return Err(Refusal::NoVoters);
        }
        if roster.is_too_large() {
            return Err(Refusal::RosterTooLarge);
        }
        if server.history.possible_memberships().any(|membership| membership.next.is_some()) {
            return Err(Refusal::ChangeInProgress);
        }
        let Some(version) = replaces else {
            *self = Self { requested: Some(roster), is_review_due: true };
            return Ok(None);
        };
        if version != server.history.membership().version {
            return Err(Refusal::StaleVersion);
        }
        let ready = ready_roster(server, learners, &roster).ok_or(Refusal::VotersNotReady)?;
        self.requested = None;
        Ok(Some(joint(server, ready)))
    }

    pub fn on_tick(&mut self) {
        self.is_review_due = true;
    }

    /// The membership entry to propose now, if any.
    pub fn next_step<M: StateMachine>(
        &mut self,
        server: &ServerOf<M>,
        learners: &Learners,
    ) -> Option<Membership> {
        if server.history.has_undelivered_membership() {
            return None;
        }
        let Membership { current, next, .. } = server.history.membership();
        if let Some(next) = next {
            return Some(next.clone().into());
        }
        if !std::mem::take(&mut self.is_review_due) {
            return None;
        }
        let ready = |wanted: &Roster| ready_roster(server, learners, wanted);
        let requested = self.requested.as_ref().and_then(ready).inspect(|_| self.requested = None);
        let next = requested
            .or_else(|| ready(&edited_roster(server)?))
            .or_else(|| ready(current))
            .filter(|next| next != current)?;
        Some(joint(server, next))
    }
}

fn joint<M: StateMachine>(server: &ServerOf<M>, next: Roster) -> Membership {
    Membership { next: Some(next), ..server.history.membership().clone() }
}

/// `wanted` with its voters' present incarnations, provided that every newcomer has caught up and
/// that the leader would not lose its quorum by the change.
fn ready_roster<M: StateMachine>(
    server: &ServerOf<M>,
    learners: &Learners,
    wanted: &Roster,
) -> Option<Roster> {
    let current = &server.history.membership().current;
    let present = |id: ServerId| learners.synced().chain([server.me()]).find(|peer| peer.id == id);
    let mut roster = wanted.clone();
    for (&id, member) in &mut roster.0 {
        let known = current.0.get(&id);
        // A server's own line may say "listen everywhere", which nobody could dial.
        let given = member.address.take().filter(|address| !address.is_wildcard());
        member.address = given.or_else(|| known?.address.clone());
        member.incarnation = match (member.vote, present(id)) {
            (None, _) => None,
            (Some(_), Some(peer)) => Some(peer.incarnation),
            (Some(_), None) => known.filter(|known| known.vote.is_some())?.incarnation,
        };
    }
    let is_present = |peer| peer == server.me() || learners.is(peer, Learner::is_synced);
    roster.is_quorum(&is_present).then_some(roster)
}

/// A changed list of servers that quorums of both the old and the new voters are configured with.
/// The quorums overlap with any that could want another list, so the choice cannot flap.
fn edited_roster<M: StateMachine>(server: &ServerOf<M>) -> Option<Roster> {
    if !server.config.adopts_edited_roster {
        return None;
    }
    let current = &server.history.membership().current;
    let peers = server.contacts.iter().map(|(id, contact)| {
        (Peer { id, incarnation: contact.incarnation }, contact.beat.configured.shape())
    });
    let lists: Vec<_> = peers.chain([(server.me(), server.config.roster.shape())]).collect();
    let is_agreed = |list: &&Roster| {
        let runs_with_it = |id| lists.iter().find(|(peer, its)| peer.id == id && its == *list);
        **list != current.shape()
            && current.is_quorum(&|peer| runs_with_it(peer.id).is_some_and(|(it, _)| *it == peer))
            && list.is_quorum_of_ids(|id, _| runs_with_it(id).is_some())
    };
    let agreed = lists.iter().map(|(_, list)| list).find(is_agreed)?;
    // A server that still runs with the old list needs the newcomers' addresses from somewhere.
    let with_address = |(&id, member): (_, &Member)| {
        (id, Member { address: server.address_of(id).cloned(), ..member.clone() })
    };
    Some(agreed.0.iter().map(with_address).collect())
}
