//! Peer transports for Zab: implementations of [`zab_core::Transport`].
//!
//! - `TcpTransport` (feature `tcp`, on by default) connects processes, in plain text.
//! - [`MemoryNetwork`] connects nodes that share a process.

mod listen;
mod memory;
#[cfg(feature = "tcp")]
mod tcp;

pub use listen::{ListenError, listen};
pub use memory::{MemoryNetwork, MemoryTransport};
#[cfg(feature = "tcp")]
pub use tcp::TcpTransport;
