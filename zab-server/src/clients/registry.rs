//! This server's connections.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;

use ahash::AHashMap;
use parking_lot::Mutex;

use super::conversation::{ConnectionId, Conversation};
use super::stats::Traffic;
use crate::wire::SessionId;

pub type Handle = Arc<Mutex<Conversation>>;

#[derive(Default)]
pub struct Registry {
    last_id: u64,
    by_id: BTreeMap<ConnectionId, Handle>,
    /// Only connections that hold their session's latest attachment.
    pub by_session: AHashMap<SessionId, Handle>,
    per_address: AHashMap<IpAddr, usize>,
    /// Sessions that were heard from and are in no report yet.
    pub unreported: BTreeSet<SessionId>,
    /// That of connections which have gone.
    pub past_traffic: Traffic,
}

impl Registry {
    pub fn connections(&self) -> usize {
        self.by_id.len()
    }

    pub fn connections_from(&self, address: IpAddr) -> usize {
        self.per_address.get(&address).copied().unwrap_or(0)
    }

    pub fn add(&mut self, new: impl FnOnce(ConnectionId) -> Conversation) -> Handle {
        self.last_id += 1;
        let conversation = new(ConnectionId(self.last_id));
        *self.per_address.entry(conversation.client.ip()).or_default() += 1;
        self.by_id.entry(conversation.id).or_insert(Arc::new(Mutex::new(conversation))).clone()
    }

    pub fn remove(&mut self, conversation: &Conversation) {
        self.by_id.remove(&conversation.id);
        let address = conversation.client.ip();
        match self.per_address.get_mut(&address) {
            Some(count @ 2..) => *count -= 1,
            _ => drop(self.per_address.remove(&address)),
        }
        if let Some(session) = conversation.session {
            self.by_session.remove(&session);
            self.unreported.extend(conversation.heard.then_some(session));
        }
        self.past_traffic.add(&conversation.traffic);
    }

    pub fn get(&self, id: ConnectionId) -> Option<&Handle> {
        self.by_id.get(&id)
    }

    /// Visits the connections, oldest first.
    pub fn for_each(&self, mut visit: impl FnMut(&mut Conversation)) {
        self.by_id.values().for_each(|handle| visit(&mut handle.lock()));
    }
}
