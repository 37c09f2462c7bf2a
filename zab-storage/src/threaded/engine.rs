//! What the log's thread asks of a way to keep a log.

use std::path::Path;

use zab_core::{Batch, LogState, Record, StorageError, Zxid};

/// Frees space that the log no longer needs. It may be slow, so it runs beside the log's thread.
pub type Deletion = Box<dyn FnOnce() -> Result<(), StorageError> + Send>;

/// The writing side of a log, as blocking calls that mean what those of [`zab_core::LogStore`]
/// mean. Once it has failed to change the disk, or is dropped, its reader reports that.
pub trait Engine: Send + Sized + 'static {
    type Options: Clone + Send + Sync;
    type Reader: Reader;

    /// Opens or creates the log, checks it, and drops every batch up to `through` with any damage
    /// among them. Changes nothing unless the rest is provably whole.
    fn salvage(dir: &Path, options: Self::Options, through: Zxid) -> Result<Self, StorageError>;

    fn replace(
        dir: &Path,
        options: Self::Options,
        record: Record,
        base: Zxid,
    ) -> Result<Self, StorageError>;

    /// The record of a log that is not open, whatever state its batches are in.
    fn record_in(dir: &Path, options: Self::Options) -> Result<Option<Record>, StorageError>;

    fn reader(&self) -> &Self::Reader;

    /// Writes and syncs a group of batches that continues the log, and returns the end of it.
    fn append(&mut self, batches: &[Batch], committed: Zxid) -> Result<Zxid, StorageError>;

    /// Whether damage to any batch would be told from a torn write.
    fn is_sealed(&self) -> bool;

    fn seal(&mut self) -> Result<(), StorageError>;

    fn truncate(&mut self, last: Zxid) -> Result<(), StorageError>;

    fn compact(&mut self, through: Zxid) -> Result<(), StorageError>;

    fn reset(&mut self, base: Zxid) -> Result<(), StorageError>;

    fn save_record(&mut self, record: Record) -> Result<(), StorageError>;

    fn close(self, committed: Zxid) -> Result<(), StorageError>;

    /// What has been left over since the last call.
    fn take_garbage(&mut self) -> Option<Deletion>;
}

/// A view of what an [`Engine`] holds durably, for use on any thread.
pub trait Reader: Clone + Send + Sync + 'static {
    /// Touches no file.
    fn state(&self) -> Result<LogState, StorageError>;

    fn read(&self, after: Zxid, max_bytes: usize) -> Result<Vec<Batch>, StorageError>;
}
