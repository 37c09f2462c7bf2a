//! Reads the durable log while it is being written.

use parking_lot::MappedMutexGuard;
use zab_core::{Batch, LogState, StorageError, Zxid};

use super::segment::{INDEX_STRIDE_BYTES, Manifest, Segment};
use super::segment_reader::{MAX_WINDOW_BYTES, SegmentReader};
use crate::disk::Directory;
use crate::manifest::Current;

/// A view of what a [`Log`](super::Log) holds durably, for use on any thread.
#[derive(Clone)]
pub struct LogReader {
    pub(super) dir: Directory,
    pub(super) durable: Current<Segment>,
}

impl LogReader {
    /// As [`LogStore::state`](zab_core::LogStore::state). It touches no file.
    pub fn state(&self) -> Result<LogState, StorageError> {
        Ok(self.manifest()?.state())
    }

    /// As [`LogStore::read`](zab_core::LogStore::read).
    pub fn read(&self, after: Zxid, max_bytes: usize) -> Result<Vec<Batch>, StorageError> {
        loop {
            let segments: Vec<Segment> = {
                let manifest = self.manifest()?;
                if after < manifest.base {
                    return Err(StorageError::NotHeld(after));
                }
                let holds_later = |segment: &&Segment| segment.last > after.max(segment.after);
                manifest.segments.iter().filter(holds_later).cloned().collect()
            };
            let result = self.read_segments(&segments, after, max_bytes);
            // A segment that left the log meanwhile may be gone or overwritten, which is no damage.
            if result.is_ok() || self.lists_all(&segments)? {
                return result;
            }
        }
    }

    fn read_segments(
        &self,
        segments: &[Segment],
        after: Zxid,
        max_bytes: usize,
    ) -> Result<Vec<Batch>, StorageError> {
        let (mut batches, mut bytes) = (Vec::new(), 0);
        for segment in segments {
            let mut reader = self.open(segment, max_bytes)?;
            let mut offset = segment.seek(after);
            while offset < segment.end {
                let frame = reader.sealed_frame(offset)?;
                let wanted = |batch: &Batch| after < batch.last() && batch.last() <= segment.last;
                for batch in frame.batches.into_iter().filter(wanted) {
                    bytes += batch.bytes().len();
                    batches.push(batch);
                    if bytes >= max_bytes {
                        return Ok(batches);
                    }
                }
                offset = frame.end;
            }
        }
        Ok(batches)
    }

    /// The end of the frame in which a batch ends at `zxid`, if `segment` has one.
    pub(super) fn frame_end(
        &self,
        segment: &Segment,
        zxid: Zxid,
    ) -> Result<Option<u64>, StorageError> {
        let mut reader = self.open(segment, 0)?;
        let mut offset = segment.seek(zxid);
        while offset < segment.end {
            let frame = reader.sealed_frame(offset)?;
            if let Some(batch) = frame.batches.iter().find(|batch| batch.last() >= zxid) {
                return Ok((batch.last() == zxid).then_some(frame.end));
            }
            offset = frame.end;
        }
        Ok(None)
    }

    fn open(&self, segment: &Segment, wanted_bytes: usize) -> Result<SegmentReader, StorageError> {
        let window = wanted_bytes.min(MAX_WINDOW_BYTES) + 2 * INDEX_STRIDE_BYTES as usize;
        SegmentReader::open(&self.dir, segment, segment.end, window)
    }

    fn lists_all(&self, segments: &[Segment]) -> Result<bool, StorageError> {
        let manifest = self.manifest()?;
        Ok(segments.iter().all(|segment| manifest.lists(segment.number)))
    }

    pub(super) fn manifest(&self) -> Result<MappedMutexGuard<'_, Manifest>, StorageError> {
        self.durable.lock()
    }
}
