use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use crate::Zxid;

/// Why a [`LogStore`](crate::LogStore) or a [`Snapshotter`](crate::Snapshotter) failed.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StorageError {
    /// The operating system refused or failed.
    #[error("cannot {action} {path}: {cause}")]
    Io {
        /// What was tried, as a verb.
        action: &'static str,
        /// On which file or directory.
        path: PathBuf,
        /// What the system said.
        cause: Arc<io::Error>,
    },
    /// Another process is using the directory.
    #[error("{dir} is locked by another process; stop it, or give this server its own directory")]
    Locked {
        /// The directory.
        dir: PathBuf,
    },
    /// Data that was durable has changed or gone. This is never a torn write.
    #[error("{path} is damaged: {reason}")]
    Damaged {
        /// The damaged or missing file.
        path: PathBuf,
        /// What is wrong, and where in the file.
        reason: String,
    },
    /// A later release wrote the file.
    #[error(
        "{path} has format version {version}, which is unknown to this release; use the release \
         that wrote it"
    )]
    UnknownVersion {
        /// The file.
        path: PathBuf,
        /// The version that it names.
        version: u32,
    },
    /// The directory holds the log of another kind of store.
    #[error("{dir} was written by the `{store}` log store; open it with that one")]
    OtherStore {
        /// The directory.
        dir: PathBuf,
        /// The name of the store that wrote it.
        store: &'static str,
    },
    /// The caller named a position or a snapshot that the store does not hold.
    #[error("the store holds nothing at {0}")]
    NotHeld(Zxid),
    /// The caller appended a batch that does not continue the log.
    #[error("a batch that follows {prev} cannot continue a log that ends at {last}")]
    Gap {
        /// What the batch follows.
        prev: Zxid,
        /// Where the log ends.
        last: Zxid,
    },
    /// The store was used after it was closed.
    #[error("the store is closed")]
    Closed,
}

impl StorageError {
    /// An [`Io`](Self::Io) error.
    pub fn io(action: &'static str, path: impl Into<PathBuf>, cause: io::Error) -> Self {
        Self::Io { action, path: path.into(), cause: Arc::new(cause) }
    }
}
