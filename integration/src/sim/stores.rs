//! The production file log and snapshot store on a simulated disk, without their threads.

use std::io::Read;
use std::path::Path;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use async_trait::async_trait;
use parking_lot::Mutex;
use zab_core::protocol::Storage;
use zab_core::{
    Batch, LogState, LogStore, Record, SnapshotWriter, Snapshotter, StorageError, Zxid,
};
use zab_storage::disk::SimulatedDisk;
use zab_storage::log::{Log, LogOptions};
use zab_storage::snapshot::SnapshotStore;

pub const DIR: &str = "/zab";

type Result<T> = std::result::Result<T, StorageError>;

/// One process's open stores. Every call is done by the time that it returns.
pub struct Stores {
    disk: SimulatedDisk,
    options: LogOptions,
    log: Mutex<Result<Log>>,
    pub snapshots: SnapshotStore,
}

impl Stores {
    pub fn open(disk: &SimulatedDisk, options: LogOptions) -> Result<Arc<Self>> {
        let snapshots = SnapshotStore::open(Arc::new(disk.clone()), Path::new(DIR))?;
        let log = match Log::open(Arc::new(disk.clone()), Path::new(DIR), options) {
            Err(damage @ StorageError::Damaged { .. }) => Err(damage),
            log => Ok(log?),
        };
        Ok(Arc::new(Self { disk: disk.clone(), options, log: Mutex::new(log), snapshots }))
    }

    pub fn storage(self: &Arc<Self>) -> Storage {
        Storage::new(self.clone(), self.clone())
    }

    pub fn with_log<T>(&self, step: impl FnOnce(&mut Log) -> Result<T>) -> Result<T> {
        step(self.log.lock().as_mut().map_err(|error| error.clone())?)
    }

    /// What the log holds durably.
    pub fn stored(&self) -> Result<LogState> {
        self.with_log(|log| log.reader().state())
    }

    fn change(&self, change: impl FnOnce(&mut Log) -> Result<()>) -> Result<()> {
        self.with_log(|log| change(log).and_then(|()| log.take_garbage().delete()))
    }
}

#[async_trait]
impl LogStore for Stores {
    async fn state(&self) -> Result<LogState> {
        self.stored()
    }

    async fn record(&self) -> Result<Option<Record>> {
        match self.stored() {
            Err(StorageError::Damaged { .. }) => {
                Log::record_in(Arc::new(self.disk.clone()), Path::new(DIR))
            }
            state => Ok(state?.record),
        }
    }

    async fn append(&self, batch: Batch, committed: Zxid) -> Result<()> {
        self.with_log(|log| log.write(&[batch], committed))
    }

    async fn durable(&self, _: Zxid) -> Result<Zxid> {
        self.with_log(Log::sync)
    }

    async fn read(&self, after: Zxid, max_bytes: usize) -> Result<Vec<Batch>> {
        // Short reads make a small history take several.
        self.with_log(|log| log.reader().read(after, max_bytes.min(2048)))
    }

    async fn truncate(&self, last: Zxid) -> Result<()> {
        self.change(|log| log.truncate(last))
    }

    async fn compact(&self, through: Zxid) -> Result<()> {
        if let Err(StorageError::Damaged { .. }) = self.stored() {
            let disk = Arc::new(self.disk.clone());
            *self.log.lock() = Log::salvage(disk, Path::new(DIR), self.options, through);
        }
        self.change(|log| log.compact(through))
    }

    async fn reset(&self, base: Zxid) -> Result<()> {
        self.change(|log| log.reset(base))
    }

    async fn save_record(&self, record: Record) -> Result<()> {
        self.change(|log| log.save_record(record))
    }

    async fn replace(&self, record: Record, base: Zxid) -> Result<()> {
        *self.log.lock() = Err(StorageError::Closed);
        let disk = Arc::new(self.disk.clone());
        *self.log.lock() = Log::replace(disk, Path::new(DIR), self.options, record, base);
        self.change(|_| Ok(()))
    }

    async fn close(&self, committed: Zxid) -> Result<()> {
        std::mem::replace(&mut *self.log.lock(), Err(StorageError::Closed))?.close(committed)
    }
}

#[async_trait]
impl Snapshotter for Stores {
    async fn list(&self) -> Result<Vec<Zxid>> {
        self.snapshots.list()
    }

    async fn create(&self, zxid: Zxid) -> Result<Box<dyn SnapshotWriter>> {
        Ok(Box::new(self.snapshots.create(zxid)?))
    }

    async fn open(&self, zxid: Zxid) -> Result<Box<dyn Read + Send>> {
        Ok(Box::new(self.snapshots.read(zxid)?))
    }

    async fn verify(&self, zxid: Zxid) -> Result<()> {
        self.snapshots.verify(zxid)
    }

    async fn remove(&self, zxid: Zxid) -> Result<()> {
        self.snapshots.remove(zxid)
    }
}

/// Runs a call on these stores, none of which ever waits.
pub fn at_once<T>(call: impl Future<Output = T>) -> T {
    match pin!(call).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(result) => result,
        Poll::Pending => unreachable!("simulated stores never wait"),
    }
}
