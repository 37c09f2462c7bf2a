//! What the logs on disk share: a thread that commits in groups, and how damage is held and ended.

mod engine;
mod thread;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use zab_core::{Batch, LogState, LogStore, Record, StorageError, Zxid};

use crate::blocking;
pub(crate) use engine::{Deletion, Engine, Reader};
use thread::LogThread;

/// A [`LogStore`] on disk that a thread of its own writes. Use it as `FileLog` or `RocksLog`.
///
/// Whatever is appended during one sync shares the next.
///
/// A damaged log opens too, untouched, so that it can be compacted past the damage or replaced.
/// Until then it gives only its record, and every other call reports the damage.
pub struct ThreadedLog<E: Engine> {
    dir: PathBuf,
    options: E::Options,
    thread: Mutex<Result<Arc<LogThread<E>>, StorageError>>,
}

impl<E: Engine> ThreadedLog<E> {
    pub(crate) fn start(dir: &Path, options: E::Options) -> Result<Self, StorageError> {
        let thread = match E::salvage(dir, options.clone(), Zxid::ZERO) {
            Err(damage @ StorageError::Damaged { .. }) => Err(damage),
            log => Ok(Arc::new(LogThread::start(log?, dir)?)),
        };
        Ok(Self { dir: dir.into(), options, thread: Mutex::new(thread) })
    }

    fn thread(&self) -> Result<Arc<LogThread<E>>, StorageError> {
        self.thread.lock().clone()
    }

    /// Lets go of the directory, and carries on with whatever `open` makes of it.
    async fn reopen(
        &self,
        open: impl FnOnce(&Path, E::Options) -> Result<E, StorageError> + Send + 'static,
    ) -> Result<(), StorageError> {
        let old = std::mem::replace(&mut *self.thread.lock(), Err(StorageError::Closed));
        let (dir, options) = (self.dir.clone(), self.options.clone());
        let new = blocking(move || {
            drop(old);
            LogThread::start(open(&dir, options)?, &dir).map(Arc::new)
        });
        let new = new.await;
        *self.thread.lock() = new.clone();
        new.map(drop)
    }
}

#[async_trait]
impl<E: Engine> LogStore for ThreadedLog<E> {
    async fn state(&self) -> Result<LogState, StorageError> {
        self.thread()?.reader().state()
    }

    async fn record(&self) -> Result<Option<Record>, StorageError> {
        match self.thread() {
            Err(StorageError::Damaged { .. }) => {
                let (dir, options) = (self.dir.clone(), self.options.clone());
                blocking(move || E::record_in(&dir, options)).await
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
                self.reopen(move |dir, options| E::salvage(dir, options, through)).await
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
        self.reopen(move |dir, options| E::replace(dir, options, record, base)).await
    }

    async fn close(&self, committed: Zxid) -> Result<(), StorageError> {
        match self.thread() {
            Err(StorageError::Damaged { .. }) => Ok(()),
            thread => thread?.close(committed).await,
        }
    }
}
