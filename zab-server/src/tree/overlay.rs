//! The leader's view of changes that are prepared and not yet applied.
//!
//! Entries go into the newer of two generations. The older is dropped whole once all of it has
//! been applied, so nothing is cleaned up entry by entry. An entry that lingers is still right,
//! because any later change to its node makes a newer one.

use std::ops::Range;

use ahash::{AHashMap, AHashSet, RandomState};
use hashbrown::HashTable;
use zab_core::Zxid;

use super::ledger::Ledger;
use super::usage::Usage;
use super::znode::Counters;
use super::{Acl, Owner, Session, Tree, Znode, path};
use crate::wire::SessionId;

/// All that a check needs to know of a node.
#[derive(Clone, Debug, Default)]
pub struct Outline {
    pub counters: Counters,
    pub owner: Owner,
    pub acl: Acl,
    pub mtime: i64,
    pub data_length: usize,
}

impl Outline {
    #[inline]
    pub fn of(node: &Znode) -> Self {
        let &Znode { counters, owner, mtime, .. } = node;
        Self { counters, owner, acl: node.acl.clone(), mtime, data_length: node.data_length() }
    }
}

#[derive(Debug, Default)]
pub struct Overlay {
    pub ledger: Ledger,
    hasher: RandomState,
    newer: Generation,
    older: Generation,
    /// How many entries `newer` had when the current change began.
    entries_before: usize,
    /// What the current change has overwritten in them.
    overwritten: Vec<(usize, Option<Outline>)>,
}

#[derive(Debug, Default)]
struct Generation {
    last_zxid: Zxid,
    /// Positions in `entries`.
    table: HashTable<usize>,
    entries: Vec<Entry>,
    /// The entries' paths, back to back.
    paths: Vec<u8>,
    /// `None` for one that has ended.
    sessions: AHashMap<SessionId, Option<Session>>,
    /// Where each session has tried to create or delete ephemeral nodes.
    ephemerals: AHashMap<SessionId, Vec<Vec<u8>>>,
}

#[derive(Debug)]
struct Entry {
    hash: u64,
    path: Range<usize>,
    /// `None` for a node that is deleted.
    node: Option<Outline>,
}

impl Overlay {
    /// Starts on the change `zxid`, over a tree that has reached `applied`.
    pub fn begin(&mut self, zxid: Zxid, applied: Zxid) {
        if self.older.last_zxid <= applied {
            self.older.clear();
            std::mem::swap(&mut self.older, &mut self.newer);
        }
        self.newer.last_zxid = zxid;
        self.entries_before = self.newer.entries.len();
        self.overwritten.clear();
        self.ledger.begin(zxid, applied);
    }

    /// Undoes what the current change did to nodes.
    pub fn roll_back(&mut self) {
        self.ledger.roll_back();
        let Generation { table, entries, paths, .. } = &mut self.newer;
        for (position, node) in self.overwritten.drain(..).rev() {
            entries[position].node = node;
        }
        for (entry, position) in entries.drain(self.entries_before..).zip(self.entries_before..) {
            let found = table.find_entry(entry.hash, |&found| found == position);
            found.expect("every entry is in the table").remove();
            paths.truncate(entry.path.start);
        }
    }

    /// The node at `path` once everything prepared is applied.
    #[inline]
    pub fn node(&self, tree: &Tree, path: &[u8]) -> Option<Outline> {
        let hash = self.hasher.hash_one(path);
        let pending = [&self.newer, &self.older].into_iter().find_map(|generation| {
            generation.find(hash, path).map(|position| &generation.entries[position].node)
        });
        let node = pending.map_or_else(|| tree.get(path).map(Outline::of), Clone::clone)?;
        node.owner.session().is_none_or(|id| self.session(tree, id).is_some()).then_some(node)
    }

    #[inline]
    pub fn set_node(&mut self, path: &[u8], node: Option<Outline>) {
        let hash = self.hasher.hash_one(path);
        let found = self.newer.find(hash, path);
        let Generation { table, entries, paths, .. } = &mut self.newer;
        if let Some(position) = found {
            self.overwritten.push((position, std::mem::replace(&mut entries[position].node, node)));
            return;
        }
        table.insert_unique(hash, entries.len(), |&position| entries[position].hash);
        entries.push(Entry { hash, path: paths.len()..paths.len() + path.len(), node });
        paths.extend_from_slice(path);
    }

    #[inline]
    pub fn session(&self, tree: &Tree, id: SessionId) -> Option<Session> {
        let pending = self.newer.sessions.get(&id).or_else(|| self.older.sessions.get(&id));
        pending.copied().unwrap_or_else(|| tree.session(id).copied())
    }

    pub fn set_session(&mut self, id: SessionId, session: Option<Session>) {
        self.newer.sessions.insert(id, session);
    }

    /// Ends a session. Its ephemeral nodes get no entries, since [`node`](Self::node) knows them by
    /// their owner, and only their parents need to count fewer children.
    pub fn close_session(&mut self, tree: &Tree, session: SessionId) {
        let mut losses = tree.ephemerals_per_parent(session);
        let generations = [&mut self.newer, &mut self.older].into_iter();
        let in_flight: AHashSet<_> =
            generations.filter_map(|it| it.ephemerals.remove(&session)).flatten().collect();
        let owner = Owner::from(session);
        for path in in_flight {
            let was_owned = tree.get(&path).is_some_and(|node| node.owner == owner);
            let is_owned = self.node(tree, &path).is_some_and(|node| node.owner == owner);
            let (parent_path, _) = path::split(&path).expect("a node's path is absolute");
            *losses.entry(parent_path.to_vec()).or_default() +=
                i64::from(is_owned) - i64::from(was_owned);
        }
        for (parent_path, lost) in losses.into_iter().filter(|&(_, lost)| lost > 0) {
            let mut parent = self.node(tree, &parent_path).expect("a node has a parent");
            parent.counters.children -= lost as u32;
            self.set_node(&parent_path, Some(parent));
        }
        self.set_session(session, None);
    }

    /// Adds `node` under its parent, whose count of creations the caller has raised.
    #[inline]
    pub fn create_node(
        &mut self,
        path: &[u8],
        node: Outline,
        parent_path: &[u8],
        mut parent: Outline,
    ) {
        self.note_owner(path, node.owner);
        parent.counters.children += 1;
        self.set_node(parent_path, Some(parent));
        self.set_node(path, Some(node));
    }

    #[inline]
    pub fn delete_node(&mut self, tree: &Tree, path: &[u8], node: &Outline, mut parent: Outline) {
        let (parent_path, _) = path::split(path).expect("a node's path is absolute");
        self.ledger.record(tree, path, -Usage::node(node.data_length));
        self.note_owner(path, node.owner);
        parent.counters.children -= 1;
        self.set_node(parent_path, Some(parent));
        self.set_node(path, None);
    }

    #[inline]
    fn note_owner(&mut self, path: &[u8], owner: Owner) {
        if let Some(session) = owner.session() {
            self.newer.ephemerals.entry(session).or_default().push(path.to_vec());
        }
    }
}

impl Generation {
    /// Room beyond this is given back once it goes unused.
    const KEPT_ENTRIES: usize = 8 << 10;
    const KEPT_PATH_BYTES: usize = 1 << 20;

    #[inline]
    fn find(&self, hash: u64, path: &[u8]) -> Option<usize> {
        let is_match = |&position: &usize| self.paths[self.entries[position].path.clone()] == *path;
        self.table.find(hash, is_match).copied()
    }

    fn clear(&mut self) {
        if self.entries.capacity() > Self::KEPT_ENTRIES.max(8 * self.entries.len())
            || self.paths.capacity() > Self::KEPT_PATH_BYTES.max(8 * self.paths.len())
        {
            *self = Self::default();
        }
        self.table.clear();
        self.entries.clear();
        self.paths.clear();
        self.sessions.clear();
        self.ephemerals.clear();
    }
}
