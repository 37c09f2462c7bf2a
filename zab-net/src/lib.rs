//! Peer transports for Zab: implementations of [`zab_core::Transport`].
//!
//! | Feature | Gives |
//! |---|---|
//! | none | [`MemoryNetwork`], for nodes that share a process |
//! | `tcp` (default) | `TcpTransport`: plain text |
//! | `tls` | `TlsTransport`: TCP with mutual TLS |
//! | `quic` | `QuicTransport` |
//! | `identity` | `Credentials`, from a `ClusterSecret` or `Certificates`; part of `tls` and `quic` |
//! | `conformance` | `conformance::check_transport`, for a transport of your own |
//!
//! ```
//! use tokio::io::{AsyncReadExt, AsyncWriteExt};
//! use zab_core::{Lane, PeerAddress, ServerId, Transport};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> std::io::Result<()> {
//! let network = zab_net::MemoryNetwork::new();
//! let (one, two) = (network.join(ServerId(1)), network.join(ServerId(2)));
//!
//! let ignored = PeerAddress { host: String::new(), main_port: 0, side_port: 0 };
//! one.dial(ServerId(2), &ignored, Lane::Main).await?.stream.write_u8(7).await?;
//! assert_eq!(two.accept().await?.stream.read_u8().await?, 7);
//! # Ok(()) }
//! ```

#[cfg(feature = "conformance")]
pub mod conformance;
#[cfg(any(feature = "tcp", feature = "quic"))]
mod dial;
#[cfg(any(feature = "tls", feature = "quic"))]
mod handshakes;
#[cfg(feature = "identity")]
#[cfg_attr(not(any(feature = "tls", feature = "quic")), expect(dead_code))]
mod identity;
mod listen;
mod memory;
#[cfg(feature = "quic")]
mod quic;
#[cfg(feature = "tcp")]
mod tcp;
#[cfg(feature = "tls")]
mod tls;

#[cfg(feature = "identity")]
pub use identity::{
    Certificates, ClusterSecret, Credentials, Keys, KeysError, NamesHost, PlainText, SecretError,
};
pub use listen::{ListenError, listen};
pub use memory::{MemoryNetwork, MemoryTransport};
#[cfg(feature = "quic")]
pub use quic::QuicTransport;
#[cfg(feature = "identity")]
pub use rustls;
#[cfg(feature = "tcp")]
pub use tcp::TcpTransport;
#[cfg(feature = "tls")]
pub use tls::TlsTransport;

#[cfg(all(doctest, feature = "conformance", feature = "quic"))]
#[doc = include_str!("../README.md")]
struct Readme;
