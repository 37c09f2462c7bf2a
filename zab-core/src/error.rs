//! Why a node cannot start or go on.

use std::io;
use std::sync::Arc;

use crate::protocol::Fatal;
use crate::{ClusterId, ServerId, StorageError, Zxid};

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
    #[error("there is a snapshot at {0}, but the log and the identity record are missing")]
    LogMissing(Zxid),
    /// The log has been compacted, and no snapshot stands for the part that was dropped.
    #[error("the log starts after {0}, and the snapshot that covers the rest is missing")]
    SnapshotMissing(Zxid),
    /// The storage is damaged, and the other servers are too few to readmit this one.
    #[error(
        "{0}; the other servers are no quorum, so they cannot replace the data: restore it, or \
         use `recover` on an intact server"
    )]
    Irreplaceable(Box<NodeError>),
    /// Founders cannot be excused, because the founding is over.
    #[error("this server already belongs to cluster {0}")]
    AlreadyFounded(ClusterId),
    /// A new cluster cannot be founded from a blank server.
    #[error("this server holds no history to found a cluster from")]
    NothingStored,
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
    /// Whether history that was durable here is gone.
    pub(crate) fn is_damage(&self) -> bool {
        use NodeError::*;
        matches!(self, Storage(StorageError::Damaged { .. }) | LogMissing(_) | SnapshotMissing(_))
    }

    pub(crate) fn in_snapshot(zxid: Zxid) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Snapshot { zxid, cause: Arc::new(cause) }
    }
}
