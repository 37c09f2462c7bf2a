//! Telling a damaged server when it may discard its files.
//!
//! A leader's word is not enough: it may have been deposed, or its quorum may rest on the damaged
//! server's dead link. So it clears a server only once a quorum without it has echoed a later ping
//! and has logged all that was committed. Then the files hold nothing that a quorum lacks.

use std::collections::{BTreeMap, BTreeSet};

use super::Learners;
use super::learner::Learner;
use crate::protocol::server::ServerOf;
use crate::{Peer, StateMachine, Zxid};

/// For each damaged member that the leader hears: the ping to echo, and the zxid to have logged.
#[derive(Clone, Debug, Default, Eq, Hash, PartialEq)]
pub(super) struct Clearances(BTreeMap<Peer, (u64, Zxid)>);

impl Clearances {
    /// `next_ping` is the number of a ping that has not been sent yet.
    pub fn on_tick<M: StateMachine>(&mut self, server: &ServerOf<M>, next_ping: u64) {
        let history = &server.history;
        let damaged = server
            .contacts
            .iter()
            .filter(|(id, it)| it.beat.is_damaged && history.membership().member(*id).is_some())
            .map(|(id, contact)| Peer { id, incarnation: contact.incarnation });
        let terms = |peer| self.0.get(&peer).copied().unwrap_or((next_ping, history.committed()));
        self.0 = damaged.map(|peer| (peer, terms(peer))).collect();
    }

    pub fn granted<M: StateMachine>(
        &self,
        server: &ServerOf<M>,
        learners: &Learners,
    ) -> BTreeSet<Peer> {
        let is_granted = |(damaged, (ping, committed)): &(&Peer, &(u64, Zxid))| {
            let vouches = |it: &Learner| {
                it.peer.id != damaged.id && it.echoed >= *ping && it.acked() >= Some(*committed)
            };
            server.history.durable() >= *committed && learners.form_quorum(server, vouches)
        };
        self.0.iter().filter(is_granted).map(|(peer, _)| *peer).collect()
    }
}
