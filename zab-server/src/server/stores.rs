//! Where the data lives, and what must hold before it is touched.

use std::path::Path;
use std::sync::Arc;

use zab_core::{LogStore, Snapshotter, StorageError};
use zab_storage::FileSnapshots;

use super::ServerError;
use crate::config::Config;

const OURS: &str = "zab";
const ZOOKEEPERS: &str = "version-2";

pub(super) struct Stores {
    pub log: Arc<dyn LogStore>,
    pub snapshots: Arc<dyn Snapshotter>,
}

impl Stores {
    /// Locks and opens both stores, creating them on a first start. Blocks.
    pub fn open(config: &Config) -> Result<Self, ServerError> {
        for dir in [&config.data_dir, &config.data_log_dir] {
            if exists(&dir.join(ZOOKEEPERS))? && !exists(&dir.join(OURS))? {
                return Err(ServerError::ZooKeeperData(dir.join(ZOOKEEPERS)));
            }
        }
        let log_dir = config.data_log_dir.join(OURS).join("log");
        let snapshot_dir = config.data_dir.join(OURS).join("snapshots");

        if !exists(&snapshot_dir)? {
            // The log comes into being first, so snapshots without one always mean a lost log.
            let log = config.log_store.open(&log_dir)?;
            return Ok(Self { log, snapshots: Arc::new(FileSnapshots::open(&snapshot_dir)?) });
        }
        // Opening the log writes to it, so the other lock is taken before that.
        let snapshots = Arc::new(FileSnapshots::open(&snapshot_dir)?);
        if !exists(&log_dir)? {
            return Err(ServerError::LogMissing { log: log_dir, snapshots: snapshot_dir });
        }
        Ok(Self { log: config.log_store.open(&log_dir)?, snapshots })
    }
}

fn exists(path: &Path) -> Result<bool, StorageError> {
    path.try_exists().map_err(|cause| StorageError::io("look for", path, cause))
}
