//! Finds a node by its parent and name.

use ahash::RandomState;
use hashbrown::HashTable;

use super::slab::{Slab, Slot};

/// Each table grows by itself, so growth never moves more than a small share of the nodes.
const TABLES: usize = 512;

#[derive(Debug)]
pub struct ChildIndex {
    /// Keyed, because clients choose the names.
    hasher: RandomState,
    tables: Box<[HashTable<Slot>; TABLES]>,
}

impl ChildIndex {
    pub fn with_capacity(nodes: usize) -> Self {
        let tables = Box::new(std::array::from_fn(|_| HashTable::with_capacity(nodes / TABLES)));
        Self { hasher: RandomState::new(), tables }
    }

    /// What a node's `hash` field must hold.
    #[inline]
    pub fn hash(&self, parent: Slot, name: &[u8]) -> u32 {
        self.hasher.hash_one((parent, name)) as u32
    }

    #[inline]
    pub fn find(&self, nodes: &Slab, parent: Slot, name: &[u8]) -> Option<Slot> {
        let hash = self.hash(parent, name);
        let is_match = |&slot: &Slot| nodes[slot].parent == parent && nodes[slot].name() == name;
        self.tables[table(hash)].find(widen(hash), is_match).copied()
    }

    pub fn insert(&mut self, nodes: &Slab, slot: Slot) {
        let hash = nodes[slot].hash;
        self.tables[table(hash)].insert_unique(widen(hash), slot, |&slot| widen(nodes[slot].hash));
    }

    pub fn remove(&mut self, hash: u32, slot: Slot) {
        let entry = self.tables[table(hash)].find_entry(widen(hash), |&found| found == slot);
        entry.expect("every node is indexed").remove();
    }
}

fn table(hash: u32) -> usize {
    hash as usize % TABLES
}

/// A table reads the lowest and the highest bits, so both get those that did not choose it.
fn widen(hash: u32) -> u64 {
    (u64::from(hash) << 32) | (u64::from(hash) / TABLES as u64)
}
