//! The file log: the segmented log on a thread.

use std::path::Path;
use std::sync::Arc;

use zab_core::{Batch, LogState, Record, StorageError, Zxid};

use crate::disk::{Disk, OsDisk};
use crate::log::{Log, LogOptions, LogReader};
use crate::threaded::{Deletion, Engine, Reader, ThreadedLog};

const SEGMENT_BYTES: u64 = 64 << 20;

/// A [`LogStore`](zab_core::LogStore) in segmented, checksummed files.
///
/// ```
/// use zab_core::{LogState, LogStore};
/// use zab_storage::FileLog;
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let dir = tempfile::tempdir()?;
/// let log = FileLog::open(&dir)?;
/// assert_eq!(log.state().await?, LogState::default());
/// # Ok(())
/// # }
/// ```
pub type FileLog = ThreadedLog<Log>;

impl FileLog {
    /// Opens or creates the file log in `dir`, checks all of it, and cuts off a torn tail. Blocks.
    pub fn open(dir: impl AsRef<Path>) -> Result<Self, StorageError> {
        let dir = dir.as_ref();
        let options = LogOptions { segment_bytes: SEGMENT_BYTES, seed: crate::draw_salt(dir)? };
        Self::open_on(Arc::new(OsDisk), dir, options)
    }

    /// Opens the file log on any disk.
    pub fn open_on(
        disk: Arc<dyn Disk>,
        dir: &Path,
        options: LogOptions,
    ) -> Result<Self, StorageError> {
        Self::start(dir, (disk, options))
    }
}

impl Engine for Log {
    type Options = (Arc<dyn Disk>, LogOptions);
    type Reader = LogReader;

    fn salvage(
        dir: &Path,
        (disk, options): Self::Options,
        through: Zxid,
    ) -> Result<Self, StorageError> {
        Log::salvage(disk, dir, options, through)
    }

    fn replace(
        dir: &Path,
        (disk, options): Self::Options,
        record: Record,
        base: Zxid,
    ) -> Result<Self, StorageError> {
        Log::replace(disk, dir, options, record, base)
    }

    fn record_in(dir: &Path, (disk, _): Self::Options) -> Result<Option<Record>, StorageError> {
        Log::record_in(disk, dir)
    }

    fn reader(&self) -> &LogReader {
        Log::reader(self)
    }

    fn append(&mut self, batches: &[Batch], committed: Zxid) -> Result<Zxid, StorageError> {
        self.write(batches, committed)?;
        self.sync()
    }

    fn is_sealed(&self) -> bool {
        Log::is_sealed(self)
    }

    fn seal(&mut self) -> Result<(), StorageError> {
        Log::seal(self)
    }

    fn truncate(&mut self, last: Zxid) -> Result<(), StorageError> {
        Log::truncate(self, last)
    }

    fn compact(&mut self, through: Zxid) -> Result<(), StorageError> {
        Log::compact(self, through)
    }

    fn reset(&mut self, base: Zxid) -> Result<(), StorageError> {
        Log::reset(self, base)
    }

    fn save_record(&mut self, record: Record) -> Result<(), StorageError> {
        Log::save_record(self, record)
    }

    fn close(self, committed: Zxid) -> Result<(), StorageError> {
        Log::close(self, committed)
    }

    fn take_garbage(&mut self) -> Option<Deletion> {
        let garbage = Log::take_garbage(self);
        if garbage.is_empty() { None } else { Some(Box::new(|| garbage.delete())) }
    }
}

impl Reader for LogReader {
    fn state(&self) -> Result<LogState, StorageError> {
        LogReader::state(self)
    }

    fn read(&self, after: Zxid, max_bytes: usize) -> Result<Vec<Batch>, StorageError> {
        LogReader::read(self, after, max_bytes)
    }
}
