//! What only the RocksDB log has to show, and how it gets on with the file log.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::TempDir;
use zab_core::{Batch, LogStore, StorageError, Zxid};
use zab_storage::{LogFormat, RocksLog, copy_log};

use crate::real_files::{FILE, ROCKSDB, append_singly, assert_damaged, files, flip, read_all};
use crate::samples::{batch, batches, record};

/// A closed log with some batches in a table and some in the WAL.
async fn sample() -> (TempDir, Vec<Batch>) {
    let (dir, written) = (TempDir::new().unwrap(), batches(Zxid::ZERO, 1, [60; 6]));
    for half in written.chunks(3) {
        let log = RocksLog::open(&dir).unwrap();
        log.save_record(record(1, 1)).await.unwrap();
        append_singly(&log, half).await;
        log.close(Zxid::ZERO).await.unwrap();
    }
    (dir, written)
}

#[tokio::test]
async fn harm_to_any_file_is_reported_or_harmless() {
    let (dir, written) = sample().await;
    let (intact, mut rng) = (files(dir.path()), fastrand::Rng::with_seed(1));
    let mut reported = 0;
    for (victim, bytes) in intact.iter().filter(|(_, bytes)| !bytes.is_empty()) {
        for harm in 0..12 {
            fs::remove_dir_all(dir.path().join("rocksdb")).unwrap();
            fs::create_dir(dir.path().join("rocksdb")).unwrap();
            intact.iter().for_each(|(path, bytes)| fs::write(path, bytes).unwrap());
            let offset = rng.usize(..bytes.len());
            match harm {
                0 => fs::remove_file(victim).unwrap(),
                1..4 => fs::write(victim, &bytes[..offset]).unwrap(),
                _ => flip(victim, offset as u64),
            }
            let outcome = async { read_all(&RocksLog::open(&dir)?).await };
            match outcome.await {
                Err(StorageError::Damaged { .. }) => reported += 1,
                Ok(found) if found == written => {}
                other => panic!("harm {harm} to byte {offset} of {victim:?}: {other:?}"),
            }
        }
    }
    assert!(reported > 0);
}

#[tokio::test]
async fn another_logs_database_is_damage() {
    let ((own, _), (other, _)) = (sample().await, sample().await);
    fs::remove_dir_all(own.path().join("rocksdb")).unwrap();
    fs::rename(other.path().join("rocksdb"), own.path().join("rocksdb")).unwrap();
    assert_damaged(ROCKSDB, own.path(), Zxid::ZERO).await;
}

#[tokio::test]
async fn only_the_owner_can_read_the_database() {
    let (dir, _) = sample().await;
    let mode = dir.path().join("rocksdb").metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o077, 0);
}

fn bytes_in(dir: &Path) -> u64 {
    // RocksDB deletes files while we look.
    fs::read_dir(dir).unwrap().filter_map(|entry| Some(entry.ok()?.metadata().ok()?.len())).sum()
}

#[tokio::test]
async fn disk_use_stays_bounded_under_compaction() {
    let dir = TempDir::new().unwrap();
    let (log, mut last) = (RocksLog::open(&dir).unwrap(), Zxid::ZERO);
    for _ in 0..60 {
        let batch = batch(last, 1, 4 << 20);
        last = batch.last();
        append_singly(&log, std::slice::from_ref(&batch)).await;
        log.compact(batch.prev()).await.unwrap();
    }
    let used = bytes_in(&dir.path().join("rocksdb"));
    assert!(used < 150 << 20, "{used} bytes for a log of one batch");
}

#[tokio::test]
async fn a_log_moves_between_the_stores_and_neither_opens_the_others() {
    let (dir, written) = sample().await;
    let (middle, back) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let log = ROCKSDB(dir.path()).unwrap();
    log.compact(written[0].last()).await.unwrap();
    let state = log.state().await.unwrap();
    copy_log(&*log, &*FILE(middle.path()).unwrap()).await.unwrap();
    copy_log(&*FILE(middle.path()).unwrap(), &*ROCKSDB(back.path()).unwrap()).await.unwrap();

    for (dir, format, open, other) in
        [(middle, LogFormat::File, FILE, ROCKSDB), (back, LogFormat::RocksDb, ROCKSDB, FILE)]
    {
        assert_eq!(LogFormat::of(&dir).unwrap(), Some(format));
        let (before, refusal) = (files(dir.path()), other(dir.path()).err());
        assert!(
            matches!(refusal, Some(StorageError::OtherStore { store, .. }) if store == format.name())
        );
        assert!(files(dir.path()) == before);
        let log = open(dir.path()).unwrap();
        assert_eq!(log.state().await.unwrap(), state);
        assert_eq!(read_all(&*log).await.unwrap(), written[1..]);
    }
}
