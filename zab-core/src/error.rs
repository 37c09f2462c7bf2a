//! Why a node cannot start or go on.

use std::io;

use crate::protocol::Fatal;
use crate::{ClusterId, ServerId, StorageError, Zxid};
use std::sync::Arc;

/// A fault that ends a node. It has sent nothing that its storage does not back.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum NodeError {
    /// The log or the snapshot store failed.
    #[error(transparent)]
    Storage(#[from] StorageError),
    /// The protocol found that going on would be unsafe.
    #[error(transparent)]
    Protocol(#[from] Fatal),
    /// The settings cannot work.
    #[error("invalid configuration: {0}")]
    Config(&'static str),
    /// The storage is another server's.
    #[error(
        "the stored data belongs to server {stored}, but this is server {configured}; correct \
         the id, or give this server its own directories"
    )]
    WrongServer {
        /// Whose it is.
        stored: ServerId,
        /// Who tried to open it.
        configured: ServerId,
    },
    /// Snapshots exist, but the log store that went with them is empty.
    #[error(
        "there is a snapshot at {0} but no log or identity record; restore the log directory or, \
         if the other servers have a leader, move the snapshots aside to copy theirs"
    )]
    LogMissing(Zxid),
    /// The log has been compacted, and no snapshot stands for the part that was dropped.
    #[error(
        "the log starts after {0} and no snapshot covers the rest; restore the snapshots or, if \
         the other servers have a leader, move this server's data aside to copy theirs"
    )]
    SnapshotMissing(Zxid),
    /// A snapshot could not be written or read.
    #[error("snapshot {zxid}: {cause}")]
    Snapshot {
        /// Which snapshot.
        zxid: Zxid,
        /// What went wrong.
        cause: Arc<io::Error>,
    },
    /// A snapshot comes from another history than the log.
    #[error("snapshot {zxid} belongs to another cluster, {cluster}; were directories mixed up?")]
    ForeignSnapshot {
        /// Which snapshot.
        zxid: Zxid,
        /// Whose it is.
        cluster: ClusterId,
    },
    /// The node's task, or work that it started, panicked or lost its runtime.
    #[error("the node's task ended abruptly")]
    Aborted,
}

impl NodeError {
    pub(crate) fn in_snapshot(zxid: Zxid) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Snapshot { zxid, cause: Arc::new(cause) }
    }
}
