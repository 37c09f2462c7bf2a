//! Lists of children as clients receive them. A long one is encoded once for all who ask.

use ahash::AHashMap;
use bytes::{BufMut, Bytes};
use zab_core::Zxid;

use super::{Tree, Znode};
use crate::wire::put_buffer;

/// Beyond this, all lists but the newest are dropped.
const MAX_KEPT_BYTES: usize = 32 << 20;
/// The least that a child is taken to add to a list.
const CHILD_BYTES: usize = 64;

/// The lists that were asked for lately, by path.
#[derive(Debug, Default)]
pub(super) struct ChildLists {
    /// Each holds for as long as its node has that `pzxid`.
    by_path: AHashMap<Box<[u8]>, (Zxid, Bytes)>,
    /// Of all that were kept since the last clearing.
    bytes: usize,
}

impl ChildLists {
    fn keep(&mut self, path: &[u8], pzxid: Zxid, list: Bytes) {
        let bytes = path.len() + list.len();
        if self.bytes + bytes > MAX_KEPT_BYTES {
            *self = Self::default();
        }
        self.bytes += bytes;
        self.by_path.insert(path.into(), (pzxid, list));
    }
}

impl Tree {
    /// Appends the names of a node's children, as a vector.
    pub fn encode_children(&self, parent: &Znode, out: &mut Vec<u8>) {
        let children = self.children(parent);
        out.put_i32(children.len() as i32);
        children.for_each(|child| put_buffer(out, child.name()));
    }

    /// About how large that vector is, judging by the first name.
    pub fn children_bytes(&self, parent: &Znode) -> usize {
        let mut children = self.children(parent);
        children.len() * children.next().map_or(0, |first| first.name().len().max(CHILD_BYTES))
    }

    /// That vector for the node at `path`, without a copy if it was asked for lately.
    pub fn share_children(&self, path: &[u8], parent: &Znode) -> Bytes {
        // Held throughout, so that of a crowd only the first does the work.
        let mut lists = self.child_lists.lock();
        if let Some((_, list)) = lists.by_path.get(path).filter(|(at, _)| *at == parent.pzxid) {
            return list.clone();
        }
        let mut list = Vec::new();
        self.encode_children(parent, &mut list);
        let list = Bytes::from(list.into_boxed_slice());
        lists.keep(path, parent.pzxid, list.clone());
        list
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_more_lists_are_kept_than_fit() {
        let (mut lists, list) = (ChildLists::default(), Bytes::from(vec![0; (1 << 20) - 1]));
        let kept = (0..100).map(|path| {
            lists.keep(&[path], Zxid::ZERO, list.clone());
            lists.by_path.len()
        });
        assert_eq!(kept.max(), Some(32));
    }
}
