//! Watches. They belong to connections, and are not replicated.

use std::collections::BTreeSet;
use std::sync::Arc;

use ahash::{AHashMap, RandomState};
use indexmap::IndexSet;
use indexmap::set::Slice;
use parking_lot::{Mutex, MutexGuard};

use super::conversation::ConnectionId;
use super::fault::Fault;
use crate::tree::Prefixes;
use crate::wire::{EventKind, WatchKind};

/// What all of a server's watches may take: some three million.
const BUDGET_MIB: usize = 768;
const FORGOTTEN_AT_ONCE: usize = 1_024;
/// About what a watch takes besides its path.
const OVERHEAD_BYTES: usize = 224;

#[derive(Debug)]
pub struct Watches {
    /// By kind.
    tables: [WatchTable; WatchKind::ALL.len()],
    budget_mib: usize,
}

impl Default for Watches {
    fn default() -> Self {
        let tables = WatchKind::ALL.map(|kind| WatchTable {
            prefixes: (kind == WatchKind::Recursive).then(Prefixes::default),
            ..WatchTable::default()
        });
        Self { tables, budget_mib: BUDGET_MIB }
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

    pub fn contains(&self, kind: WatchKind, connection: ConnectionId, path: &[u8]) -> bool {
        let watched = self.tables[kind as usize].by_connection.get(&connection);
        watched.is_some_and(|watched| watched.paths.contains(path))
    }

    pub fn paths_of(&self, kind: WatchKind, connection: ConnectionId) -> &Slice<Arc<[u8]>> {
        let watched = self.tables[kind as usize].by_connection.get(&connection);
        watched.map_or(Slice::new(), |watched| watched.paths.as_slice())
    }

    pub fn path_count(&self, kind: WatchKind) -> usize {
        self.tables[kind as usize].by_path.len()
    }

    /// Removes a watch, if it is set.
    pub fn remove(&mut self, kind: WatchKind, connection: ConnectionId, path: &[u8]) {
        self.table(kind).release(connection, path);
        self.table(kind).remove(connection, path);
    }

    /// The connection to close, and why, if the watches of open connections are over the budget.
    pub fn excess(&self) -> Option<(ConnectionId, Fault)> {
        let (tables, budget) = (&self.tables, self.budget_mib << 20);
        let holdings = || tables.iter().flat_map(|table| table.by_connection.iter());
        if self.bytes() <= budget || holdings().map(|(_, held)| held.bytes).sum::<usize>() <= budget
        {
            return None;
        }
        let size = |id| (tables.iter().map(|table| table.bytes_of(id)).sum::<usize>(), id);
        let (_, largest) = holdings().map(|(&id, _)| size(id)).max()?;
        Some((largest, Fault::MostWatches(self.budget_mib)))
    }

    pub fn count(&self) -> usize {
        self.tables.iter().map(|table| table.count).sum()
    }

    /// Names once each connection whose watches match an event, and spends the one-shot ones.
    #[inline]
    pub fn fire(&mut self, kind: EventKind, path: &[u8]) -> BTreeSet<ConnectionId> {
        let mut watchers = BTreeSet::new();
        let [data, children, persistent, recursive] = &mut self.tables;
        if kind != EventKind::ChildrenChanged {
            data.spend(path, &mut watchers);
            recursive.gather(path, &mut watchers);
        }
        if matches!(kind, EventKind::ChildrenChanged | EventKind::Deleted) {
            children.spend(path, &mut watchers);
        }
        persistent.gather(path, &mut watchers);
        watchers
    }

    fn bytes(&self) -> usize {
        self.tables.iter().map(|table| table.bytes).sum()
    }

    fn table(&mut self, kind: WatchKind) -> &mut WatchTable {
        &mut self.tables[kind as usize]
    }
}

/// Drops a closed connection's watches, a few at a time so that the apply step never waits long.
pub fn forget(watches: &Mutex<Watches>, connection: ConnectionId) {
    for kind in WatchKind::ALL {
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
    /// The keys of `by_path`, if its watches cover descendants too.
    prefixes: Option<Prefixes>,
    /// Lacks a connection that is being forgotten.
    by_connection: AHashMap<ConnectionId, Watched>,
    count: usize,
    bytes: usize,
}

#[derive(Debug, Default)]
struct Watched {
    /// Indexed, so that an operator can be shown them a few at a time.
    paths: IndexSet<Arc<[u8]>, RandomState>,
    bytes: usize,
}

impl WatchTable {
    fn add(&mut self, connection: ConnectionId, path: &[u8]) {
        let watched = self.by_connection.entry(connection).or_default();
        if watched.paths.contains(path) {
            return;
        }
        let known = self.by_path.get_key_value(path);
        if let (None, Some(prefixes)) = (known, &mut self.prefixes) {
            prefixes.insert(path);
        }
        let path = known.map_or_else(|| Arc::from(path), |(known, _)| known.clone());
        watched.bytes += charge(&path);
        self.bytes += charge(&path);
        self.count += 1;
        watched.paths.insert(path.clone());
        self.by_path.entry(path).or_default().insert(connection);
    }

    #[inline]
    fn spend(&mut self, path: &[u8], watchers: &mut BTreeSet<ConnectionId>) {
        // Spares the hash, when nobody watches anything.
        if self.count == 0 {
            return;
        }
        let Some(mut spent) = self.by_path.remove(path) else { return };
        spent.iter().for_each(|&connection| self.release(connection, path));
        self.count -= spent.len();
        self.bytes -= spent.len() * charge(path);
        watchers.append(&mut spent);
    }

    #[inline]
    fn gather(&self, path: &[u8], watchers: &mut BTreeSet<ConnectionId>) {
        let mut gather_at =
            |path: &[u8]| watchers.extend(self.by_path.get(path).into_iter().flatten());
        match &self.prefixes {
            _ if self.count == 0 => {}
            Some(prefixes) => prefixes.of(path).for_each(gather_at),
            None => gather_at(path),
        }
    }

    /// Takes a watch off its connection's account.
    fn release(&mut self, connection: ConnectionId, path: &[u8]) {
        if let Some(watched) = self.by_connection.get_mut(&connection)
            && watched.paths.swap_remove(path)
        {
            watched.bytes -= charge(path);
        }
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
            self.prefixes.iter_mut().for_each(|prefixes| prefixes.remove(path));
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
