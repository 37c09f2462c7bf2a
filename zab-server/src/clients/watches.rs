//! One-shot watches. They belong to connections, and are not replicated.

use std::collections::BTreeSet;
use std::sync::Arc;

use ahash::{AHashMap, AHashSet};
use parking_lot::{Mutex, MutexGuard};

use super::conversation::ConnectionId;
use super::fault::Fault;
use crate::wire::EventKind;

/// What all of a server's watches may take: some three million.
const BUDGET_MIB: usize = 768;
const FORGOTTEN_AT_ONCE: usize = 1_024;
/// About what a watch takes besides its path.
const OVERHEAD_BYTES: usize = 224;

#[derive(Clone, Copy, Debug)]
pub enum WatchKind {
    Data,
    Children,
}

#[derive(Debug)]
pub struct Watches {
    data: WatchTable,
    children: WatchTable,
    budget_mib: usize,
}

impl Default for Watches {
    fn default() -> Self {
        let (data, children) = Default::default();
        Self { data, children, budget_mib: BUDGET_MIB }
    }
}

impl Watches {
    /// Allows a third over the budget, so that others can go on until the largest holder is closed.
    pub fn add(
        &mut self,
        kind: WatchKind,
        connection: ConnectionId,
        path: &[u8],
    ) -> Result<(), Fault> {
        let ceiling_mib = self.budget_mib + self.budget_mib / 3;
        if self.bytes() >= ceiling_mib << 20 {
            return Err(Fault::TooManyWatches(ceiling_mib));
        }
        self.table(kind).add(connection, path);
        Ok(())
    }

    /// The connection to close, and why, if the watches of open connections are over the budget.
    pub fn excess(&self) -> Option<(ConnectionId, Fault)> {
        let (tables, budget) = ([&self.data, &self.children], self.budget_mib << 20);
        let holdings = || tables.iter().flat_map(|table| table.by_connection.iter());
        if self.bytes() <= budget || holdings().map(|(_, held)| held.bytes).sum::<usize>() <= budget
        {
            return None;
        }
        let size = |id| (self.data.bytes_of(id) + self.children.bytes_of(id), id);
        let (_, largest) = holdings().map(|(&id, _)| size(id)).max()?;
        Some((largest, Fault::MostWatches(self.budget_mib)))
    }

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

    fn bytes(&self) -> usize {
        self.data.bytes + self.children.bytes
    }

    fn table(&mut self, kind: WatchKind) -> &mut WatchTable {
        match kind {
            WatchKind::Data => &mut self.data,
            WatchKind::Children => &mut self.children,
        }
    }
}

/// Drops a closed connection's watches, a few at a time so that the apply step never waits long.
pub fn forget(watches: &Mutex<Watches>, connection: ConnectionId) {
    for kind in [WatchKind::Data, WatchKind::Children] {
        let watched = watches.lock().table(kind).by_connection.remove(&connection);
        let mut paths = watched.unwrap_or_default().paths.into_iter();
        while paths.len() > 0 {
            let mut watches = watches.lock();
            for path in paths.by_ref().take(FORGOTTEN_AT_ONCE) {
                watches.table(kind).remove(connection, &path);
            }
            MutexGuard::unlock_fair(watches);
        }
    }
}

/// The watches of one kind.
#[derive(Debug, Default)]
struct WatchTable {
    by_path: AHashMap<Arc<[u8]>, BTreeSet<ConnectionId>>,
    /// Lacks a connection that is being forgotten.
    by_connection: AHashMap<ConnectionId, Watched>,
    count: usize,
    bytes: usize,
}

#[derive(Debug, Default)]
struct Watched {
    paths: AHashSet<Arc<[u8]>>,
    bytes: usize,
}

impl WatchTable {
    fn add(&mut self, connection: ConnectionId, path: &[u8]) {
        let watched = self.by_connection.entry(connection).or_default();
        if watched.paths.contains(path) {
            return;
        }
        let known = self.by_path.get_key_value(path);
        let path = known.map_or_else(|| Arc::from(path), |(known, _)| known.clone());
        watched.bytes += charge(&path);
        self.bytes += charge(&path);
        self.count += 1;
        watched.paths.insert(path.clone());
        self.by_path.entry(path).or_default().insert(connection);
    }

    #[inline]
    fn take(&mut self, path: &[u8]) -> BTreeSet<ConnectionId> {
        // Spares the hash, when nobody watches anything.
        if self.count == 0 {
            return BTreeSet::new();
        }
        let watchers = self.by_path.remove(path).unwrap_or_default();
        for connection in &watchers {
            if let Some(watched) = self.by_connection.get_mut(connection) {
                watched.paths.remove(path);
                watched.bytes -= charge(path);
            }
        }
        self.count -= watchers.len();
        self.bytes -= watchers.len() * charge(path);
        watchers
    }

    /// The watch may have fired already.
    fn remove(&mut self, connection: ConnectionId, path: &[u8]) {
        let Some(watchers) = self.by_path.get_mut(path) else { return };
        if watchers.remove(&connection) {
            self.count -= 1;
            self.bytes -= charge(path);
        }
        if watchers.is_empty() {
            self.by_path.remove(path);
        }
    }

    fn bytes_of(&self, connection: ConnectionId) -> usize {
        self.by_connection.get(&connection).map_or(0, |watched| watched.bytes)
    }
}

fn charge(path: &[u8]) -> usize {
    path.len() + OVERHEAD_BYTES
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

#[cfg(test)]
mod tests {
    use super::*;

    /// Watches that take 1 KiB each.
    fn add(watches: &mut Watches, connection: u64, count: usize) -> Result<(), Fault> {
        (0..count).try_for_each(|number| {
            let path = format!("{number:0800}");
            watches.add(WatchKind::Data, ConnectionId(connection), path.as_bytes())
        })
    }

    #[test]
    fn over_the_budget_the_largest_holder_goes_and_frees_all_that_it_held() {
        let watches = Mutex::new(Watches { budget_mib: 3, ..Watches::default() });
        add(&mut watches.lock(), 1, 2_048).unwrap();
        add(&mut watches.lock(), 2, 1_024).unwrap();
        assert_eq!(watches.lock().excess(), None);
        add(&mut watches.lock(), 3, 1).unwrap();
        assert_eq!(watches.lock().excess(), Some((ConnectionId(1), Fault::MostWatches(3))));

        watches.lock().fire(EventKind::Created, &[b'0'; 800]);
        forget(&watches, ConnectionId(1));
        let watches = watches.lock();
        assert_eq!((watches.count(), watches.bytes()), (1_023, 1_023 << 10));
    }

    #[test]
    fn a_third_over_the_budget_no_watch_is_set() {
        let mut watches = Watches { budget_mib: 3, ..Watches::default() };
        assert_eq!(add(&mut watches, 1, 5_000), Err(Fault::TooManyWatches(4)));
        assert_eq!(watches.count(), 4_096);
    }
}
