//! ZooKeeper's atomic broadcast.
#![allow(dead_code)]

mod batch;
mod config;
mod format;
mod identity;
mod membership;
mod record;
mod requests;
mod status;
mod traits;
mod zxid;

pub use batch::{Batch, BatchBuilder, Entry, MAX_CHANGE_BYTES};
pub use config::Config;
pub use format::FormatError;
pub use identity::{Boot, ClusterId, Incarnation, Peer, ServerId};
pub use membership::{Member, Membership, PeerAddress, Roster, VotingPower};
pub use record::{Founding, Record};
pub use requests::{MAX_REQUEST_BYTES, Origin, Requests};
pub use status::{Role, Status};
pub use traits::*;
pub use zxid::{Epoch, Rank, Zxid};
