//! A torn tail is dropped. Damage to what was durable is reported, and never shortens the log.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;

use tempfile::TempDir;
use zab_core::{Batch, StorageError, Zxid};

use super::{Open, append_singly, assert_damaged, files, flip, place_of, read_all, rot};
use crate::samples::{batches, record};

super::on_each_log!(
    a_torn_last_group_is_dropped,
    rot_in_any_earlier_group_is_damage,
    rot_in_the_last_group_of_a_closed_log_is_damage,
    a_shortened_or_missing_file_is_damage,
    a_lost_or_rotten_manifest_is_damage,
    damage_is_dropped_just_when_it_is_covered,
    a_damaged_log_gives_its_record_and_can_be_replaced,
    a_cut_holds_whatever_is_torn_after_it,
    a_later_format_is_not_mistaken_for_damage,
);

fn manifest_in(dir: &Path) -> std::path::PathBuf {
    files(dir).into_keys().find(|path| path.to_string_lossy().ends_with("manifest")).unwrap()
}

/// A log that was killed after a sync for each batch, without a moment of idleness.
async fn killed(open: Open, sizes: &[usize]) -> (TempDir, Vec<Batch>) {
    let (dir, written) = (TempDir::new().unwrap(), batches(Zxid::ZERO, 1, sizes.iter().copied()));
    let log = open(dir.path()).unwrap();
    log.save_record(record(1, 1)).await.unwrap();
    append_and_kill(log, dir.path(), &written).await;
    (dir, written)
}

async fn append_and_kill(log: Box<dyn zab_core::LogStore>, dir: &Path, batches: &[Batch]) {
    let manifest = manifest_in(dir);
    let unsealed = fs::read(&manifest).unwrap();
    append_singly(&*log, batches).await;
    drop(log);
    // On a busy machine, the log may have been idle after all.
    fs::write(manifest, unsealed).unwrap();
}

/// Undoes the one write that a log never syncs.
fn cut_the_power(dir: &Path) {
    let _only_rocksdb_has_it = fs::remove_file(dir.join("rocksdb.seal"));
}

async fn a_torn_last_group_is_dropped(open: Open) {
    // A large group may lose its start, its middle or its end.
    for (size, hole) in [(100, 30..60), (100_000, 0..512), (100_000, 50_000..50_512)]
        .into_iter()
        .chain([(100_000, 70_000..100_040)])
    {
        let (dir, mut written) = killed(open, &[100, 100, size]).await;
        let (path, start) = place_of(dir.path(), &written.pop().unwrap());
        let file = File::options().write(true).open(path).unwrap();
        file.write_all_at(&vec![0; hole.len()], start + hole.start as u64).unwrap();

        let log = open(dir.path()).unwrap();
        assert_eq!(read_all(&*log).await.unwrap(), written);
        written.extend(batches(written[1].last(), 1, [7]));
        append_singly(&*log, &written[2..]).await;
        drop(log);
        assert_eq!(read_all(&*open(dir.path()).unwrap()).await.unwrap(), written);
    }
}

async fn rot_in_any_earlier_group_is_damage(open: Open) {
    for (size, rotten) in [(100, 0), (100, 2), (100, 3), (50_000, 0), (50_000, 3)] {
        let (dir, written) = killed(open, &[size; 5]).await;
        cut_the_power(dir.path());
        rot(dir.path(), &written[rotten]);
        assert_damaged(open, dir.path(), written[rotten].prev()).await;
    }
}

async fn rot_in_the_last_group_of_a_closed_log_is_damage(open: Open) {
    let (dir, written) = (TempDir::new().unwrap(), batches(Zxid::ZERO, 1, [100; 2]));
    let log = open(dir.path()).unwrap();
    append_singly(&*log, &written).await;
    log.close(Zxid::ZERO).await.unwrap();
    rot(dir.path(), &written[1]);
    assert_damaged(open, dir.path(), written[0].last()).await;
}

async fn a_shortened_or_missing_file_is_damage(open: Open) {
    for was_reopened in [false, true] {
        let (dir, written) = killed(open, &[100; 5]).await;
        if was_reopened {
            drop(open(dir.path()).unwrap());
        }
        let (path, offset) = place_of(dir.path(), &written[2]);
        File::options().write(true).open(&path).unwrap().set_len(offset).unwrap();
        assert_damaged(open, dir.path(), Zxid::ZERO).await;
        fs::remove_file(path).unwrap();
        assert_damaged(open, dir.path(), Zxid::ZERO).await;
    }
}

async fn a_lost_or_rotten_manifest_is_damage(open: Open) {
    let (dir, _) = killed(open, &[]).await;
    let manifest = manifest_in(dir.path());
    flip(&manifest, 20);
    assert_damaged(open, dir.path(), Zxid::ZERO).await;
    fs::remove_file(manifest).unwrap();
    assert_damaged(open, dir.path(), Zxid::ZERO).await;
}

async fn damage_is_dropped_just_when_it_is_covered(open: Open) {
    for was_reopened in [false, true] {
        let (dir, written) = killed(open, &[70_000; 6]).await;
        if was_reopened {
            drop(open(dir.path()).unwrap());
        }
        rot(dir.path(), &written[2]);
        // Too early, inside a batch, and not of this history.
        for covered in [written[1].last(), Zxid::new(1, 7), Zxid::new(2, 2)] {
            assert_damaged(open, dir.path(), covered).await;
        }
        open(dir.path()).unwrap().compact(written[2].last()).await.unwrap();
        assert_eq!(read_all(&*open(dir.path()).unwrap()).await.unwrap(), written[3..]);
    }
}

async fn a_damaged_log_gives_its_record_and_can_be_replaced(open: Open) {
    let (dir, written) = killed(open, &[100; 3]).await;
    rot(dir.path(), &written[0]);
    let log = open(dir.path()).unwrap();
    assert_eq!(log.record().await.unwrap(), Some(record(1, 1)));
    log.replace(record(2, 0), Zxid::ZERO).await.unwrap();
    let later = batches(Zxid::ZERO, 1, [9]);
    append_singly(&*log, &later).await;
    drop(log);
    let log = open(dir.path()).unwrap();
    assert_eq!(log.record().await.unwrap(), Some(record(2, 0)));
    assert_eq!(read_all(&*log).await.unwrap(), later);
}

async fn a_cut_holds_whatever_is_torn_after_it(open: Open) {
    let (dir, written) = (TempDir::new().unwrap(), batches(Zxid::ZERO, 1, [100; 4]));
    let log = open(dir.path()).unwrap();
    append_singly(&*log, &written).await;
    log.truncate(written[0].last()).await.unwrap();
    let later = batches(written[0].last(), 2, [100]);
    append_and_kill(log, dir.path(), &later).await;
    rot(dir.path(), &later[0]);
    assert_eq!(read_all(&*open(dir.path()).unwrap()).await.unwrap(), written[..1]);
}

async fn a_later_format_is_not_mistaken_for_damage(open: Open) {
    let (dir, _) = killed(open, &[100]).await;
    let manifest = manifest_in(dir.path());
    let mut bytes = fs::read(&manifest).unwrap();
    bytes[8] = 2;
    bytes.truncate(bytes.len() - 4);
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    fs::write(manifest, bytes).unwrap();
    assert!(matches!(open(dir.path()), Err(StorageError::UnknownVersion { version: 2, .. })));
}
