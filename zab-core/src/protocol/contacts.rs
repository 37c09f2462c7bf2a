//! Which peers this server hears on the side lane, and what they last said.

use std::collections::{BTreeMap, BTreeSet};

use super::Beat;
use crate::{Incarnation, Peer, PeerAddress, ServerId};

#[derive(Clone, Debug, Default, Eq, Hash, PartialEq)]
pub(super) struct Contacts(BTreeMap<ServerId, Contact>);

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub(super) struct Contact {
    pub incarnation: Incarnation,
    pub beat: Beat,
    /// Where it listens, for a server whose own history does not list it yet.
    address: Option<PeerAddress>,
    silent_ticks: u32,
}

impl Contacts {
    pub fn on_beat(&mut self, from: Peer, beat: Beat) {
        let address = self.0.remove(&from.id).and_then(|contact| contact.address);
        let contact = Contact { incarnation: from.incarnation, beat, address, silent_ticks: 0 };
        self.0.insert(from.id, contact);
    }

    pub fn learn_address(&mut self, id: ServerId, address: &PeerAddress) {
        if let Some(contact) = self.0.get_mut(&id) {
            contact.address = Some(address.clone());
        }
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

    pub fn address_of(&self, id: ServerId) -> Option<&PeerAddress> {
        self.get(id)?.address.as_ref()
    }

    /// Whether this very incarnation and `me` hear each other.
    pub fn is_two_way(&self, peer: Peer, me: ServerId) -> bool {
        self.get(peer.id).is_some_and(|contact| {
            contact.incarnation == peer.incarnation && contact.beat.hears.contains(&me)
        })
    }
}
