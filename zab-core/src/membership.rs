//! Who belongs to the ensemble, and the one test of what a quorum is.

use std::collections::BTreeMap;

use minicbor::{Decode, Encode};

use crate::{Incarnation, Peer, ServerId, Zxid};

/// Two rosters must fit in one message. This is room for over a hundred servers.
const MAX_ROSTER_BYTES: usize = 16 << 10;

/// Where a server listens for its peers.
#[derive(Clone, Debug, Decode, Encode, Eq, Hash, PartialEq)]
pub struct PeerAddress {
    /// A name or an IP address, without brackets. Names are resolved on every dial.
    #[n(0)]
    pub host: String,
    /// For links between leader and follower: ZooKeeper's quorum port.
    #[n(1)]
    pub main_port: u16,
    /// For votes and beats: ZooKeeper's election port.
    #[n(2)]
    pub side_port: u16,
}

impl PeerAddress {
    /// Whether this says "listen everywhere", which is no address to give to a peer.
    pub fn is_wildcard(&self) -> bool {
        self.host.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_unspecified())
    }
}

/// One server's place in a [`Roster`].
#[derive(Clone, Debug, Decode, Encode, Eq, Hash, PartialEq)]
pub struct Member {
    /// `None` for an observer.
    #[n(0)]
    pub vote: Option<VotingPower>,
    /// The incarnation whose answers count. `None` until the ensemble has admitted one.
    #[n(1)]
    pub incarnation: Option<Incarnation>,
    /// `None` where only each server's own configuration says so.
    #[n(2)]
    pub address: Option<PeerAddress>,
    /// The application's own word on this server, such as where its clients connect.
    #[n(3)]
    pub label: Option<String>,
}

impl Member {
    /// A voter of weight 1.
    pub fn voter() -> Self {
        Self { vote: Some(VotingPower { group: 0, weight: 1 }), ..Self::observer() }
    }

    /// A server that receives committed entries and counts in no quorum.
    pub fn observer() -> Self {
        Self { vote: None, incarnation: None, address: None, label: None }
    }

    /// The same member, listening at `address`.
    pub fn at(self, address: PeerAddress) -> Self {
        Self { address: Some(address), ..self }
    }
}

/// How much a voter counts. With one group and equal weights, a quorum is a majority.
#[derive(Clone, Copy, Debug, Decode, Encode, Eq, Hash, PartialEq)]
pub struct VotingPower {
    /// A quorum holds more than half of the weight in more than half of the groups.
    #[n(0)]
    pub group: u64,
    /// A voter of weight zero never leads.
    #[n(1)]
    pub weight: u32,
}

/// A list of servers: the `server.N` lines of a configuration.
#[derive(Clone, Debug, Decode, Default, Encode, Eq, Hash, PartialEq)]
#[cbor(transparent)]
pub struct Roster(pub BTreeMap<ServerId, Member>);

impl Roster {
    /// The ids of the voters.
    pub fn voters(&self) -> impl Iterator<Item = ServerId> {
        self.0.iter().filter(|(_, member)| member.vote.is_some()).map(|(id, _)| *id)
    }

    /// The ids, roles and weights alone: what every server's configuration must agree on.
    pub fn shape(&self) -> Self {
        let bare = |member: &Member| Member { vote: member.vote, ..Member::observer() };
        self.0.iter().map(|(id, member)| (*id, bare(member))).collect()
    }

    /// Whether this very incarnation is a voter.
    pub fn has_voter(&self, peer: Peer) -> bool {
        self.weight_of(peer).is_some()
    }

    /// Whether it is what a request for `wanted` leads to. The leader fills in incarnations, and
    /// the addresses that were not given.
    pub(crate) fn fulfils(&self, wanted: &Self) -> bool {
        self.shape() == wanted.shape()
            && self.0.values().zip(wanted.0.values()).all(|(member, wanted)| {
                let given = wanted.address.as_ref().filter(|address| !address.is_wildcard());
                member.label == wanted.label
                    && (given.is_none() || given == member.address.as_ref())
            })
    }

    pub(crate) fn has_weight(&self) -> bool {
        self.0.values().any(|member| member.vote.is_some_and(|vote| vote.weight > 0))
    }

    pub(crate) fn is_too_large(&self) -> bool {
        minicbor::to_vec(self).is_ok_and(|bytes| bytes.len() > MAX_ROSTER_BYTES)
    }

    fn weight_of(&self, peer: Peer) -> Option<u32> {
        let member = self.0.get(&peer.id)?;
        member.vote.filter(|_| member.incarnation == Some(peer.incarnation)).map(|vote| vote.weight)
    }

    pub(crate) fn is_quorum(&self, includes: &impl Fn(Peer) -> bool) -> bool {
        self.is_quorum_of_ids(|id, admitted| {
            admitted.is_some_and(|incarnation| includes(Peer { id, incarnation }))
        })
    }

    pub(crate) fn is_quorum_of_ids(
        &self,
        includes: impl Fn(ServerId, Option<Incarnation>) -> bool,
    ) -> bool {
        let mut groups = BTreeMap::<u64, (u64, u64)>::new();
        for (&id, member) in &self.0 {
            let Some(vote) = member.vote.filter(|vote| vote.weight > 0) else { continue };
            let (present, total) = groups.entry(vote.group).or_default();
            *total += u64::from(vote.weight);
            if includes(id, member.incarnation) {
                *present += u64::from(vote.weight);
            }
        }
        let won = groups.values().filter(|(present, total)| 2 * present > *total).count();
        2 * won > groups.len()
    }
}

impl FromIterator<(ServerId, Member)> for Roster {
    fn from_iter<I: IntoIterator<Item = (ServerId, Member)>>(members: I) -> Self {
        Self(members.into_iter().collect())
    }
}

/// A request for a new roster.
#[derive(Clone, Debug, Decode, Encode, Eq, Hash, PartialEq)]
pub struct RosterChange {
    /// The servers wanted.
    #[n(0)]
    pub roster: Roster,
    /// With a [version](Membership::version), the change begins at once and from that very
    /// roster, or not at all. Without one, it waits for its new voters to catch up.
    #[n(1)]
    pub replaces: Option<Zxid>,
}

impl From<Roster> for RosterChange {
    fn from(roster: Roster) -> Self {
        Self { roster, replaces: None }
    }
}

/// The roster in force or, while it is being changed, the old and the new one jointly.
///
/// The last membership in a server's history applies as soon as it is appended.
#[derive(Clone, Debug, Decode, Default, Encode, Eq, Hash, PartialEq)]
pub struct Membership {
    /// The roster in force.
    #[n(0)]
    pub current: Roster,
    /// The roster that is about to replace it.
    #[n(1)]
    pub next: Option<Roster>,
    /// The entry that put `current` in force, or zero for the founders.
    #[n(2)]
    pub version: Zxid,
}

impl Membership {
    /// Whether the peers for which `includes` holds form a quorum. Any two quorums share a voter.
    pub fn is_quorum(&self, includes: impl Fn(Peer) -> bool) -> bool {
        self.rosters().all(|roster| roster.is_quorum(&includes))
    }

    /// Whether this very incarnation is a voter.
    pub fn is_voter(&self, peer: Peer) -> bool {
        self.rosters().any(|roster| roster.has_voter(peer))
    }

    /// Whether this very incarnation may stand for election.
    pub fn may_lead(&self, peer: Peer) -> bool {
        self.rosters().any(|roster| roster.weight_of(peer).is_some_and(|weight| weight > 0))
    }

    /// The ids of the voters. During a change, one may appear twice.
    pub fn voters(&self) -> impl Iterator<Item = ServerId> {
        self.rosters().flat_map(Roster::voters)
    }

    /// A server's place in the newest roster that lists it.
    pub fn member(&self, id: ServerId) -> Option<&Member> {
        self.rosters().filter_map(|roster| roster.0.get(&id)).last()
    }

    /// The one or two rosters.
    pub fn rosters(&self) -> impl Iterator<Item = &Roster> {
        std::iter::once(&self.current).chain(&self.next)
    }
}

impl From<Roster> for Membership {
    fn from(current: Roster) -> Self {
        Self { current, next: None, version: Zxid::ZERO }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Servers 1, 2, ... with these groups and weights.
    fn roster(powers: &[(u64, u32)]) -> Roster {
        let member = |&(group, weight)| Member {
            vote: Some(VotingPower { group, weight }),
            incarnation: Some(Incarnation(7)),
            ..Member::observer()
        };
        (1..).map(ServerId).zip(powers.iter().map(member)).collect()
    }

    fn is_quorum(membership: &Membership, ids: &[u64]) -> bool {
        membership.is_quorum(|peer| ids.contains(&peer.id.0))
    }

    #[test]
    fn half_of_the_voters_is_no_quorum() {
        let four = roster(&[(0, 1); 4]).into();
        assert!(!is_quorum(&four, &[1, 2]));
        assert!(is_quorum(&four, &[1, 2, 4]));
    }

    #[test]
    fn observers_and_voters_that_were_never_admitted_add_nothing() {
        let mut three = roster(&[(0, 1); 2]);
        three.0.insert(ServerId(3), Member::voter());
        three.0.insert(ServerId(4), Member::observer());
        assert!(!is_quorum(&three.into(), &[1, 3, 4]));
    }

    #[test]
    fn three_groups_of_three_have_quorums_of_four_but_not_every_five() {
        let powers: Vec<_> = (0..9).map(|index| (index / 3, 1)).collect();
        let nine = roster(&powers).into();
        assert!(is_quorum(&nine, &[1, 2, 4, 5]));
        assert!(!is_quorum(&nine, &[1, 2, 3, 4, 7]));
    }

    #[test]
    fn weight_decides_and_a_weightless_group_is_ignored() {
        let weighted = roster(&[(0, 3), (0, 1), (0, 1), (1, 0)]).into();
        assert!(is_quorum(&weighted, &[1]));
        assert!(!is_quorum(&weighted, &[2, 3, 4]));
    }

    #[test]
    fn a_joint_quorum_is_a_quorum_of_both_rosters() {
        let joint = Membership { next: Some(roster(&[(0, 1); 3])), ..roster(&[(0, 1)]).into() };
        assert!(!is_quorum(&joint, &[1]));
        assert!(!is_quorum(&joint, &[2, 3]));
        assert!(is_quorum(&joint, &[1, 3]));
    }
}
