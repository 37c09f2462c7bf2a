//! Logs and snapshot stores for Zab.
//!
//! | | [`LogStore`](zab_core::LogStore) | [`Snapshotter`](zab_core::Snapshotter) |
//! |---|---|---|
//! | In files | [`FileLog`] | [`FileSnapshots`] |
//! | In memory | [`MemoryLog`] | [`MemorySnapshots`] |
//!
//! The file stores are thin shells around [`log::Log`] and [`snapshot::SnapshotStore`]. Those have
//! no thread, clock or randomness of their own, and reach files only through [`disk::Disk`], so a
//! simulator can run them.

pub mod disk;
#[cfg(feature = "file")]
mod file_log;
mod file_snapshots;
#[cfg(feature = "file")]
pub mod log;
#[cfg(feature = "file")]
mod log_thread;
mod memory_log;
mod memory_snapshots;
pub mod snapshot;

#[cfg(feature = "file")]
pub use file_log::FileLog;
pub use file_snapshots::FileSnapshots;
pub use memory_log::MemoryLog;
pub use memory_snapshots::MemorySnapshots;

use zab_core::StorageError;

/// Runs file work off the async threads.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, StorageError> + Send + 'static,
) -> Result<T, StorageError> {
    match tokio::task::spawn_blocking(work).await.map_err(|error| error.try_into_panic()) {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        Err(Err(_runtime_stopped)) => Err(StorageError::Closed),
    }
}

/// Fails unless `batch` continues a log that ends at `last`.
fn check_continues(last: zab_core::Zxid, batch: &zab_core::Batch) -> Result<(), StorageError> {
    let prev = batch.prev();
    if prev == last { Ok(()) } else { Err(StorageError::Gap { prev, last }) }
}
