//! The backends that this build offers. No other module mentions a cargo feature.

#[cfg(not(feature = "tcp"))]
compile_error!("zab-server needs a transport: enable the `tcp` feature");
#[cfg(not(feature = "file"))]
compile_error!("zab-server needs a log store: enable the `file` feature");

/// A value of `zab.transport`.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum TransportKind {
    /// Plain TCP.
    #[cfg(feature = "tcp")]
    Tcp,
}

/// A value of `zab.logStore`.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum LogStoreKind {
    /// Segment files.
    #[cfg(feature = "file")]
    File,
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
