//! The backends that this build offers. No other module mentions a cargo feature.

#[cfg(not(feature = "tcp"))]
compile_error!("zab-server needs a transport: enable the `tcp` feature");
#[cfg(not(feature = "file"))]
compile_error!("zab-server needs a log store: enable the `file` feature");

#[cfg(feature = "prometheus")]
mod prometheus;

use std::path::Path;
use std::sync::Arc;

use zab_core::{LogStore, PeerAddress, StorageError, Transport};
use zab_net::ListenError;

/// A value of `zab.transport`.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum TransportKind {
    /// Plain TCP.
    #[cfg(feature = "tcp")]
    Tcp,
}

impl TransportKind {
    pub(crate) async fn bind(self, at: &PeerAddress) -> Result<Arc<dyn Transport>, ListenError> {
        match self {
            #[cfg(feature = "tcp")]
            Self::Tcp => Ok(Arc::new(zab_net::TcpTransport::bind(at).await?)),
        }
    }
}

/// A value of `zab.logStore`.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum LogStoreKind {
    /// Segment files.
    #[cfg(feature = "file")]
    File,
}

impl LogStoreKind {
    /// Blocks.
    pub(crate) fn open(self, dir: &Path) -> Result<Arc<dyn LogStore>, StorageError> {
        match self {
            #[cfg(feature = "file")]
            Self::File => Ok(Arc::new(zab_storage::FileLog::open(dir)?)),
        }
    }
}

/// The transports by name, the default first.
pub(crate) const TRANSPORTS: &[(&str, TransportKind)] = &[
    #[cfg(feature = "tcp")]
    ("tcp", TransportKind::Tcp),
];

/// The log stores by name, the default first.
pub(crate) const LOG_STORES: &[(&str, LogStoreKind)] = &[
    #[cfg(feature = "file")]
    ("file", LogStoreKind::File),
];

/// Whether metrics can be exported.
pub(crate) const PROMETHEUS: bool = cfg!(feature = "prometheus");

/// Gives the process's metrics in Prometheus's text format.
pub(crate) type RenderMetrics = fn() -> String;

/// Starts recording the process's metrics, if this build can export them.
pub(crate) fn record_metrics() -> Option<RenderMetrics> {
    cfg_select! {
        feature = "prometheus" => prometheus::install(),
        _ => None,
    }
}
