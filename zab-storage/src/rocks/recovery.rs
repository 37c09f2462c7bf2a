//! Checks the database on opening, and tells a torn tail from damage.

use zab_core::{StorageError, Zxid};

use super::database::{self, Database};
use super::run::{Manifest, Run};
use super::seal;
use crate::disk::Directory;
use crate::manifest::Part;

/// The log that an earlier process left, with its base moved up to `covered` if that is part of its
/// history. Damage below the base does not count. Changes no intact record.
pub(super) fn recover(dir: &Directory, covered: Zxid) -> Result<Manifest, StorageError> {
    let mut manifest = match Manifest::load(dir)? {
        Some(manifest) => manifest,
        None if dir.list()?.iter().any(|name| name == database::NAME) => {
            let reason = "it is missing, though there is a database beside it".into();
            return Err(StorageError::Damaged { path: dir.path_of(Run::MANIFEST), reason });
        }
        None => Manifest::default(),
    };
    let Some(active) = manifest.segments.last_mut() else { return Ok(manifest) };
    let database = Database::inspect(dir)?;
    let (wals, copy) = (dir.path_of(database::NAME), dir.path_of(seal::COPY_NAME));
    active.last = active.last.max(seal::highest(active.salt, &wals, &copy)?);

    if covered > manifest.base && ends_a_batch(&database, &manifest, covered)? {
        manifest.drop_through(covered);
    }
    follow_chain(&database, &mut manifest)?;
    Ok(manifest)
}

/// Opens a recovered database for writing. RocksDB reads its WALs again for that, and takes a read
/// that fails for the end of the file, so the chain is followed again too.
pub(super) fn take_over(
    dir: &Directory,
    manifest: &mut Manifest,
) -> Result<Database, StorageError> {
    let database = Database::open(dir)?;
    if let Err(error) = follow_chain(&database, manifest) {
        // The WALs have gone, and their seals with them.
        manifest.save(dir)?;
        return Err(error);
    }
    Ok(database)
}

/// Checks that each run is whole, and extends the last one over all that follows it.
fn follow_chain(database: &Database, manifest: &mut Manifest) -> Result<(), StorageError> {
    let (base, count) = (manifest.base, manifest.segments.len());
    for (position, run) in manifest.segments.iter_mut().enumerate() {
        let mut last = run.after.max(base);
        let mut batches = database.batches(run, last);
        // What follows a finished run's end was cut. What follows the last seal counts if it is
        // there: a group is one record, which RocksDB gives whole or not at all.
        while (last < run.last || position + 1 == count)
            && let Some((batch, hint)) = batches.next().transpose()?
        {
            last = batch.last();
            manifest.committed = manifest.committed.max(hint);
        }
        if last < run.last {
            return Err(database.lost_after(last));
        }
        run.last = last;
    }
    Ok(())
}

/// Whether what is left of the log shows that one of its batches ends at `zxid`.
fn ends_a_batch(
    database: &Database,
    manifest: &Manifest,
    zxid: Zxid,
) -> Result<bool, StorageError> {
    let run = manifest.segments.iter().rfind(|run| run.after <= zxid);
    let Some(run) = run else { return Ok(false) };
    let is_followed = || {
        let next = database.batches(run, zxid).next();
        matches!(next, Some(Ok((batch, _))) if batch.prev() == zxid)
    };
    Ok(run.after == zxid || is_followed() || database.has_batch(run, zxid)?)
}
