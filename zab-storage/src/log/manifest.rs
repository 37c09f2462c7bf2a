//! The manifest: which segments make up the log, how much of each is sealed, and the record.
//!
//! Replacing it is the one atomic step of every change other than an append.

use minicbor::{Decode, Encode};
use zab_core::{ClusterId, FormatError, LogState, Record, StorageError, Zxid};

use super::segment::Segment;
use crate::disk::{Access, Caching, Directory, Envelope};

pub(super) const NAME: &str = "manifest";
const STAGED_NAME: &str = "manifest.staged";
const ENVELOPE: Envelope = Envelope { magic: *b"zab-mnft", version: 1 };

/// Room for some 300,000 segments.
const MAX_BYTES: u64 = 16 << 20;

#[derive(Clone, Default)]
pub(super) struct Manifest {
    pub record: Option<Record>,
    /// The first segment may still hold batches up to here, which are no longer in the log.
    pub base: Zxid,
    pub committed: Zxid,
    /// Oldest first. Appends go to the last.
    pub segments: Vec<Segment>,
}

#[derive(Decode, Encode)]
struct Stored {
    #[cbor(n(0), with = "minicbor::bytes")]
    record: Option<Vec<u8>>,
    #[n(1)]
    base: Zxid,
    #[n(2)]
    committed: Zxid,
    #[n(3)]
    segments: Vec<Segment>,
}

impl Manifest {
    pub fn load(dir: &Directory) -> Result<Option<Self>, StorageError> {
        let Some(file) = dir.read(NAME, Caching::Use)? else { return Ok(None) };
        let mut bytes = vec![0; file.size()?.min(MAX_BYTES) as usize];
        file.read_at(&mut bytes, 0)?;
        let Stored { record, base, committed, segments } =
            minicbor::decode(ENVELOPE.body(&bytes, &file)?)
                .map_err(|error| file.damaged(error.to_string()))?;
        let record = record.as_deref().map(Record::from_bytes).transpose();
        let record = record.map_err(|error| match error {
            FormatError::Version(version) => {
                StorageError::UnknownVersion { path: file.path().into(), version: version.into() }
            }
            error => file.damaged(error.to_string()),
        })?;
        Ok(Some(Self { record, base, committed, segments }))
    }

    /// Atomically and durably replaces the stored manifest.
    pub fn save(&self, dir: &Directory) -> Result<(), StorageError> {
        let stored = Stored {
            record: self.record.as_ref().map(Record::to_bytes),
            base: self.base,
            committed: self.committed,
            segments: self.segments.clone(),
        };
        let body = minicbor::to_vec(stored).expect("writing to a Vec cannot fail");
        dir.remove(STAGED_NAME)?;
        let file = dir.open(STAGED_NAME, Access::Create, Caching::Use)?;
        file.write_at(&ENVELOPE.wrap(&body), 0)?;
        file.sync()?;
        dir.rename(STAGED_NAME, NAME)?;
        dir.sync()
    }

    pub fn cluster(&self) -> Option<ClusterId> {
        self.record.as_ref().and_then(Record::cluster)
    }

    pub fn last(&self) -> Zxid {
        self.segments.last().map_or(self.base, |segment| segment.last)
    }

    pub fn state(&self) -> LogState {
        let Self { base, committed, .. } = *self;
        LogState { record: self.record.clone(), base, last: self.last(), committed }
    }

    /// Moves the base up, and drops the finished segments that hold nothing above it.
    pub fn drop_through(&mut self, base: Zxid) {
        self.base = base;
        let finished = &self.segments[..self.segments.len().saturating_sub(1)];
        let covered = finished.partition_point(|segment| segment.last <= base);
        self.segments.drain(..covered);
    }

    pub fn active_mut(&mut self) -> &mut Segment {
        self.segments.last_mut().expect("an open log has a segment")
    }

    pub fn lists(&self, number: u64) -> bool {
        self.segments.binary_search_by_key(&number, |segment| segment.number).is_ok()
    }
}
