//! Zab, ZooKeeper's atomic broadcast: every server of an ensemble applies the same changes in the
//! same order, and none that was acknowledged is lost while a quorum keeps its disks.
//!
//! Write a [`StateMachine`] and start a [`Node`] with it on each server. The other traits are the
//! layers below, which sibling crates implement:
//!
//! | Trait | Job | Crate |
//! |---|---|---|
//! | [`Transport`] | Connects the servers | `zab-net` |
//! | [`LogStore`], [`Snapshotter`] | Keep the history | `zab-storage` |
//! | [`Election`] | Nominates a leader | `zab-election` |
//!
//! [`protocol`] is Zab itself, free of I/O. A node is only its driver.

mod batch;
mod config;
mod error;
mod format;
mod founders;
mod identity;
mod image;
mod membership;
mod message;
mod node;
pub mod protocol;
mod record;
mod requests;
mod status;
mod storage;
mod traits;
mod zxid;

pub use batch::{Batch, BatchBuilder, Entry, MAX_CHANGE_BYTES};
pub use config::Config;
pub use error::NodeError;
pub use format::FormatError;
pub use founders::{excuse_founders, refound, stored_rank};
pub use identity::{Boot, ClusterId, Incarnation, Peer, ServerId};
pub use membership::{Member, Membership, PeerAddress, Roster, RosterChange, VotingPower};
pub use node::{Backends, ControlError, Node, RequestError, describe_metrics};
pub use record::{Founding, Record};
pub use requests::{MAX_REQUEST_BYTES, Origin, Requests};
pub use status::{Role, Status};
pub use traits::*;
pub use zxid::{Epoch, Rank, Zxid};
