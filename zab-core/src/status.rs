//! What a server says of itself.

use std::sync::Arc;

use crate::{Epoch, Membership, ServerId};

/// A server's part in the ensemble at one moment.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
#[non_exhaustive]
pub struct Status {
    /// What it is doing.
    pub role: Role,
    /// The leader that it has settled on, possibly itself.
    pub leader: Option<ServerId>,
    /// The epoch of the last leader whose history it took.
    pub epoch: Epoch,
    /// Whether it has caught up with an established leader and is a member.
    pub serving: bool,
    /// The last membership that it has delivered.
    pub membership: Arc<Membership>,
    /// On a leader, whether it is holding requests back so as to hand over.
    pub handing_over: bool,
    /// On a leader, the voting followers that have caught up.
    pub synced_followers: usize,
    /// On a leader, the other servers that have caught up.
    pub synced_observers: usize,
}

/// The role that a server has taken.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub enum Role {
    /// Waiting for the founders, or electing a leader.
    #[default]
    Looking,
    /// Logging and acknowledging a leader's proposals.
    Following,
    /// Receiving a leader's committed entries.
    Observing,
    /// Ordering all writes, or about to.
    Leading,
}
