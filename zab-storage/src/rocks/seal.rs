//! Seals: the evidence of how far the log was durable, which RocksDB does not keep.
//!
//! ```text
//! seal = salt:u64 zxid:u64 crc32:u32                       (little-endian)
//! ```
//!
//! RocksDB treats a torn write and rot alike in each of its recovery modes, and after either it
//! passes over the rest of a 32 KiB block of its write-ahead log (WAL), intact records included.
//! So each group begins with a seal for the groups before it, and recovery looks for seals in the
//! WAL's raw bytes.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use zab_core::{StorageError, Zxid};

/// Holds a copy of the latest seal, which shows up a WAL that has been shortened or deleted. It is
/// never synced: a stale seal is still true.
pub(super) const COPY_NAME: &str = "rocksdb.seal";

const SEAL_BYTES: usize = 20;
const WINDOW_BYTES: u64 = 1 << 20;

pub(super) fn encode(salt: u64, durable: Zxid) -> Vec<u8> {
    let mut seal = [salt, durable.into()].map(u64::to_le_bytes).concat();
    seal.extend(crc32fast::hash(&seal).to_le_bytes());
    seal
}

/// The highest seal with this salt in the database's WALs and in the copy.
pub(super) fn highest(salt: u64, database: &Path, copy: &Path) -> Result<Zxid, StorageError> {
    let wals = super::record_files::wals(database)?.into_iter();
    wals.chain([copy.into()]).try_fold(Zxid::ZERO, |highest, path| match highest_in(salt, &path) {
        Ok(found) => Ok(found.max(highest)),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(highest),
        Err(cause) => Err(StorageError::io("read", path, cause)),
    })
}

fn highest_in(salt: u64, path: &Path) -> io::Result<Zxid> {
    let (file, mut window, mut highest) = (File::open(path)?, Vec::new(), Zxid::ZERO);
    while (&file).take(WINDOW_BYTES).read_to_end(&mut window)? > 0 {
        highest = memchr::memmem::find_iter(&window, &salt.to_le_bytes())
            .filter_map(|start| decode(salt, &window[start..]))
            .fold(highest, Zxid::max);
        window.drain(..window.len().saturating_sub(SEAL_BYTES));
    }
    Ok(highest)
}

fn decode(salt: u64, bytes: &[u8]) -> Option<Zxid> {
    let zxid = u64::from_le_bytes(*bytes[size_of_val(&salt)..].first_chunk()?).into();
    bytes.starts_with(&encode(salt, zxid)).then_some(zxid)
}
