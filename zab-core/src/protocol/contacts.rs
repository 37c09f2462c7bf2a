//! Which peers this server hears on the side lane, and what they last said.

use std::collections::{BTreeMap, BTreeSet};

use super::Beat;
use crate::{Incarnation, Peer, Rank, ServerId};

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub(super) struct Contacts {
    heard: BTreeMap<ServerId, Contact>,
    /// Counts up to the peer timeout, and then becomes `None`.
    listening_ticks: Option<u32>,
}

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub(super) struct Contact {
    pub incarnation: Incarnation,
    pub beat: Beat,
    silent_ticks: u32,
}

impl Contacts {
    pub fn new() -> Self {
        Self { heard: BTreeMap::new(), listening_ticks: Some(0) }
    }

    /// Whether the peer has been heard, or has had time to be if it is up.
    pub fn has_had_a_say(&self, id: ServerId) -> bool {
        self.listening_ticks.is_none() || self.heard.contains_key(&id)
    }

    pub fn on_beat(&mut self, from: Peer, beat: Beat) {
        self.heard
            .insert(from.id, Contact { incarnation: from.incarnation, beat, silent_ticks: 0 });
    }

    pub fn on_tick(&mut self, timeout_ticks: u32) {
        self.listening_ticks =
            self.listening_ticks.map(|it| it + 1).filter(|it| *it <= timeout_ticks);
        self.heard.retain(|_, contact| {
            contact.silent_ticks += 1;
            contact.silent_ticks <= timeout_ticks
        });
    }

    pub fn forget(&mut self, id: ServerId) {
        self.heard.remove(&id);
    }

    pub fn get(&self, id: ServerId) -> Option<&Contact> {
        self.heard.get(&id)
    }

    /// Whether the server is heard, here or by a peer that is.
    pub fn has_news_of(&self, id: ServerId) -> bool {
        self.iter().any(|(peer, contact)| peer == id || contact.beat.hears.contains(&id))
    }

    pub fn iter(&self) -> impl Iterator<Item = (ServerId, &Contact)> {
        self.heard.iter().map(|(id, contact)| (*id, contact))
    }

    pub fn ids(&self) -> BTreeSet<ServerId> {
        self.heard.keys().copied().collect()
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
