use std::io;
use std::sync::Arc;

use zab_core::{SnapshotWriter, StorageError, Zxid};

use super::{BLOCK_HEADER_BYTES, MAX_BLOCK_BYTES, Shared, block_checksum, file_header, file_name};
use crate::disk::{Access, Caching, NamedFile};

/// A sync of the log may have to wait for whatever else is dirty on its disk, so little ever is.
const SYNC_EVERY_BYTES: u64 = 2 << 20;

/// A snapshot that is being written. Dropping it deletes it.
pub struct StagedSnapshot {
    store: Arc<Shared>,
    name: String,
    zxid: Zxid,
    file: NamedFile,
    /// Room for the header of the next block, and then its bytes so far.
    block: Vec<u8>,
    written: u64,
    synced: u64,
    /// After a failed sync, a later one proves nothing.
    failure: Option<StorageError>,
}

impl StagedSnapshot {
    pub(super) fn create(
        store: Arc<Shared>,
        name: String,
        zxid: Zxid,
    ) -> Result<Self, StorageError> {
        let file = store.dir.open(&name, Access::Create, Caching::Use)?;
        let (header, block) = (file_header(zxid), vec![0; BLOCK_HEADER_BYTES]);
        let written = header.len() as u64;
        let staged = Self { store, name, zxid, file, block, written, synced: 0, failure: None };
        staged.file.write_at(&header, 0)?;
        Ok(staged)
    }

    fn room(&self) -> usize {
        BLOCK_HEADER_BYTES + MAX_BLOCK_BYTES - self.block.len()
    }

    fn end_block(&mut self) -> Result<(), StorageError> {
        self.failure.clone().map_or_else(|| self.write_block(), Err).inspect_err(|error| {
            self.failure = Some(error.clone());
        })
    }

    fn write_block(&mut self) -> Result<(), StorageError> {
        if self.written - self.synced >= SYNC_EVERY_BYTES {
            self.file.sync()?;
            self.synced = self.written;
        }
        let (header, bytes) = self.block.split_at_mut(BLOCK_HEADER_BYTES);
        header[..4].copy_from_slice(&(bytes.len() as u32).to_le_bytes());
        header[4..].copy_from_slice(&block_checksum(self.zxid, self.written, bytes).to_le_bytes());
        self.file.write_at(&self.block, self.written)?;
        self.written += self.block.len() as u64;
        self.block.truncate(BLOCK_HEADER_BYTES);
        Ok(())
    }
}

impl io::Write for StagedSnapshot {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.room() == 0 {
            self.end_block().map_err(io::Error::other)?;
        }
        let taken = bytes.len().min(self.room());
        self.block.extend_from_slice(&bytes[..taken]);
        Ok(taken)
    }

    /// Does nothing, since nobody can read the snapshot until it is installed.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl SnapshotWriter for StagedSnapshot {
    fn install(mut self: Box<Self>) -> Result<(), StorageError> {
        if self.block.len() > BLOCK_HEADER_BYTES {
            self.end_block()?;
        }
        // The empty block that marks the end.
        self.end_block()?;
        self.file.sync()?;
        self.store.dir.rename(&self.name, &file_name(self.zxid))?;
        self.store.dir.sync()
    }
}

impl Drop for StagedSnapshot {
    fn drop(&mut self) {
        // What cannot be deleted now is deleted when the store is next opened.
        let _ = self.store.dir.remove(&self.name);
    }
}
