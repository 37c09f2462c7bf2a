//! A run: the batches appended between one opening or cut and the next, under one key prefix.

use minicbor::{Decode, Encode};
use zab_core::Zxid;

use crate::disk::Envelope;
use crate::manifest::Part;

pub(super) type Manifest = crate::manifest::Manifest<Run>;

/// A run's entry in the manifest.
#[derive(Clone, Copy, Decode, Encode)]
pub(crate) struct Run {
    /// Rises with each run, so that every key is above all those before it.
    #[n(0)]
    pub number: u64,
    /// Tells this run's keys and seals from those of any other, and from payloads.
    #[n(1)]
    pub salt: u64,
    /// The zxid just before the first batch.
    #[n(2)]
    pub after: Zxid,
    /// The last batch that counts. After a cut, the database holds more.
    #[n(3)]
    pub last: Zxid,
}

impl Part for Run {
    const MANIFEST: &str = "rocksdb.manifest";
    const ENVELOPE: Envelope = Envelope { magic: *b"zab-rcks", version: 1 };

    fn last(&self) -> Zxid {
        self.last
    }
}

impl Run {
    /// The key of the batch that ends at `last`. The hint rides in it so that the value is the
    /// batch's own bytes, with no copy.
    pub fn key(&self, last: Zxid, committed: Zxid) -> Vec<u8> {
        [self.number, self.salt, last.into(), committed.into()].map(u64::to_be_bytes).concat()
    }

    /// Lies between the key of the batch that ends at `last` and that of the next.
    pub fn key_past(&self, last: Zxid) -> Vec<u8> {
        self.key(last, u64::MAX.into())
    }
}

/// The commit hint in a batch's key.
pub(super) fn hint_in(key: &[u8]) -> Zxid {
    key.last_chunk().map_or(Zxid::ZERO, |hint| u64::from_be_bytes(*hint).into())
}

impl Manifest {
    /// No key below this is part of the log.
    pub(super) fn first_key(&self) -> Vec<u8> {
        self.segments.first().map_or(Vec::new(), |run| run.key_past(self.base))
    }
}
