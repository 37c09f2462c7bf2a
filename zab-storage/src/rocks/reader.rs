//! Reads the durable log while it is being written.

use std::sync::Arc;

use parking_lot::RwLock;
use zab_core::{Batch, LogState, StorageError, Zxid};

use super::database::Database;
use super::run::{Manifest, Run};
use crate::manifest::Current;
use crate::threaded::Reader;

#[derive(Clone)]
pub struct RocksReader {
    pub(super) durable: Current<Run>,
    /// Taken away on closing, so that no reader keeps the database open.
    database: Arc<RwLock<Option<Database>>>,
}

impl RocksReader {
    pub(super) fn new(manifest: Manifest, database: Database) -> Self {
        Self { durable: Current::new(manifest), database: Arc::new(RwLock::new(Some(database))) }
    }

    pub(super) fn with_database<T>(
        &self,
        work: impl FnOnce(&Database) -> Result<T, StorageError>,
    ) -> Result<T, StorageError> {
        work(self.database.read().as_ref().ok_or(StorageError::Closed)?)
    }

    /// Waits for the reads under way, and closes the database.
    pub(super) fn close(&self) {
        self.durable.stop(StorageError::Closed);
        *self.database.write() = None;
    }
}

impl Reader for RocksReader {
    fn state(&self) -> Result<LogState, StorageError> {
        Ok(self.durable.lock()?.state())
    }

    fn read(&self, after: Zxid, max_bytes: usize) -> Result<Vec<Batch>, StorageError> {
        loop {
            let manifest = self.durable.lock()?.clone();
            if after < manifest.base {
                return Err(StorageError::NotHeld(after));
            }
            let result = self.with_database(|it| read(it, &manifest.segments, after, max_bytes));
            // Batches that left the log meanwhile may be gone, which is no damage.
            if result.is_ok() || manifest.first_key() == self.durable.lock()?.first_key() {
                return result;
            }
        }
    }
}

fn read(
    database: &Database,
    runs: &[Run],
    mut after: Zxid,
    max_bytes: usize,
) -> Result<Vec<Batch>, StorageError> {
    let (mut found, mut bytes) = (Vec::new(), 0);
    for run in runs {
        let mut batches = None;
        while after < run.last {
            let next = batches.get_or_insert_with(|| database.batches(run, after)).next();
            let (batch, _) = next.ok_or_else(|| database.lost_after(after))??;
            (after, bytes) = (batch.last(), bytes + batch.bytes().len());
            found.push(batch);
            if bytes >= max_bytes {
                return Ok(found);
            }
        }
    }
    Ok(found)
}
