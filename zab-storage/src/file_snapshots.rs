use std::io;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use zab_core::{SnapshotWriter, Snapshotter, StorageError, Zxid};

use crate::disk::OsDisk;
use crate::snapshot::SnapshotStore;

/// A [`Snapshotter`] that keeps one file of checksummed blocks for each snapshot.
///
/// The directory stays locked until this and every staged snapshot are dropped.
pub struct FileSnapshots(SnapshotStore);

impl FileSnapshots {
    /// Opens or creates the store in `dir`, which a log may share. Blocks.
    pub fn open(dir: impl AsRef<Path>) -> Result<Self, StorageError> {
        SnapshotStore::open(Arc::new(OsDisk), dir.as_ref()).map(Self)
    }

    async fn with_store<T: Send + 'static>(
        &self,
        work: impl FnOnce(&SnapshotStore) -> Result<T, StorageError> + Send + 'static,
    ) -> Result<T, StorageError> {
        let store = self.0.clone();
        crate::blocking(move || work(&store)).await
    }
}

#[async_trait]
impl Snapshotter for FileSnapshots {
    async fn list(&self) -> Result<Vec<Zxid>, StorageError> {
        self.with_store(SnapshotStore::list).await
    }

    async fn create(&self, zxid: Zxid) -> Result<Box<dyn SnapshotWriter>, StorageError> {
        Ok(Box::new(self.with_store(move |store| store.create(zxid)).await?))
    }

    async fn open(&self, zxid: Zxid) -> Result<Box<dyn io::Read + Send>, StorageError> {
        Ok(Box::new(self.with_store(move |store| store.read(zxid)).await?))
    }

    async fn verify(&self, zxid: Zxid) -> Result<(), StorageError> {
        self.with_store(move |store| store.verify(zxid)).await
    }

    async fn remove(&self, zxid: Zxid) -> Result<(), StorageError> {
        self.with_store(move |store| store.remove(zxid)).await
    }
}
