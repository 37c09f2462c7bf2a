//! Finds a node by its path, in one probe however deep it is.

use ahash::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use super::slab::{Slab, Slot};

/// Each table grows by itself, so growth never moves more than a small share of the nodes.
const TABLES: usize = 512;

/// Holds every node but the root. It stores no paths: a node's ancestors spell its path out.
#[derive(Debug)]
pub struct PathIndex {
    /// Keyed, because clients choose the paths.
    hasher: RandomState,
    tables: Box<[HashTable<Slot>; TABLES]>,
}

impl PathIndex {
    pub fn new() -> Self {
        let tables = Box::new(std::array::from_fn(|_| HashTable::new()));
        Self { hasher: RandomState::new(), tables }
    }

    /// What a node's `hash` field must hold.
    #[inline]
    pub fn hash(&self, path: &[u8]) -> u32 {
        self.hasher.hash_one(path) as u32
    }

    #[inline]
    pub fn find(&self, nodes: &Slab, path: &[u8]) -> Option<Slot> {
        let hash = self.hash(path);
        let is_match = |&slot: &Slot| nodes[slot].hash == hash && nodes.has_path(slot, path);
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

    /// Fills an empty index, one table at a time so that it stays in the cache. Returns false if
    /// two nodes have the same path.
    pub fn fill(&mut self, nodes: &Slab, backlog: Backlog) -> bool {
        for (table, entries) in self.tables.iter_mut().zip(backlog.0) {
            *table = HashTable::with_capacity(entries.len());
            for (hash, slot) in entries {
                let place = |slot: Slot| (nodes[slot].parent, nodes[slot].name());
                let is_twin =
                    |&found: &Slot| nodes[found].hash == hash && place(found) == place(slot);
                match table.entry(widen(hash), is_twin, |&slot| widen(nodes[slot].hash)) {
                    Entry::Occupied(_) => return false,
                    Entry::Vacant(entry) => entry.insert(slot),
                };
            }
        }
        true
    }
}

/// Nodes that await [`PathIndex::fill`], by table.
pub struct Backlog(Vec<Vec<(u32, Slot)>>);

impl Backlog {
    pub fn new() -> Self {
        Self(vec![Vec::new(); TABLES])
    }

    pub fn push(&mut self, hash: u32, slot: Slot) {
        self.0[table(hash)].push((hash, slot));
    }
}

fn table(hash: u32) -> usize {
    hash as usize % TABLES
}

/// A table reads the lowest and the highest bits, so both get those that did not choose it.
fn widen(hash: u32) -> u64 {
    (u64::from(hash) << 32) | (u64::from(hash) / TABLES as u64)
}
