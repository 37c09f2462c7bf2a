//! The manifest: which segments make up the log, how much of each is sealed, and the record.
//!
//! Replacing it is the one atomic step of every change other than an append.

use std::sync::Arc;

use minicbor::{Decode, Encode};
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use zab_core::{FormatError, LogState, Record, StorageError, Zxid};

use crate::disk::{Access, Caching, Directory, Envelope};

/// Room for some 300,000 segments.
const MAX_BYTES: u64 = 16 << 20;

/// A stretch of a log, as its store lists it in the manifest.
pub(crate) trait Part: Clone + Encode<()> + for<'a> Decode<'a, ()> {
    /// The name of the store's manifest.
    const MANIFEST: &str;
    /// The store's format.
    const ENVELOPE: Envelope;

    /// The last batch that counts, or the zxid that an empty segment continues from.
    fn last(&self) -> Zxid;
}

#[derive(Clone)]
pub(crate) struct Manifest<S> {
    pub record: Option<Record>,
    /// The first segment may still hold batches up to here, which are no longer in the log.
    pub base: Zxid,
    pub committed: Zxid,
    /// Oldest first. Appends go to the last.
    pub segments: Vec<S>,
}

#[derive(Decode, Encode)]
struct Stored<S> {
    #[cbor(n(0), with = "minicbor::bytes")]
    record: Option<Vec<u8>>,
    #[n(1)]
    base: Zxid,
    #[n(2)]
    committed: Zxid,
    #[n(3)]
    segments: Vec<S>,
}

impl<S> Default for Manifest<S> {
    fn default() -> Self {
        Self { record: None, base: Zxid::ZERO, committed: Zxid::ZERO, segments: Vec::new() }
    }
}

impl<S: Part> Manifest<S> {
    pub fn load(dir: &Directory) -> Result<Option<Self>, StorageError> {
        let Some(file) = dir.read(S::MANIFEST, Caching::Use)? else { return Ok(None) };
        let mut bytes = vec![0; file.size()?.min(MAX_BYTES) as usize];
        file.read_at(&mut bytes, 0)?;
        let Stored { record, base, committed, segments } =
            minicbor::decode(S::ENVELOPE.body(&bytes, &file)?)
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
        let staged = format!("{}.staged", S::MANIFEST);
        dir.remove(&staged)?;
        let file = dir.open(&staged, Access::Create, Caching::Use)?;
        file.write_at(&S::ENVELOPE.wrap(&body), 0)?;
        file.sync()?;
        dir.rename(&staged, S::MANIFEST)?;
        dir.sync()
    }

    pub fn last(&self) -> Zxid {
        self.segments.last().map_or(self.base, S::last)
    }

    pub fn state(&self) -> LogState {
        let Self { base, committed, .. } = *self;
        LogState { record: self.record.clone(), base, last: self.last(), committed }
    }

    /// Moves the base up, and drops the finished segments that hold nothing above it.
    pub fn drop_through(&mut self, base: Zxid) {
        self.base = base;
        let finished = &self.segments[..self.segments.len().saturating_sub(1)];
        let covered = finished.partition_point(|segment| segment.last() <= base);
        self.segments.drain(..covered);
    }

    pub fn active_mut(&mut self) -> &mut S {
        self.segments.last_mut().expect("an open log has a segment")
    }
}

/// An open log's manifest as it would be saved now, or why the log has stopped.
#[derive(Clone)]
pub(crate) struct Current<S>(Arc<Mutex<Result<Manifest<S>, StorageError>>>);

impl<S> Current<S> {
    pub fn new(manifest: Manifest<S>) -> Self {
        Self(Arc::new(Mutex::new(Ok(manifest))))
    }

    /// Never to be held over I/O.
    pub fn lock(&self) -> Result<MappedMutexGuard<'_, Manifest<S>>, StorageError> {
        MutexGuard::try_map_or_err(self.0.lock(), |current| {
            current.as_mut().map_err(|error| error.clone())
        })
        .map_err(|(_, error)| error)
    }

    /// Fails every later call. The first cause stands.
    pub fn stop(&self, cause: StorageError) {
        let mut current = self.0.lock();
        if current.is_ok() {
            *current = Err(cause);
        }
    }
}
