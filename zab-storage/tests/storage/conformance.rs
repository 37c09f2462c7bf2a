//! Every store passes the public suites, and a broken one does not.

use tempfile::TempDir;
use zab_storage::conformance::{check_log_store, check_snapshotter};
use zab_storage::disk::OsDisk;
use zab_storage::{FileLog, FileSnapshots, MemoryLog, MemorySnapshots};

use crate::samples::OPTIONS;

fn new_dir() -> TempDir {
    tempfile::tempdir().unwrap()
}

#[tokio::test]
async fn the_file_log_conforms() {
    check_log_store(new_dir, async |dir| FileLog::open(dir)).await;
}

#[tokio::test]
async fn the_file_log_conforms_while_it_recycles_segments() {
    let disk = std::sync::Arc::new(OsDisk);
    check_log_store(new_dir, async |dir| FileLog::open_on(disk.clone(), dir.path(), OPTIONS)).await;
}

#[cfg(feature = "rocksdb")]
#[tokio::test]
async fn the_rocksdb_log_conforms() {
    check_log_store(new_dir, async |dir| zab_storage::RocksLog::open(dir)).await;
}

#[tokio::test]
async fn the_memory_log_conforms() {
    check_log_store(MemoryLog::default, async |log| Ok(log.clone())).await;
}

#[tokio::test]
async fn the_file_snapshots_conform() {
    check_snapshotter(new_dir, async |dir| FileSnapshots::open(dir)).await;
}

#[tokio::test]
async fn the_memory_snapshots_conform() {
    check_snapshotter(MemorySnapshots::default, async |store| Ok(store.clone())).await;
}

#[tokio::test]
#[should_panic(expected = "assertion")]
async fn a_log_that_forgets_at_a_restart_fails() {
    check_log_store(|| (), async |()| Ok(MemoryLog::default())).await;
}

#[tokio::test]
#[should_panic(expected = "assertion")]
async fn a_snapshot_store_that_forgets_at_a_restart_fails() {
    check_snapshotter(|| (), async |()| Ok(MemorySnapshots::default())).await;
}
