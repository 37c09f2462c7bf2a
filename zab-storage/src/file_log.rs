//! The file log.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use zab_core::{Batch, LogState, LogStore, Record, StorageError, Zxid};

use crate::blocking;
use crate::disk::{Disk, OsDisk};
use crate::log::{Log, LogOptions};
use crate::log_thread::LogThread;

const SEGMENT_BYTES: u64 = 64 << 20;

/// A [`LogStore`] in segmented, checksummed files, written by a thread of its own.
///
/// Whatever is appended during one sync shares the next.
pub struct FileLog {
    disk: Arc<dyn Disk>,
    dir: PathBuf,
    options: LogOptions,
    thread: Mutex<Result<Arc<LogThread>, StorageError>>,
}

impl FileLog {
    /// Opens or creates the log in `dir`, checks all of it, and cuts off a torn tail. Blocks.
    ///
    /// A damaged log opens too, untouched, so that it can be compacted past the damage or
    /// replaced. Until then it gives only its record, and every other call reports the damage.
    pub fn open(dir: impl AsRef<Path>) -> Result<Self, StorageError> {
        let dir = dir.as_ref();
        let seed = getrandom::u64().map_err(|cause| {
            StorageError::io("draw a salt for", dir, io::Error::other(cause.to_string()))
        })?;
        Self::open_on(Arc::new(OsDisk), dir, LogOptions { segment_bytes: SEGMENT_BYTES, seed })
    }

    /// Like [`open`](Self::open), on any disk.
    pub fn open_on(
        disk: Arc<dyn Disk>,
        dir: &Path,
        options: LogOptions,
    ) -> Result<Self, StorageError> {
        let thread = match Log::open(disk.clone(), dir, options) {
            Err(damage @ StorageError::Damaged { .. }) => Err(damage),
            log => Ok(Arc::new(LogThread::start(log?, dir)?)),
        };
        Ok(Self { disk, dir: dir.into(), options, thread: Mutex::new(thread) })
    }

    fn thread(&self) -> Result<Arc<LogThread>, StorageError> {
        self.thread.lock().clone()
    }

    /// Lets go of the directory, and carries on with whatever `open` makes of it.
    async fn reopen(
        &self,
        open: impl FnOnce(Arc<dyn Disk>, &Path, LogOptions) -> Result<Log, StorageError>
        + Send
        + 'static,
    ) -> Result<(), StorageError> {
        let old = std::mem::replace(&mut *self.thread.lock(), Err(StorageError::Closed));
        let (disk, dir, options) = (self.disk.clone(), self.dir.clone(), self.options);
        let new = blocking(move || {
            drop(old);
            LogThread::start(open(disk, &dir, options)?, &dir).map(Arc::new)
        });
        let new = new.await;
        *self.thread.lock() = new.clone();
        new.map(drop)
    }
}

#[async_trait]
impl LogStore for FileLog {
    async fn state(&self) -> Result<LogState, StorageError> {
        self.thread()?.reader().state()
    }

    async fn record(&self) -> Result<Option<Record>, StorageError> {
        match self.thread() {
            Err(StorageError::Damaged { .. }) => {
                let (disk, dir) = (self.disk.clone(), self.dir.clone());
                blocking(move || Log::record_in(disk, &dir)).await
            }
            thread => Ok(thread?.reader().state()?.record),
        }
    }

    async fn append(&self, batch: Batch, committed: Zxid) -> Result<(), StorageError> {
        self.thread()?.append(batch, committed)
    }

    async fn durable(&self, through: Zxid) -> Result<Zxid, StorageError> {
        self.thread()?.durable(through).await
    }

    async fn read(&self, after: Zxid, max_bytes: usize) -> Result<Vec<Batch>, StorageError> {
        let reader = self.thread()?.reader().clone();
        blocking(move || reader.read(after, max_bytes)).await
    }

    async fn truncate(&self, last: Zxid) -> Result<(), StorageError> {
        self.thread()?.change(move |log| log.truncate(last)).await
    }

    async fn compact(&self, through: Zxid) -> Result<(), StorageError> {
        match self.thread() {
            Err(StorageError::Damaged { .. }) => {
                self.reopen(move |disk, dir, options| Log::salvage(disk, dir, options, through))
                    .await
            }
            thread => thread?.change(move |log| log.compact(through)).await,
        }
    }

    async fn reset(&self, base: Zxid) -> Result<(), StorageError> {
        self.thread()?.change(move |log| log.reset(base)).await
    }

    async fn save_record(&self, record: Record) -> Result<(), StorageError> {
        self.thread()?.change(move |log| log.save_record(record)).await
    }

    async fn replace(&self, record: Record, base: Zxid) -> Result<(), StorageError> {
        match self.state().await {
            Ok(_) | Err(StorageError::Damaged { .. }) => {}
            Err(failure) => return Err(failure),
        }
        self.reopen(move |disk, dir, options| Log::replace(disk, dir, options, record, base)).await
    }

    async fn close(&self, committed: Zxid) -> Result<(), StorageError> {
        match self.thread() {
            Err(StorageError::Damaged { .. }) => Ok(()),
            thread => thread?.close(committed).await,
        }
    }
}
