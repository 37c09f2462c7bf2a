//! The size of every subtree, kept current so that no request has to walk one.

use std::collections::hash_map::Entry;
use std::hash::Hash;
use std::ops::{Add, Neg};

use ahash::AHashMap;

use super::slab::{Slab, Slot};
use super::{Tree, Znode};

/// Each table grows by itself, so growth never moves more than a small share of the entries.
const TABLES: usize = 64;

/// A number of nodes and the size of their data, or a change in them.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct Usage {
    pub nodes: i64,
    pub bytes: i64,
}

impl Usage {
    /// That of one node with so much data.
    pub fn node(data_length: usize) -> Self {
        Self { nodes: 1, bytes: data_length as i64 }
    }

    /// The change that comes of replacing a node's data.
    pub fn resize(old_length: usize, new_length: usize) -> Self {
        Self::node(new_length) + -Self::node(old_length)
    }

    /// Adds itself to the sum under `key`, in a table that holds no zeroes.
    #[inline]
    pub fn add_to<K: Eq + Hash>(self, sums: &mut AHashMap<K, Self>, key: K) {
        match sums.entry(key) {
            Entry::Occupied(sum) if *sum.get() == -self => drop(sum.remove()),
            Entry::Occupied(mut sum) => *sum.get_mut() = *sum.get() + self,
            Entry::Vacant(sum) => drop(sum.insert(self)),
        }
    }
}

impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { nodes: self.nodes + other.nodes, bytes: self.bytes + other.bytes }
    }
}

impl Neg for Usage {
    type Output = Self;

    fn neg(self) -> Self {
        Self { nodes: -self.nodes, bytes: -self.bytes }
    }
}

/// What lies below each node but the root. Leaves, which most nodes are, take no room here.
#[derive(Debug)]
pub struct Subtrees(Box<[AHashMap<Slot, Usage>; TABLES]>);

impl Subtrees {
    pub fn new() -> Self {
        Self(Box::new(std::array::from_fn(|_| AHashMap::new())))
    }

    /// Counts a change to a child of `parent`.
    #[inline]
    pub fn add(&mut self, nodes: &Slab, mut parent: Slot, change: Usage) {
        while parent != Slot::ROOT && change != Usage::default() {
            change.add_to(&mut self.0[parent.number() % TABLES], parent);
            parent = nodes[parent].parent;
        }
    }

    fn below(&self, slot: Slot) -> Usage {
        self.0[slot.number() % TABLES].get(&slot).copied().unwrap_or_default()
    }
}

impl Tree {
    /// How many descendants the node at `path` has.
    pub fn descendant_count(&self, path: &[u8]) -> usize {
        match self.find(path) {
            Some(Slot::ROOT) => self.node_count() - 1,
            slot => slot.map_or(0, |slot| self.subtrees.below(slot).nodes as usize),
        }
    }

    /// That of a node other than the root, with its descendants.
    pub(super) fn usage(&self, path: &[u8]) -> Usage {
        let of = |slot| self.nodes[slot].usage() + self.subtrees.below(slot);
        self.find(path).map(of).unwrap_or_default()
    }
}

impl Znode {
    #[inline]
    pub(super) fn usage(&self) -> Usage {
        Usage::node(self.data_length())
    }
}
