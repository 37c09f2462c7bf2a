//! The backends that this build offers. No other module mentions a cargo feature.

#[cfg(not(any(feature = "tcp", feature = "quic")))]
compile_error!("zab-server needs a transport: enable the `tcp` or the `quic` feature");
#[cfg(not(feature = "file"))]
compile_error!("zab-server needs a log store: enable the `file` feature");

#[cfg(feature = "prometheus")]
mod prometheus;
mod transports;

use std::path::Path;
use std::sync::Arc;

pub(crate) use transports::TRANSPORTS;
pub use transports::TransportKind;
use zab_core::{LogStore, StorageError};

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
