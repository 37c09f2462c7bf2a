//! `zab-server convert`: moves a stopped server's log to the store that `zab.logStore` names.
//!
//! The copy is made in a directory beside the log, and takes its place in one atomic step. So the
//! server has its whole history at every moment, and stays the same incarnation.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use rustix::fs::{CWD, RenameFlags, renameat_with};
use zab_core::StorageError;
use zab_storage::{FileSnapshots, LogFormat, copy_log};

use super::{ConfigSource, Outcome};
use crate::backends::{self, LogStoreKind};
use crate::server::log_dir;

pub(super) async fn convert(source: ConfigSource) -> Outcome {
    let config = source.load()?;
    let (dir, new) = (log_dir(&config), config.log_store);
    let format = LogFormat::of(&dir)?.ok_or_else(|| format!("{} holds no log", dir.display()))?;
    // A server takes this lock before it opens its log.
    let _lock = FileSnapshots::open(config.snapshot_dir())?;
    // If the directory is a link, the log must stay on the disk that it leads to.
    let dir = dir.canonicalize().map_err(|cause| StorageError::io("find", &dir, cause))?;
    let spare = dir.with_added_extension("converting");

    discard(&spare)?;
    if format != new.format() {
        let old = LogStoreKind::reading(format).ok_or_else(|| {
            format!("cannot read {}: {}", dir.display(), backends::not_built(format.name()))
        })?;
        refuse_other_files(&dir, format)?;
        copy(old, &dir, new, &spare).await.map_err(|error| {
            format!("{error}; the log is still in the `{}` store", format.name())
        })?;
        renameat_with(CWD, &dir, CWD, &spare, RenameFlags::EXCHANGE)
            .map_err(|cause| StorageError::io("swap the copy with", &dir, cause.into()))?;
        discard(&spare)?;
    }
    let (dir, store) = (dir.display(), new.format().name());
    Ok(writeln!(io::stdout(), "{dir} is in the `{store}` store. Start the server.")?)
}

/// The whole directory is about to be deleted.
fn refuse_other_files(dir: &Path, format: LogFormat) -> Outcome {
    let failed = |cause| StorageError::io("list", dir, cause);
    for entry in fs::read_dir(dir).map_err(failed)? {
        let entry = entry.map_err(failed)?;
        if !format.owns(&entry.file_name().to_string_lossy()) {
            let path = entry.path();
            return Err(format!("{path:?} is not part of the log; move it elsewhere first").into());
        }
    }
    Ok(())
}

async fn copy(old: LogStoreKind, from: &Path, new: LogStoreKind, to: &Path) -> Outcome {
    let original = old.open(from)?;
    let state = original.state().await?;
    let copy = new.open(to)?;
    fs::set_permissions(to, from.metadata()?.permissions())?;
    copy_log(&*original, &*copy).await?;
    copy.close(state.committed).await?;
    drop(copy);
    // Opening reads every batch back.
    if new.open(to)?.state().await? != state {
        return Err(format!("the copy in {} differs from the log", to.display()).into());
    }
    Ok(original.close(state.committed).await?)
}

/// Deletes an unfinished copy, or the log that a copy has replaced.
fn discard(spare: &Path) -> Result<(), StorageError> {
    let parent = spare.parent().expect("it lies beside the log");
    // Until the swap is durable, a power cut could make this the log again.
    let synced = File::open(parent).and_then(|parent| parent.sync_all());
    synced.map_err(|cause| StorageError::io("sync", parent, cause))?;
    match fs::remove_dir_all(spare) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome.map_err(|cause| StorageError::io("remove", spare, cause)),
    }
}
