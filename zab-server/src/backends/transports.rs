//! The transports that this build offers.

use std::sync::Arc;

use zab_core::{PeerAddress, Transport};
use zab_net::{Credentials, ListenError, PlainText};

/// A value of `zab.transport`.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum TransportKind {
    /// TCP, with TLS if there are keys.
    #[cfg(feature = "tcp")]
    Tcp,
    /// QUIC.
    #[cfg(feature = "quic")]
    Quic,
}

/// The transports by name, the default first.
pub(crate) const TRANSPORTS: &[(&str, TransportKind)] = &[
    #[cfg(feature = "tcp")]
    ("tcp", TransportKind::Tcp),
    #[cfg(feature = "quic")]
    ("quic", TransportKind::Quic),
];

impl TransportKind {
    /// Whether it can talk in plain text.
    pub(crate) fn has_plain_text(self) -> bool {
        match self {
            #[cfg(feature = "tcp")]
            Self::Tcp => true,
            #[cfg(feature = "quic")]
            Self::Quic => false,
        }
    }

    /// Opens the peer ports. A transport that has no plain text needs `credentials`.
    pub(crate) async fn bind(
        self,
        at: &PeerAddress,
        credentials: Option<(Credentials, PlainText)>,
    ) -> Result<Arc<dyn Transport>, ListenError> {
        Ok(match self {
            #[cfg(feature = "tcp")]
            Self::Tcp => match credentials {
                Some((credentials, plain_text)) => {
                    let tls = zab_net::TlsTransport::bind(at, credentials).await?;
                    Arc::new(tls.with_plain_text(plain_text))
                }
                None => Arc::new(zab_net::TcpTransport::bind(at).await?),
            },
            #[cfg(feature = "quic")]
            Self::Quic => {
                let (credentials, _) = credentials.expect("QUIC has no plain text");
                Arc::new(zab_net::QuicTransport::bind(at, credentials).await?)
            }
        })
    }
}
