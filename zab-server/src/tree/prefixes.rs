//! Finding which of a path's ancestors are in a set.

use std::collections::hash_map::Entry;

use ahash::{AHashMap, RandomState};

/// A filter over a set of paths that is kept elsewhere.
///
/// Looking up each ancestor would take time quadratic in a path's depth. Here the hash of a path
/// builds on that of its parent, so one pass yields them all.
#[derive(Debug, Default)]
pub struct Prefixes {
    hasher: RandomState,
    /// How many of the paths have each hash.
    counts: AHashMap<u64, u32>,
}

impl Prefixes {
    /// The set has gained `path`.
    pub fn insert(&mut self, path: &[u8]) {
        let hash = self.hash(path);
        *self.counts.entry(hash).or_default() += 1;
    }

    /// The set has lost `path`.
    pub fn remove(&mut self, path: &[u8]) {
        let hash = self.hash(path);
        if let Entry::Occupied(mut count) = self.counts.entry(hash) {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
    }

    /// Those of `path` and its ancestors that may be in the set, outermost first.
    pub fn of<'p>(&self, path: &'p [u8]) -> impl Iterator<Item = &'p [u8]> {
        self.lineage(path).filter(|(hash, _)| self.counts.contains_key(hash)).map(|(_, path)| path)
    }

    fn hash(&self, path: &[u8]) -> u64 {
        self.lineage(path).last().map_or(0, |(hash, _)| hash)
    }

    fn lineage<'p>(&self, path: &'p [u8]) -> impl Iterator<Item = (u64, &'p [u8])> {
        let is_end = |&end: &usize| end == 1 || matches!(path.get(end), None | Some(b'/'));
        (1..=path.len()).filter(is_end).scan((0, 0), |(hash, start), end| {
            (*hash, *start) = (self.hasher.hash_one((*hash, &path[*start..end])), end);
            Some((*hash, &path[..end]))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_names_match() {
        let mut prefixes = Prefixes::default();
        for path in ["", "/", "/a", "/a/", "/a/b", "/a/bc", "/a/bc/d", "/a/bc/d/e", "/bc"] {
            prefixes.insert(path.as_bytes());
        }
        prefixes.remove(b"/a");
        assert_eq!(prefixes.of(b"/a/bc/d").collect::<Vec<_>>(), [&b"/"[..], b"/a/bc", b"/a/bc/d"]);
        assert_eq!(prefixes.of(b"/").collect::<Vec<_>>(), [b"/"]);
    }
}
