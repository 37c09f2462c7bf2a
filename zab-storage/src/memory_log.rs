use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;
use zab_core::{Batch, LogState, LogStore, Record, StorageError, Zxid};

/// A [`LogStore`] in memory, where a batch counts as durable as soon as it is appended.
///
/// Clones share the contents. Each is closed on its own and starts open, so a node can restart on
/// a clone of the log that it closed.
#[derive(Default)]
pub struct MemoryLog {
    contents: Arc<Mutex<Contents>>,
    has_changed: Notify,
    is_closed: AtomicBool,
}

#[derive(Default)]
struct Contents {
    state: LogState,
    batches: VecDeque<Batch>,
}

impl Clone for MemoryLog {
    fn clone(&self) -> Self {
        Self { contents: self.contents.clone(), ..Self::default() }
    }
}

impl MemoryLog {
    fn contents(&self) -> Result<MutexGuard<'_, Contents>, StorageError> {
        if self.is_closed.load(Ordering::Acquire) {
            return Err(StorageError::Closed);
        }
        Ok(self.contents.lock())
    }
}

impl Contents {
    fn count_through(&self, zxid: Zxid) -> usize {
        self.batches.partition_point(|batch| batch.last() <= zxid)
    }

    /// How many batches lie before `zxid`, which must be the base or end one of them.
    fn boundary(&self, zxid: Zxid) -> Result<usize, StorageError> {
        let count = self.count_through(zxid);
        let found = self.batches.get(count).map_or(self.state.last, Batch::prev);
        if found == zxid { Ok(count) } else { Err(StorageError::NotHeld(zxid)) }
    }

    fn end_at(&mut self, last: Zxid, hint: Zxid) {
        self.state.last = last;
        self.state.committed = self.state.committed.max(hint).min(last);
    }
}

#[async_trait]
impl LogStore for MemoryLog {
    async fn state(&self) -> Result<LogState, StorageError> {
        Ok(self.contents()?.state.clone())
    }

    async fn append(&self, batch: Batch, committed: Zxid) -> Result<(), StorageError> {
        let mut contents = self.contents()?;
        crate::check_continues(contents.state.last, &batch)?;
        contents.end_at(batch.last(), committed);
        contents.batches.push_back(batch);
        self.has_changed.notify_waiters();
        Ok(())
    }

    async fn durable(&self, through: Zxid) -> Result<Zxid, StorageError> {
        loop {
            let changed = self.has_changed.notified();
            let last = self.contents()?.state.last;
            if last >= through {
                return Ok(last);
            }
            changed.await;
        }
    }

    async fn read(&self, after: Zxid, max_bytes: usize) -> Result<Vec<Batch>, StorageError> {
        let contents = self.contents()?;
        if after < contents.state.base {
            return Err(StorageError::NotHeld(after));
        }
        let mut bytes = 0;
        let has_room = |batch: &&Batch| {
            let has_room = bytes < max_bytes.max(1);
            bytes += batch.bytes().len();
            has_room
        };
        let later = contents.batches.range(contents.count_through(after)..);
        Ok(later.take_while(has_room).cloned().collect())
    }

    async fn truncate(&self, last: Zxid) -> Result<(), StorageError> {
        let mut contents = self.contents()?;
        let kept = contents.boundary(last)?;
        contents.batches.truncate(kept);
        contents.end_at(last, Zxid::ZERO);
        Ok(())
    }

    async fn compact(&self, through: Zxid) -> Result<(), StorageError> {
        let mut contents = self.contents()?;
        if through > contents.state.base {
            let dropped = contents.boundary(through)?;
            contents.batches.drain(..dropped);
            contents.state.base = through;
        }
        Ok(())
    }

    async fn reset(&self, base: Zxid) -> Result<(), StorageError> {
        let mut contents = self.contents()?;
        contents.batches.clear();
        contents.state.base = base;
        contents.end_at(base, Zxid::ZERO);
        Ok(())
    }

    async fn save_record(&self, record: Record) -> Result<(), StorageError> {
        self.contents()?.state.record = Some(record);
        Ok(())
    }

    async fn replace(&self, record: Record, base: Zxid) -> Result<(), StorageError> {
        let state = LogState { record: Some(record), base, last: base, committed: Zxid::ZERO };
        *self.contents()? = Contents { state, batches: VecDeque::new() };
        Ok(())
    }

    async fn close(&self, committed: Zxid) -> Result<(), StorageError> {
        let mut contents = self.contents()?;
        let last = contents.state.last;
        contents.end_at(last, committed);
        self.is_closed.store(true, Ordering::Release);
        self.has_changed.notify_waiters();
        Ok(())
    }
}
