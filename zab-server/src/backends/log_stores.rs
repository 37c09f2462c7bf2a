//! The log stores that this build offers.

use std::path::Path;
use std::sync::Arc;

use zab_core::{LogStore, StorageError};
use zab_storage::LogFormat;

/// A value of `zab.logStore`.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum LogStoreKind {
    /// Segment files.
    #[cfg(feature = "file")]
    File,
    /// RocksDB.
    #[cfg(feature = "rocksdb")]
    RocksDb,
}

/// The log stores by name, the default first.
pub(crate) const LOG_STORES: &[(&str, LogStoreKind)] = &[
    #[cfg(feature = "file")]
    (LogFormat::File.name(), LogStoreKind::File),
    #[cfg(feature = "rocksdb")]
    (LogFormat::RocksDb.name(), LogStoreKind::RocksDb),
];

impl LogStoreKind {
    /// The store that reads this format, if it was built.
    pub(crate) fn reading(format: LogFormat) -> Option<Self> {
        LOG_STORES.iter().map(|(_, kind)| *kind).find(|kind| kind.format() == format)
    }

    pub(crate) fn format(self) -> LogFormat {
        match self {
            #[cfg(feature = "file")]
            Self::File => LogFormat::File,
            #[cfg(feature = "rocksdb")]
            Self::RocksDb => LogFormat::RocksDb,
        }
    }

    /// Blocks.
    pub(crate) fn open(self, dir: &Path) -> Result<Arc<dyn LogStore>, StorageError> {
        match self {
            #[cfg(feature = "file")]
            Self::File => Ok(Arc::new(zab_storage::FileLog::open(dir)?)),
            #[cfg(feature = "rocksdb")]
            Self::RocksDb => Ok(Arc::new(zab_storage::RocksLog::open(dir)?)),
        }
    }
}
