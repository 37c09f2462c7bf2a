//! The table that makes resent requests take effect exactly once.

use std::collections::BTreeMap;

use minicbor::{Decode, Encode};

use crate::{Boot, Origin, ServerId};

/// The last request of each server that a history holds. This is replicated state.
///
/// One boot per server is enough: a process that has died forwards nothing more.
#[derive(Clone, Debug, Decode, Default, Encode, Eq, Hash, PartialEq)]
#[cbor(transparent)]
pub(crate) struct Origins(BTreeMap<ServerId, (Boot, u64)>);

impl Origins {
    /// How many of this boot's requests the history holds.
    pub fn count(&self, server: ServerId, boot: Boot) -> u64 {
        self.0.get(&server).filter(|(last_boot, _)| *last_boot == boot).map_or(0, |(_, n)| *n)
    }

    pub fn record(&mut self, origin: Origin) {
        self.0.insert(origin.server, (origin.boot, origin.sequence));
    }
}
