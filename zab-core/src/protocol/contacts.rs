//! Which peers this server hears on the side lane, and what they last said.

use std::collections::{BTreeMap, BTreeSet};

use super::Beat;
use crate::{Incarnation, Peer, Rank, ServerId};

#[derive(Clone, Debug, Default, Eq, Hash, PartialEq)]
pub(super) struct Contacts(BTreeMap<ServerId, Contact>);

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub(super) struct Contact {
    pub incarnation: Incarnation,
    pub beat: Beat,
    silent_ticks: u32,
}

impl Contacts {
    pub fn on_beat(&mut self, from: Peer, beat: Beat) {
        self.0.insert(from.id, Contact { incarnation: from.incarnation, beat, silent_ticks: 0 });
    }

    pub fn on_tick(&mut self, timeout_ticks: u32) {
        self.0.retain(|_, contact| {
            contact.silent_ticks += 1;
            contact.silent_ticks <= timeout_ticks
        });
    }

    pub fn forget(&mut self, id: ServerId) {
        self.0.remove(&id);
    }

    pub fn get(&self, id: ServerId) -> Option<&Contact> {
        self.0.get(&id)
    }

    pub fn iter(&self) -> impl Iterator<Item = (ServerId, &Contact)> {
        self.0.iter().map(|(id, contact)| (*id, contact))
    }

    pub fn ids(&self) -> BTreeSet<ServerId> {
        self.0.keys().copied().collect()
    }

    /// Whether this very incarnation and `me` hear each other, and its promise would count for a
    /// nominee of this rank.
    pub fn would_back(&self, peer: Peer, me: ServerId, rank: Rank) -> bool {
        self.get(peer.id).is_some_and(|Contact { incarnation, beat, .. }| {
            *incarnation == peer.incarnation
                && beat.hears.contains(&me)
                && beat.rank.is_some_and(|theirs| theirs <= rank)
        })
    }
}
