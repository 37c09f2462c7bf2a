//! One-shot watches. They belong to connections, and are not replicated.

use std::collections::BTreeSet;
use std::sync::Arc;

use ahash::{AHashMap, AHashSet};
use parking_lot::{Mutex, MutexGuard};

use super::conversation::ConnectionId;
use super::fault::Fault;
use crate::wire::EventKind;

/// The most that one connection's watches of one kind may take: some two million.
const MAX_MIB: usize = 512;
/// About what a watch takes besides its path.
const OVERHEAD_BYTES: usize = 224;

#[derive(Debug, Default)]
pub struct Watches {
    pub data: WatchTable,
    pub children: WatchTable,
}

impl Watches {
    pub fn count(&self) -> usize {
        self.data.count + self.children.count
    }

    /// Spends the watches that an event matches, and names each of their connections once.
    #[inline]
    pub fn fire(&mut self, kind: EventKind, path: &[u8]) -> BTreeSet<ConnectionId> {
        match kind {
            EventKind::Created | EventKind::DataChanged => self.data.take(path),
            EventKind::ChildrenChanged => self.children.take(path),
            EventKind::Deleted => {
                let mut watchers = self.data.take(path);
                watchers.append(&mut self.children.take(path));
                watchers
            }
        }
    }

    pub fn forget(&mut self, connection: ConnectionId) {
        self.data.forget(connection);
        self.children.forget(connection);
    }
}

/// The watches of one kind.
#[derive(Debug, Default)]
pub struct WatchTable {
    by_path: AHashMap<Arc<[u8]>, BTreeSet<ConnectionId>>,
    by_connection: AHashMap<ConnectionId, Watched>,
    count: usize,
}

#[derive(Debug, Default)]
struct Watched {
    paths: AHashSet<Arc<[u8]>>,
    bytes: usize,
}

impl WatchTable {
    pub fn add(&mut self, connection: ConnectionId, path: &[u8]) -> Result<(), Fault> {
        let watched = self.by_connection.entry(connection).or_default();
        if watched.paths.contains(path) {
            return Ok(());
        }
        if watched.bytes > MAX_MIB << 20 {
            return Err(Fault::TooManyWatches(MAX_MIB));
        }
        let known = self.by_path.get_key_value(path);
        let path = known.map_or_else(|| Arc::from(path), |(known, _)| known.clone());
        watched.bytes += path.len() + OVERHEAD_BYTES;
        watched.paths.insert(path.clone());
        self.by_path.entry(path).or_default().insert(connection);
        self.count += 1;
        Ok(())
    }

    #[inline]
    fn take(&mut self, path: &[u8]) -> BTreeSet<ConnectionId> {
        // Spares the hash, when nobody watches anything.
        if self.count == 0 {
            return BTreeSet::new();
        }
        let watchers = self.by_path.remove(path).unwrap_or_default();
        for connection in &watchers {
            let watched = self.by_connection.get_mut(connection).expect("both maps hold a watch");
            watched.paths.remove(path);
            watched.bytes -= path.len() + OVERHEAD_BYTES;
        }
        self.count -= watchers.len();
        watchers
    }

    fn forget(&mut self, connection: ConnectionId) {
        for path in self.by_connection.remove(&connection).unwrap_or_default().paths {
            let watchers = self.by_path.get_mut(&path).expect("both maps hold a watch");
            watchers.remove(&connection);
            if watchers.is_empty() {
                self.by_path.remove(&path);
            }
            self.count -= 1;
        }
    }
}

/// Locks the watches at their first use in a batch, and keeps them for the rest of it.
pub struct LazyWatches<'a> {
    watches: &'a Mutex<Watches>,
    guard: Option<MutexGuard<'a, Watches>>,
}

impl<'a> LazyWatches<'a> {
    pub fn new(watches: &'a Mutex<Watches>) -> Self {
        Self { watches, guard: None }
    }

    #[inline]
    pub fn get(&mut self) -> &mut Watches {
        self.guard.get_or_insert_with(|| self.watches.lock())
    }
}
