//! Zab's guarantees, checked against a record that outlives every crash.
//!
//! The checker trusts the protocol for nothing: it sees what is sent, stored and delivered, and
//! does its own comparing and counting.

mod durability;
mod order;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use zab_core::{Batch, Boot, Epoch, Founding, Membership, Peer, ServerId, Zxid};

#[derive(Default)]
pub struct Checker {
    /// The founding under which a leader first finished discovery.
    founding: Option<Founding>,
    /// Who finished discovery in each epoch.
    leaders: BTreeMap<Epoch, Peer>,
    /// What each epoch's leader had delivered when it began to propose.
    starts: BTreeMap<Epoch, Zxid>,
    /// Every batch that any leader has proposed, by its end.
    proposed: BTreeMap<Zxid, Proposal>,
    /// The end of the batch that a leader has announced and is about to append.
    announced: Option<(ServerId, Zxid)>,
    /// The one history that all servers deliver: the ends of its batches.
    delivered: BTreeSet<Zxid>,
    /// How many requests of each boot that history holds.
    requests: BTreeMap<(ServerId, Boot), u64>,
    digests: BTreeMap<Zxid, u64>,
    /// The greatest zxid that a quorum is known to have logged for its leader.
    chosen: Zxid,
    /// To whom each voter gave its one fresh promise of an epoch, and its rank then.
    promises: BTreeMap<(Epoch, Peer), (ServerId, (Epoch, Zxid))>,
    /// How far each server's log was durable while its `currentEpoch` was that epoch.
    logged: BTreeMap<(Epoch, Peer), Zxid>,
}

struct Proposal {
    batch: Batch,
    /// In force once the batch is appended.
    membership: Arc<Membership>,
    /// The entry that brought that membership in, unless it is the first.
    membership_entry: Option<Zxid>,
}

impl Checker {
    /// The end of the longest history that any server has delivered.
    pub fn delivered_anywhere(&self) -> Zxid {
        self.delivered.last().copied().unwrap_or_default()
    }

    /// The last membership delivered, and all that have been proposed since.
    pub fn possible_memberships(&self) -> Vec<Arc<Membership>> {
        let delivered = self.delivered_anywhere();
        let later = self.proposed.range(delivered..).map(|(_, it)| it.membership.clone());
        let mut memberships: Vec<_> =
            self.membership_at(delivered).into_iter().chain(later).collect();
        memberships.dedup();
        memberships
    }

    /// The size of the batches above `after`, in the history that ends at `last`.
    pub fn bytes_between(&self, after: Zxid, last: Zxid) -> usize {
        let batch = |end: Zxid| self.proposed.get(&end).filter(|_| end > after).map(|it| &it.batch);
        let batches = std::iter::successors(batch(last), |later| batch(later.prev()));
        batches.map(|batch| batch.bytes().len()).sum()
    }

    /// A server takes this to be the membership in a history that ends at `last`.
    pub fn check_membership(&self, server: ServerId, last: Zxid, claimed: &Membership) {
        assert!(
            self.proposed.get(&last).is_none_or(|proposal| *proposal.membership == *claimed),
            "server {server} has a membership that its history at {last:?} lacks: {claimed:?}"
        );
    }

    /// The membership in force in a history that ends at `last`, once there is a cluster.
    fn membership_at(&self, last: Zxid) -> Option<Arc<Membership>> {
        match self.proposed.get(&last) {
            Some(proposal) => Some(proposal.membership.clone()),
            None => Some(Arc::new(self.founding.as_ref()?.roster.clone().into())),
        }
    }
}

/// The checker's own count, so that a mistake in the product's cannot hide itself.
fn is_quorum(membership: &Membership, includes: impl Fn(Peer) -> bool) -> bool {
    membership.rosters().all(|roster| {
        let mut margins = BTreeMap::<u64, i64>::new();
        for (&id, member) in &roster.0 {
            let Some(vote) = member.vote.filter(|vote| vote.weight > 0) else { continue };
            let is_in =
                member.incarnation.is_some_and(|incarnation| includes(Peer { id, incarnation }));
            *margins.entry(vote.group).or_default() +=
                i64::from(vote.weight) * if is_in { 1 } else { -1 };
        }
        margins.values().map(|margin| if *margin > 0 { 1 } else { -1 }).sum::<i64>() > 0
    })
}
