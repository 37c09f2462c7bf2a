use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use zab_core::{SnapshotWriter, Snapshotter, StorageError, Zxid};

/// A [`Snapshotter`] in memory. Clones share the snapshots.
#[derive(Clone, Default)]
pub struct MemorySnapshots(Arc<Mutex<BTreeMap<Zxid, Arc<[u8]>>>>);

#[async_trait]
impl Snapshotter for MemorySnapshots {
    async fn list(&self) -> Result<Vec<Zxid>, StorageError> {
        Ok(self.0.lock().keys().copied().collect())
    }

    async fn create(&self, zxid: Zxid) -> Result<Box<dyn SnapshotWriter>, StorageError> {
        Ok(Box::new(Staged { store: self.clone(), zxid, bytes: Vec::new() }))
    }

    async fn open(&self, zxid: Zxid) -> Result<Box<dyn io::Read + Send>, StorageError> {
        let bytes = self.0.lock().get(&zxid).cloned().ok_or(StorageError::NotHeld(zxid))?;
        Ok(Box::new(io::Cursor::new(bytes)))
    }

    async fn verify(&self, zxid: Zxid) -> Result<(), StorageError> {
        self.open(zxid).await.map(drop)
    }

    async fn remove(&self, zxid: Zxid) -> Result<(), StorageError> {
        self.0.lock().remove(&zxid);
        Ok(())
    }
}

struct Staged {
    store: MemorySnapshots,
    zxid: Zxid,
    bytes: Vec<u8>,
}

impl io::Write for Staged {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl SnapshotWriter for Staged {
    fn install(self: Box<Self>) -> Result<(), StorageError> {
        let bytes = self.bytes.into();
        self.store.0.lock().insert(self.zxid, bytes);
        Ok(())
    }
}
