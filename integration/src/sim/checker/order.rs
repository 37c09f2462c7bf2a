//! The six properties of atomic broadcast with primary order, and exactly-once requests.
//!
//! Each batch names the one before it. So what a server has delivered is fixed by its last zxid,
//! and the properties come down to all servers walking one chain of proposed batches.

use std::sync::Arc;

use zab_core::{Batch, Epoch, LogState, Record, ServerId, Zxid};

use super::{Checker, Proposal};

impl Checker {
    pub fn on_proposal(&mut self, server: ServerId, last: Zxid) {
        self.announced = Some((server, last));
    }

    /// Whether this is the record of a server that leads in its current epoch.
    pub fn has_led(&self, server: ServerId, record: Option<&Record>) -> bool {
        record.and_then(|it| self.leaders.get(&it.current_epoch)).is_some_and(|it| it.id == server)
    }

    /// A server asks its log to append a batch: its own proposal, or a copy of one.
    pub fn check_append(&mut self, server: ServerId, stored: &LogState, batch: &Batch) {
        let last = batch.last();
        if self.announced.take() != Some((server, last)) {
            let original = self.proposed.get(&last).map(|proposal| &proposal.batch);
            assert!(
                original == Some(batch),
                "integrity: server {server} logs {batch:?}, never proposed"
            );
            return;
        }
        let owner = stored.record.as_ref().map(|record| &record.owner);
        assert!(
            self.leaders.get(&last.epoch) == owner && self.starts.contains_key(&last.epoch),
            "server {server} proposes {batch:?} in an epoch that it has not established"
        );
        let epoch_end = Zxid { counter: u32::MAX, ..last };
        let before = self.proposed.range(Zxid { counter: 0, ..last }..=epoch_end).next_back();
        let expected = before.map_or(self.starts[&last.epoch], |(zxid, _)| *zxid);
        assert_eq!(batch.prev(), expected, "local primary order: server {server} forks its epoch");
        let mut membership = self.membership_at(expected).expect("a leader has a cluster");
        let mut membership_entry = self.proposed.get(&expected).and_then(|it| it.membership_entry);
        if let Some(new) = batch.membership() {
            // Only then does a quorum of each membership overlap with any of the one before it.
            let continues = match &new.next {
                Some(_) => membership.next.is_none() && new.current == membership.current,
                None => membership.next.as_ref() == Some(&new.current),
            };
            let is_chosen = membership_entry.is_none_or(|zxid| self.delivered.contains(&zxid));
            assert!(continues && is_chosen, "server {server} skips a step of a joint change");
            (membership, membership_entry) = (Arc::new(new.clone()), Some(last));
        }
        self.proposed.insert(last, Proposal { batch: batch.clone(), membership, membership_entry });
    }

    pub fn check_establishment(&mut self, server: ServerId, epoch: Epoch, delivered: Zxid) {
        self.check_commit(server, epoch, delivered, delivered);
        let earlier = self.delivered.range(..Zxid { epoch, counter: 0 }).next_back();
        assert!(
            earlier <= Some(&delivered),
            "primary integrity: server {server} begins epoch {epoch} at {delivered:?}, though \
             {earlier:?} has been delivered"
        );
        assert!(
            self.starts.insert(epoch, delivered).is_none(),
            "epoch {epoch} is established twice"
        );
    }

    pub fn check_delivery(&self, server: ServerId, stored: &LogState, batch: &Batch) {
        assert!(
            batch.last() <= stored.last,
            "durability: server {server} delivers {batch:?} with its log durable to {:?}",
            stored.last
        );
    }

    /// A server's state machine stands at `zxid`: by a delivery, a snapshot or a restart.
    pub fn check_state(&mut self, server: ServerId, zxid: Zxid, digest: u64) {
        self.extend_history(server, zxid);
        let known = *self.digests.entry(zxid).or_insert(digest);
        assert!(known == digest, "server {server} has a different state at {zxid:?}");
    }

    fn extend_history(&mut self, server: ServerId, zxid: Zxid) {
        let end = self.delivered_anywhere();
        let (mut new, mut at) = (Vec::new(), zxid);
        while at > end {
            let proposal = self.proposed.get(&at);
            let proposal =
                proposal.unwrap_or_else(|| panic!("integrity: {at:?} was never proposed"));
            new.push(proposal.batch.clone());
            at = proposal.batch.prev();
        }
        assert!(
            if new.is_empty() {
                at == Zxid::ZERO || self.delivered.contains(&at)
            } else {
                at == end
            },
            "agreement: server {server} delivers {zxid:?}, off the history that ends at {end:?}"
        );
        assert!(
            zxid <= self.chosen,
            "server {server} delivers {zxid:?}, which no quorum has logged"
        );
        new.iter().rev().for_each(|batch| self.deliver_first(batch));
    }

    /// A batch is delivered for the first time anywhere.
    fn deliver_first(&mut self, batch: &Batch) {
        let last = batch.last();
        assert!(batch.prev().epoch <= last.epoch, "global primary order: {batch:?}");
        for (epoch, start) in self.starts.iter().filter(|(epoch, _)| **epoch > last.epoch) {
            assert!(
                last <= *start,
                "primary integrity: {batch:?} is delivered, though epoch {epoch} began without it"
            );
        }
        for origin in batch.entries().filter_map(|entry| entry.origin) {
            let count = self.requests.entry((origin.server, origin.boot)).or_default();
            *count += 1;
            assert!(
                origin.sequence == *count,
                "exactly once: {origin:?} is delivered as number {count}"
            );
        }
        self.delivered.insert(last);
    }
}
