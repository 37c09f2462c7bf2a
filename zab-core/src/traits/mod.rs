//! The seams between the layers.

mod election;
mod log_store;
mod snapshotter;
mod state_machine;
mod storage_error;
mod transport;

pub use election::{Candidacy, Election, ElectionOutput, Notification, Stance, Vote};
pub use log_store::{LogState, LogStore};
pub use snapshotter::{SnapshotWriter, Snapshotter};
pub use state_machine::{Change, Footprint, Snapshot, StateMachine};
pub use storage_error::StorageError;
pub use transport::{ByteStream, Connection, Lane, Transport};
