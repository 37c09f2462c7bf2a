//! What has happened anywhere, which no crash erases, and the rules that it must obey.

use std::collections::BTreeSet;

use zab_core::{Epoch, Zxid};

use super::parts::{Entry, Request};
use super::server::Fact;

#[derive(Clone, Debug, Default, Hash)]
pub struct Ledger {
    submitted: BTreeSet<Request>,
    /// The longest sequence that any server has delivered.
    pub delivered: Vec<Entry>,
    pub has_diverged: bool,
    claimed: BTreeSet<Epoch>,
    pub has_rival_leaders: bool,
    /// Each established epoch, with the history that it began from.
    pub established: BTreeSet<(Epoch, Vec<Entry>)>,
    pub has_truncated: bool,
    pub has_deduplicated: bool,
    pub failure: Option<String>,
}

impl Ledger {
    pub fn record(&mut self, fact: Fact) {
        match fact {
            Fact::Submitted(request) => _ = self.submitted.insert(request),
            Fact::Delivered(all) if all.starts_with(&self.delivered) => self.delivered = all,
            Fact::Delivered(all) => self.has_diverged |= !self.delivered.starts_with(&all),
            Fact::Claimed(epoch) => self.has_rival_leaders |= !self.claimed.insert(epoch),
            Fact::Established(epoch, history) => _ = self.established.insert((epoch, history)),
            Fact::Truncated => self.has_truncated = true,
            Fact::Deduplicated => self.has_deduplicated = true,
            Fact::Failed(why) => self.failure = Some(why),
        }
    }

    pub fn has_integrity(&self) -> bool {
        self.delivered.iter().all(|entry| self.submitted.contains(&entry.request))
    }

    /// Epochs never decrease, and each one's entries count up from 1 without a gap.
    pub fn is_in_primary_order(&self) -> bool {
        let zxids = || self.delivered.iter().map(|entry| entry.zxid);
        std::iter::once(Zxid::ZERO).chain(zxids()).zip(zxids()).all(|(before, zxid)| {
            let used = if before.epoch == zxid.epoch { before.counter } else { 0 };
            before < zxid && zxid.counter == used + 1
        })
    }

    pub fn has_each_request_once_in_order(&self) -> bool {
        let source = |entry: &Entry| (entry.request.server, entry.request.boot);
        self.delivered.iter().enumerate().all(|(place, entry)| {
            let earlier = self.delivered[..place].iter().filter(|it| source(it) == source(entry));
            earlier.count() + 1 == usize::from(entry.request.number)
        })
    }

    /// Whether it was delivered before or after that leader was established.
    pub fn leaders_hold_all_earlier_entries(&self) -> bool {
        self.established.iter().all(|(epoch, history)| {
            let mut earlier = self.delivered.iter().filter(|entry| entry.zxid.epoch < *epoch);
            earlier.all(|entry| history.contains(entry))
        })
    }
}
