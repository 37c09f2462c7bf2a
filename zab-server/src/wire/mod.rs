//! ZooKeeper's client protocol: its records, and nothing of what they mean.
//!
//! Decoding borrows from the frame and never allocates. Paths and names stay bytes, because a
//! read of a path that is not UTF-8 must simply find nothing.

mod codes;
mod handshake;
mod jute;
mod query;
mod records;
pub mod reply;
mod request;
mod write;

pub use codes::{ErrorCode, EventKind, opcode};
pub use handshake::{ConnectRequest, ConnectResponse, Password};
pub use jute::{Malformed, Reader, put_buffer, put_nullable, put_sized};
pub use query::{MultiRead, Query, Read, SetWatches, WatchKind};
use records::multi_entry;
pub use records::{AclEntry, AclList, Paths, Permissions, SessionId, Stat};
pub use request::{Frame, Reconfig, Request};
pub use write::{Create, CreateMode, Lifetime, Multi, Operation, Write};
