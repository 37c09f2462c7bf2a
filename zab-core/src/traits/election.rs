use std::collections::BTreeSet;

use minicbor::{Decode, Encode};

use crate::{Membership, Peer, Rank, ServerId};

/// Phase 0: nominates a leader. Like the protocol that drives it, it does no I/O.
///
/// Safety never rests on an election: discovery refuses a nominee that may lack committed
/// entries, and lets one through per epoch. An election owes progress. While a quorum can talk,
/// it should soon have them all nominate one server that they do not outrank, and it should lead
/// latecomers to a leader that exists. Notifications may be lost, repeated or reordered.
pub trait Election: Send + 'static {
    /// Starts looking for a leader, or starts again because the candidacy has changed.
    fn start(&mut self, candidacy: Candidacy);

    /// Stops looking, and answers those who look with `stance` from now on. With `None` the server
    /// stays silent, because it is between roles and cannot vouch for its rank.
    fn settle(&mut self, stance: Option<Stance>);

    /// Takes in a peer's notification.
    fn on_notification(&mut self, from: Peer, notification: Notification);

    /// A peer has come within reach, and may have missed what was sent to it before.
    fn on_peer_heard(&mut self, peer: ServerId);

    /// One heartbeat has passed, while the server looks or leads.
    fn on_tick(&mut self);

    /// The next thing to do. Call it until it returns `None`, after any other call.
    fn poll(&mut self) -> Option<ElectionOutput>;
}

/// What a server brings to an election.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub struct Candidacy {
    /// The server itself.
    pub me: Peer,
    /// How recent its durable history is.
    pub rank: Rank,
    /// Whether its last role, as nominee or as learner, ended before it reached broadcast.
    pub is_retry: bool,
    /// The last membership in that history.
    pub membership: Membership,
    /// Whether it may be nominated. If not, it only backs others of at least its rank.
    pub stands: bool,
    /// Voters that seem to be down, whose votes are not worth a wait.
    pub absent: BTreeSet<ServerId>,
    /// Within this many ticks, all that back a nominee without a quorum are looking again.
    pub release_ticks: u32,
}

/// What an [`Election`] wants done.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub enum ElectionOutput {
    /// Tell every peer.
    Broadcast(Notification),
    /// Tell one peer.
    Send(ServerId, Notification),
    /// Lead, if this is the server's own id, or else follow.
    Nominate(ServerId),
}

/// What a server tells its peers about who should lead.
#[derive(Clone, Debug, Decode, Encode, Eq, Hash, PartialEq)]
pub struct Notification {
    /// The last round of voting that the sender took part in.
    #[n(0)]
    pub round: u64,
    /// Where it stands.
    #[n(1)]
    pub stance: Stance,
}

/// Whom a server backs.
#[derive(Clone, Debug, Decode, Encode, Eq, Hash, PartialEq)]
pub enum Stance {
    /// It has no leader, and this is the best vote that it knows.
    #[n(0)]
    Looking(#[n(0)] Option<Vote>),
    /// It has settled on another server.
    #[n(1)]
    Following(#[n(0)] ServerId),
    /// It has settled on itself.
    #[n(2)]
    Leading {
        /// The last membership in its history.
        #[n(0)]
        membership: Membership,
        /// Whether a quorum has taken its history and still follows it.
        #[n(1)]
        established: bool,
    },
}

/// A proposal for who should lead.
#[derive(Clone, Debug, Decode, Encode, Eq, Hash, PartialEq)]
pub struct Vote {
    /// Who.
    #[n(0)]
    pub candidate: ServerId,
    /// The candidate's rank.
    #[n(1)]
    pub rank: Rank,
    /// The candidate's membership, under which votes for it are tallied.
    #[n(2)]
    pub membership: Membership,
    /// Only in a [retry](Candidacy::is_retry): the round in which the candidate was last the
    /// nominee, or 0.
    #[n(3)]
    pub last_turn: Option<u64>,
}
