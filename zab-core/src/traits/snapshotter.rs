use std::io;

use async_trait::async_trait;

use crate::{StorageError, Zxid};

/// Keeps snapshots: streams of bytes, each named by the zxid that it stands for.
///
/// A snapshot can be larger than memory, so it is written and read through `std::io`. Those calls
/// may block: the node makes them on a blocking thread.
#[async_trait]
pub trait Snapshotter: Send + Sync + 'static {
    /// The installed snapshots, oldest first.
    async fn list(&self) -> Result<Vec<Zxid>, StorageError>;

    /// Stages a new snapshot. Several may be staged at once, even for one zxid.
    async fn create(&self, zxid: Zxid) -> Result<Box<dyn SnapshotWriter>, StorageError>;

    /// Streams a snapshot, or fails with [`StorageError::NotHeld`].
    ///
    /// The reader yields only bytes that were written: damage, or a missing end, is an error of
    /// kind [`io::ErrorKind::InvalidData`] that names the file. It outlives a removal.
    async fn open(&self, zxid: Zxid) -> Result<Box<dyn io::Read + Send>, StorageError>;

    /// Checks that a snapshot reads to its end.
    async fn verify(&self, zxid: Zxid) -> Result<(), StorageError>;

    /// Deletes a snapshot, if it exists.
    async fn remove(&self, zxid: Zxid) -> Result<(), StorageError>;
}

/// A staged snapshot. If it is dropped, or the machine crashes, nothing of it remains.
pub trait SnapshotWriter: io::Write + Send {
    /// Makes the snapshot durable and lists it, atomically, in place of any with the same zxid.
    fn install(self: Box<Self>) -> Result<(), StorageError>;
}
