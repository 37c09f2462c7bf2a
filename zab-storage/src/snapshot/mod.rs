//! Snapshot files as plain, blocking calls on a [`Disk`].
//!
//! ```text
//! file  = envelope(zxid:u64) block* end                    (little-endian)
//! block = length:u32 crc32:u32 bytes
//! end   = a block of no bytes
//! ```
//!
//! A block's checksum also covers the snapshot's zxid and the block's offset.

mod reader;
mod writer;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use zab_core::{StorageError, Zxid};

use crate::disk::{Caching, Directory, Disk, Envelope};
pub use reader::SnapshotReader;
pub use writer::StagedSnapshot;

const ENVELOPE: Envelope = Envelope { magic: *b"zab-snap", version: 1 };
const BLOCK_HEADER_BYTES: usize = 8;
const MAX_BLOCK_BYTES: usize = 256 << 10;

const PREFIX: &str = "snapshot.";
const STAGED_PREFIX: &str = "snapshot.staged.";

/// The snapshots in a directory. Its methods mean what those of [`zab_core::Snapshotter`] mean.
#[derive(Clone)]
pub struct SnapshotStore(Arc<Shared>);

struct Shared {
    dir: Directory,
    staged: AtomicU64,
    _lock: Box<dyn Send + Sync>,
}

impl SnapshotStore {
    /// Opens or creates the store in `dir`, and deletes what an earlier run left staged.
    pub fn open(disk: Arc<dyn Disk>, dir: &Path) -> Result<Self, StorageError> {
        let (dir, _lock) = Directory::lock(disk, dir, "snapshots.lock")?;
        for name in dir.list()?.iter().filter(|name| name.starts_with(STAGED_PREFIX)) {
            dir.remove(name)?;
        }
        // An earlier run may have been killed between installing a snapshot and syncing its name.
        dir.sync()?;
        Ok(Self(Arc::new(Shared { dir, staged: AtomicU64::new(0), _lock })))
    }

    /// The installed snapshots, oldest first.
    pub fn list(&self) -> Result<Vec<Zxid>, StorageError> {
        Ok(self.0.dir.list()?.iter().filter_map(|name| zxid_in(name)).collect())
    }

    /// Stages a new snapshot.
    pub fn create(&self, zxid: Zxid) -> Result<StagedSnapshot, StorageError> {
        let number = self.0.staged.fetch_add(1, Ordering::Relaxed);
        StagedSnapshot::create(self.0.clone(), format!("{STAGED_PREFIX}{number}"), zxid)
    }

    /// Streams a snapshot.
    pub fn read(&self, zxid: Zxid) -> Result<SnapshotReader, StorageError> {
        let file = self.0.dir.read(&file_name(zxid), Caching::Use)?;
        Ok(SnapshotReader::new(file.ok_or(StorageError::NotHeld(zxid))?, zxid))
    }

    /// Checks that a snapshot reads to its end.
    pub fn verify(&self, zxid: Zxid) -> Result<(), StorageError> {
        self.read(zxid)?.skip_to_end()
    }

    /// Deletes a snapshot, if it exists.
    pub fn remove(&self, zxid: Zxid) -> Result<(), StorageError> {
        self.0.dir.remove(&file_name(zxid))?;
        self.0.dir.sync()
    }
}

/// Of fixed width, so that names sort as zxids do.
fn file_name(zxid: Zxid) -> String {
    format!("{PREFIX}{:016x}", u64::from(zxid))
}

fn zxid_in(name: &str) -> Option<Zxid> {
    let zxid = u64::from_str_radix(name.strip_prefix(PREFIX)?, 16).ok()?.into();
    (file_name(zxid) == name).then_some(zxid)
}

fn file_header(zxid: Zxid) -> Vec<u8> {
    ENVELOPE.wrap(&u64::from(zxid).to_le_bytes())
}

fn block_checksum(zxid: Zxid, offset: u64, bytes: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&u64::from(zxid).to_le_bytes());
    hasher.update(&offset.to_le_bytes());
    hasher.update(bytes);
    hasher.finalize()
}
