//! ZooKeeper's client protocol: its records, and nothing of what they mean.
//!
//! Decoding borrows from the frame and never allocates. Paths and names stay bytes, because a
//! read of a path that is not UTF-8 must simply find nothing.

mod codes;
mod handshake;
mod jute;
mod records;
pub mod reply;
mod request;
mod write;

pub use codes::{ErrorCode, EventKind, opcode};
pub use handshake::{ConnectRequest, ConnectResponse, Password};
pub use jute::{Malformed, Reader, put_buffer, put_nullable, put_sized};
pub use records::{AclEntry, AclList, Paths, Permissions, SessionId, Stat};
pub use request::{Frame, Query, Request, SetWatches};
pub use write::{Create, CreateMode, Multi, Operation, Write};
