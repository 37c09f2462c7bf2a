//! The sessions and their ephemeral nodes, for an operator.

use super::slab::Slab;
use super::{Tree, Znode, path};
use crate::wire::SessionId;

/// A frozen view, which can be searched at leisure while the tree moves on.
pub struct Census {
    nodes: Slab,
    ephemeral_count: usize,
    timeouts_ms: Vec<(SessionId, u32)>,
}

/// The ephemeral nodes of a [`Census`], in the order of their sessions.
pub struct Ephemerals<'a> {
    nodes: &'a Slab,
    owned: Vec<(SessionId, &'a Znode)>,
}

impl Tree {
    /// It costs what a [`snapshot`](Self::snapshot) does.
    pub fn census(&self) -> Census {
        let timeouts_ms = self.sessions().map(|(id, session)| (id, session.timeout_ms)).collect();
        Census { nodes: self.nodes.clone(), ephemeral_count: self.ephemeral_count, timeouts_ms }
    }
}

impl Census {
    /// Each session with its timeout, in order.
    pub fn timeouts_ms(&self) -> Vec<(SessionId, u32)> {
        let mut sorted = self.timeouts_ms.clone();
        sorted.sort_unstable();
        sorted
    }

    /// Searches the tree.
    pub fn ephemerals(&self) -> Ephemerals<'_> {
        let all = self.nodes.preorder().filter_map(|node| Some((node.owner.session()?, node)));
        let mut owned = Vec::from_iter(all.take(self.ephemeral_count));
        owned.sort_by_key(|(session, _)| *session);
        Ephemerals { nodes: &self.nodes, owned }
    }
}

impl Ephemerals<'_> {
    /// How many sessions own any.
    pub fn owners(&self) -> usize {
        self.owned.chunk_by(|one, next| one.0 == next.0).count()
    }

    /// Built one by one, since together they can be far larger than the tree.
    pub fn paths(&self) -> impl Iterator<Item = (SessionId, Vec<u8>)> {
        self.owned.iter().map(|&(session, node)| {
            let parent = self.nodes.path(node.parent);
            let separator: &[u8] = if parent == path::ROOT { b"" } else { b"/" };
            (session, [&parent, separator, node.name()].concat())
        })
    }
}
