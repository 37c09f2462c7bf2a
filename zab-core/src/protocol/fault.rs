//! What can go wrong, sorted by what it ends: a link, a role or the server.

use minicbor::{Decode, Encode};

use crate::{ClusterId, Epoch, ServerId, Zxid};

/// Why a link is closed.
#[derive(Clone, Debug, Eq, Hash, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum PeerFault {
    /// The connection ended, or never came up.
    #[error("the connection closed")]
    Disconnected,
    /// Neither beats nor messages have come for the peer timeout.
    #[error("it has gone silent")]
    Silent,
    /// The peer is alive, but nothing moves on the link.
    #[error("its link has stalled")]
    Stalled,
    /// The peer has opened a newer link.
    #[error("it has reconnected")]
    Reconnected,
    /// The peer has another history altogether.
    #[error("it belongs to another cluster, {0}")]
    ForeignCluster(ClusterId),
    /// One side has promised an epoch above the leader's.
    #[error("epoch {promised} is already promised, so epoch {offered} is over")]
    EpochPassed {
        /// The leader's epoch.
        offered: Epoch,
        /// The learner's promise.
        promised: Epoch,
    },
    /// The learner claims a promise that no run of elections explains.
    #[error("it claims to have promised epoch {0}, which cannot be")]
    ImplausibleEpoch(Epoch),
    /// The learner is holding back compaction.
    #[error("it has fallen behind the log that is kept")]
    TooFarBehind,
    /// The leader could not read the snapshot that it was sending.
    #[error("the snapshot for it could not be read")]
    SnapshotUnreadable,
    /// The learner has forwarded far more than any server may.
    #[error("it has forwarded too much")]
    Flooding,
    /// A message is not allowed in the link's phase.
    #[error("it sent a message out of phase")]
    OutOfPhase,
    /// A message names a position that does not fit what came before.
    #[error("it named {named}, where the link stands at {expected}")]
    OutOfPlace {
        /// What it named.
        named: Zxid,
        /// The nearest position that would fit.
        expected: Zxid,
    },
    /// Forwarded requests are missing.
    #[error("it forwarded request {forwarded} when {expected} was next")]
    RequestGap {
        /// The sequence number that came.
        forwarded: u64,
        /// The one that was due.
        expected: u64,
    },
}

/// Why a server stops leading or following.
#[derive(Clone, Debug, Eq, Hash, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Departure {
    /// The link to the leader is closed.
    #[error("lost leader {0}: {1}")]
    LostLeader(ServerId, PeerFault),
    /// The leader no longer has, or never got, a quorum.
    #[error("no quorum follows this server")]
    NoQuorum,
    /// This server's own writes do not complete.
    #[error("the disk has stalled")]
    DiskStalled,
    /// The leader has named a successor, possibly itself in a new epoch.
    #[error("leadership passes to server {0}")]
    HandOver(ServerId),
    /// The server cannot go on at all.
    #[error(transparent)]
    Fatal(#[from] Fatal),
}

/// Why the protocol halts a server.
#[derive(Clone, Debug, Eq, Hash, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Fatal {
    /// The ensemble has lost committed entries that this server still holds.
    #[error(
        "the leader's history lacks entries after {cut}, though this server saw {committed} \
         committed; was an old data directory copied back onto other servers?"
    )]
    CommittedHistoryCut {
        /// Where the leader asked to cut.
        cut: Zxid,
        /// What this server knows to be committed.
        committed: Zxid,
    },
    /// No epoch is left.
    #[error("all {} epochs are spent", Epoch::MAX)]
    EpochsSpent,
}

/// Why a leader's operation was not begun. Nothing has changed.
#[derive(Clone, Debug, Decode, Encode, Eq, Hash, PartialEq, thiserror::Error)]
#[cbor(index_only)]
#[non_exhaustive]
pub enum Refusal {
    /// Only an established leader can do it.
    #[error("this server is not an established leader")]
    #[n(0)]
    NotLeader,
    /// Leadership can only pass to a voter that has caught up.
    #[error("no such voter has caught up with the leader")]
    #[n(1)]
    NoSuccessor,
    /// A change of membership must wait until the last one, or a hand-over, has ended.
    #[error("a change of membership or of leader is under way")]
    #[n(2)]
    ChangeInProgress,
    /// The configuration would undo the change.
    #[error("this ensemble follows its configured roster; edit that instead")]
    #[n(3)]
    RosterIsConfigured,
    /// The new roster could never form a quorum.
    #[error("the roster has no voter with any weight")]
    #[n(4)]
    NoVoters,
    /// The roster would not fit in a message.
    #[error("the roster takes more than 16 KiB")]
    #[n(5)]
    RosterTooLarge,
    /// The roster in force is not the one that the change replaces.
    #[error("the roster has changed since that version")]
    #[n(6)]
    StaleVersion,
    /// A change that must begin at once cannot.
    #[error("a new voter, or a quorum of the new roster, has not caught up with the leader")]
    #[n(7)]
    VotersNotReady,
}
