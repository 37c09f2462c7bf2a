//! RocksDB's write-ahead logs (WALs) and its own manifest, as the files of records that they are.
//!
//! ```text
//! file   = blocks of 32 KiB, each a row of records
//! record = checksum:u32 length:u16 type:u8 payload         (little-endian)
//! ```
//!
//! There are two kinds of bad record that RocksDB must be helped past.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use zab_core::StorageError;

const BLOCK_BYTES: u64 = 32 << 10;
const HEADER_BYTES: usize = 7;
const SECTOR_BYTES: u64 = 512;
/// The types of the records in a reused file, which we never have.
const REUSED_TYPES: [u8; 6] = [5, 6, 7, 8, 11, 131];

pub(super) fn wals(database: &Path) -> Result<Vec<PathBuf>, StorageError> {
    list(database, |name| name.ends_with(".log"))
}

fn manifests(database: &Path) -> Result<Vec<PathBuf>, StorageError> {
    list(database, |name| name.starts_with("MANIFEST-"))
}

fn list(database: &Path, is_wanted: fn(&str) -> bool) -> Result<Vec<PathBuf>, StorageError> {
    let names = fs::read_dir(database)
        .and_then(|entries| entries.map(|it| Ok(it?.file_name())).collect::<io::Result<Vec<_>>>());
    let names = match names {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Vec::new(),
        names => names.map_err(|cause| StorageError::io("list", database, cause))?,
    };
    let wanted = names.into_iter().filter(|name| name.to_str().is_some_and(is_wanted));
    Ok(wanted.map(|name| database.join(name)).collect())
}

/// RocksDB reads a record that claims to be from a reused file over and over, for ever. With that
/// bad byte cleared, the record fails its checksum like any other.
pub(super) fn clear_reused_types(database: &Path) -> Result<(), StorageError> {
    [wals(database)?, manifests(database)?].concat().iter().try_for_each(|path| {
        clear_reused_types_in(path).map_err(|cause| StorageError::io("check", path, cause))
    })
}

fn clear_reused_types_in(path: &Path) -> io::Result<()> {
    let (file, mut block, mut start) = (File::open(path)?, Vec::new(), 0);
    while (&file).take(BLOCK_BYTES).read_to_end(&mut block)? > 0 {
        if let Some(offset) = reused_type_in(&block) {
            File::options().write(true).open(path)?.write_all_at(&[0], start + offset as u64)?;
        }
        start += BLOCK_BYTES;
        block.clear();
    }
    Ok(())
}

/// The first is enough: RocksDB leaves a block at its first bad record.
fn reused_type_in(block: &[u8]) -> Option<usize> {
    let mut end = 0;
    loop {
        let [.., low, high, kind] = *block.get(end..)?.first_chunk::<HEADER_BYTES>()?;
        // Going past one that was cleared would change more of a damaged file at every opening.
        if kind == 0 {
            return None;
        }
        if REUSED_TYPES.contains(&kind) {
            return Some(end + HEADER_BYTES - 1);
        }
        end += HEADER_BYTES + usize::from(u16::from_le_bytes([low, high]));
    }
}

/// Runs `open`, and if that finds damage, tries it without the blank sectors that end a manifest.
///
/// A power cut can leave a file longer than the data that reached it. RocksDB forgives a last record
/// that is cut short, but not one that ends in zeros. Whether the record was needed is shown by the
/// chain of batches, as ever.
pub(super) fn despite_torn_manifest<T>(
    database: &Path,
    open: impl Fn() -> Result<T, StorageError>,
) -> Result<T, StorageError> {
    let damage = match open() {
        Err(damage @ StorageError::Damaged { .. }) => damage,
        outcome => return outcome,
    };
    for path in manifests(database)? {
        let failed = |cause| StorageError::io("trim", &path, cause);
        let resize = |bytes| File::options().write(true).open(&path)?.set_len(bytes);
        let (written, length) = written_and_length(&path).map_err(failed)?;
        if written < length {
            resize(written).map_err(failed)?;
            match open() {
                Ok(opened) => return Ok(opened),
                Err(_) => resize(length).map_err(failed)?,
            }
        }
    }
    Err(damage)
}

/// Where the last sector that is not blank ends, and where the file does.
fn written_and_length(path: &Path) -> io::Result<(u64, u64)> {
    let (file, mut sector) = (File::open(path)?, Vec::new());
    let (mut written, mut length) = (0, 0);
    while (&file).take(SECTOR_BYTES).read_to_end(&mut sector)? > 0 {
        length += sector.len() as u64;
        if sector.drain(..).any(|byte| byte != 0) {
            written = length;
        }
    }
    Ok((written, length))
}
