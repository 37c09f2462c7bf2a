//! A disk in memory that keeps no promise beyond those of [`Disk`].

mod inode;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use fastrand::Rng;
use parking_lot::{Mutex, MutexGuard};

use super::{Access, BLOCK_BYTES, Caching, Disk, File};
use inode::Inode;

/// A [`Disk`] in memory that loses power, fails, fills up and rots. Clones are the same disk.
///
/// The same seed and the same calls give the same outcome. Every directory exists.
#[derive(Clone)]
pub struct SimulatedDisk(Arc<Mutex<State>>);

type SharedInode = Arc<Mutex<Inode>>;

struct State {
    rng: Rng,
    names: BTreeMap<PathBuf, SharedInode>,
    durable_names: BTreeMap<PathBuf, SharedInode>,
    unsynced: Vec<NameChange>,
    locks: BTreeMap<PathBuf, Weak<()>>,
    operations_until_failure: Option<u64>,
    capacity: u64,
}

/// Creating a file takes no name away, and removing one gives none.
struct NameChange {
    inode: SharedInode,
    from: Option<PathBuf>,
    to: Option<PathBuf>,
}

impl SimulatedDisk {
    /// An empty disk of unlimited size.
    pub fn new(seed: u64) -> Self {
        Self(Arc::new(Mutex::new(State {
            rng: Rng::with_seed(seed),
            names: BTreeMap::new(),
            durable_names: BTreeMap::new(),
            unsynced: Vec::new(),
            locks: BTreeMap::new(),
            operations_until_failure: None,
            capacity: u64::MAX,
        })))
    }

    /// Keeps any subset of the unsynced sectors and directory changes, and releases the locks.
    ///
    /// To cut the power within a call, stop that with [`fail_after`](Self::fail_after).
    pub fn lose_power(&self) {
        let state = &mut *self.0.lock();
        for change in std::mem::take(&mut state.unsynced) {
            if state.rng.bool() {
                change.apply(&mut state.durable_names);
            }
        }
        state.names = state.durable_names.clone();
        state.names.values().for_each(|inode| inode.lock().lose_power(&mut state.rng));
        state.locks.clear();
    }

    /// Releases the locks. Unsynced writes stay cached, and so may what a failed sync lost.
    pub fn kill_process(&self) {
        let state = &mut *self.0.lock();
        state.names.values().filter(|_| state.rng.bool()).for_each(|inode| inode.lock().evict());
        state.locks.clear();
    }

    /// Lets so many operations that change the disk succeed, and fails the one after them.
    ///
    /// A failed write may have written a part. A failed sync may have too, and as on Linux the rest
    /// stays readable for a while but is never written. `None` calls the failure off.
    pub fn fail_after(&self, operations: Option<u64>) {
        self.0.lock().operations_until_failure = operations;
    }

    /// Whether the failure asked of [`fail_after`](Self::fail_after) is still to come.
    pub fn is_failure_pending(&self) -> bool {
        self.0.lock().operations_until_failure.is_some()
    }

    /// Fails the writes that would take [`used_bytes`](Self::used_bytes) above `bytes`.
    pub fn set_capacity(&self, bytes: u64) {
        self.0.lock().capacity = bytes;
    }

    /// The space that all files take, holes aside.
    pub fn used_bytes(&self) -> u64 {
        self.0.lock().used_bytes()
    }

    /// Flips one bit of a byte, on the medium and in the page cache.
    pub fn rot(&self, path: &Path, offset: u64) -> io::Result<()> {
        let mut state = self.0.lock();
        state.inode(path)?.lock().flip_bit(offset, state.rng.u8(..8));
        Ok(())
    }

    /// Starts an operation that changes the disk, unless this is the one to fail.
    fn operate(&self) -> io::Result<MutexGuard<'_, State>> {
        let mut state = self.0.lock();
        let remaining = state.operations_until_failure;
        state.operations_until_failure = remaining.and_then(|count| count.checked_sub(1));
        if remaining == Some(0) { Err(io::Error::other("simulated I/O error")) } else { Ok(state) }
    }
}

impl State {
    fn inode(&self, path: &Path) -> io::Result<SharedInode> {
        self.names.get(path).cloned().ok_or(io::ErrorKind::NotFound.into())
    }

    fn used_bytes(&self) -> u64 {
        self.names.values().map(|inode| inode.lock().used_bytes()).sum()
    }

    fn change_name(&mut self, inode: SharedInode, from: Option<&Path>, to: Option<&Path>) {
        let change = NameChange { inode, from: from.map(Into::into), to: to.map(Into::into) };
        change.apply(&mut self.names);
        self.unsynced.push(change);
    }
}

impl NameChange {
    fn is_in(&self, dir: &Path) -> bool {
        self.from.iter().chain(&self.to).any(|path| path.parent() == Some(dir))
    }

    fn apply(&self, names: &mut BTreeMap<PathBuf, SharedInode>) {
        if self.from.is_some() {
            // By inode, since the change that gave it that name may have been lost.
            names.retain(|_, inode| !Arc::ptr_eq(inode, &self.inode));
        }
        names.extend(self.to.clone().map(|to| (to, self.inode.clone())));
    }
}

impl Disk for SimulatedDisk {
    fn create_dir(&self, _: &Path) -> io::Result<()> {
        self.operate().map(drop)
    }

    fn lock(&self, path: &Path) -> io::Result<Box<dyn Send + Sync>> {
        let mut state = self.0.lock();
        let holder = state.locks.entry(path.into()).or_default();
        if holder.strong_count() > 0 {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        let guard = Arc::new(());
        *holder = Arc::downgrade(&guard);
        Ok(Box::new(guard))
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        let state = self.0.lock();
        let paths = state.names.keys().filter(|path| path.parent() == Some(dir));
        Ok(paths.filter_map(|path| Some(path.file_name()?.to_string_lossy().into())).collect())
    }

    fn open(&self, path: &Path, access: Access, caching: Caching) -> io::Result<Box<dyn File>> {
        if access == Access::Create {
            let mut state = self.operate()?;
            if state.names.contains_key(path) {
                return Err(io::ErrorKind::AlreadyExists.into());
            }
            state.change_name(SharedInode::default(), None, Some(path));
        }
        let inode = self.0.lock().inode(path)?;
        Ok(Box::new(SimulatedFile { disk: self.clone(), inode, caching }))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut state = self.operate()?;
        state.inode(from).map(|inode| state.change_name(inode, Some(from), Some(to)))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let inode = self.0.lock().inode(path)?;
        self.operate().map(|mut state| state.change_name(inode, Some(path), None))
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        let state = &mut *self.operate()?;
        for change in state.unsynced.extract_if(.., |change| change.is_in(dir)) {
            change.apply(&mut state.durable_names);
        }
        Ok(())
    }
}

struct SimulatedFile {
    disk: SimulatedDisk,
    inode: SharedInode,
    caching: Caching,
}

impl SimulatedFile {
    fn check_alignment(&self, memory: &[u8], offset: u64) -> io::Result<()> {
        let bits = memory.as_ptr().addr() | memory.len() | offset as usize;
        if self.caching == Caching::Bypass && !bits.is_multiple_of(BLOCK_BYTES) {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "unaligned direct I/O"));
        }
        Ok(())
    }
}

impl File for SimulatedFile {
    fn size(&self) -> io::Result<u64> {
        Ok(self.inode.lock().size())
    }

    fn resize(&self, bytes: u64) -> io::Result<()> {
        self.disk.operate().map(|_| self.inode.lock().resize(bytes))
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.check_alignment(buffer, offset)?;
        self.inode.lock().read(buffer, offset)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.check_alignment(bytes, offset)?;
        let outcome = self.disk.operate().map(drop);
        let mut state = self.disk.0.lock();
        let length = if outcome.is_ok() { bytes.len() } else { state.rng.usize(..=bytes.len()) };
        let free_bytes = state.capacity.saturating_sub(state.used_bytes());
        outcome.and(self.inode.lock().write(&bytes[..length], offset, free_bytes))
    }

    fn sync(&self) -> io::Result<()> {
        self.disk.operate().map(|_| self.inode.lock().sync()).inspect_err(|_| {
            let mut state = self.disk.0.lock();
            self.inode.lock().sync_in_part(&mut state.rng);
        })
    }
}
