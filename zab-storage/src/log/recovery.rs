//! Checks every segment on opening, and tells a torn tail from damage.

use zab_core::{Batch, ClusterId, StorageError, Zxid};

use super::manifest::{self, Manifest};
use super::segment::{FIRST_FRAME, Segment};
use super::segment_reader::{Frame, MAX_WINDOW_BYTES, SegmentReader};
use crate::disk::Directory;

/// What an earlier run left.
pub(super) struct Recovered {
    /// Ends at the highest seal.
    pub manifest: Manifest,
    /// The intact frames above it. After a failed sync, they may be only in the page cache.
    pub unsealed: Vec<Frame>,
}

pub(super) fn recover(dir: &Directory, has_segments: bool) -> Result<Recovered, StorageError> {
    let mut manifest = match Manifest::load(dir)? {
        Some(manifest) => manifest,
        None if has_segments => {
            let reason = "it is missing, though there are segments beside it".into();
            return Err(StorageError::Damaged { path: dir.path_of(manifest::NAME), reason });
        }
        None => Manifest::default(),
    };
    let cluster = manifest.cluster();
    let Some((active, finished)) = manifest.segments.split_last_mut() else {
        // A manifest is durable before any segment, so its absence beside one is always a loss.
        manifest.save(dir)?;
        return Ok(Recovered { manifest, unsealed: Vec::new() });
    };
    for segment in finished {
        check_sealed(dir, segment, cluster, segment.end)?;
    }
    let mut reader = check_sealed(dir, active, cluster, active.length)?;
    let unsealed = read_tail(&mut reader, active, &mut manifest.committed)?;
    Ok(Recovered { manifest, unsealed })
}

/// Checks and indexes the part of a segment that the manifest vouches for.
fn check_sealed(
    dir: &Directory,
    segment: &mut Segment,
    cluster: Option<ClusterId>,
    limit: u64,
) -> Result<SegmentReader, StorageError> {
    let mut reader = SegmentReader::open(dir, segment, limit, MAX_WINDOW_BYTES)?;
    reader.check_header(segment, cluster)?;
    let (mut offset, mut last) = (FIRST_FRAME, segment.after);
    while offset < segment.end {
        let frame = reader.sealed_frame(offset)?;
        segment.index_frame(last, offset);
        last = follow(last, &frame.batches).ok_or_else(|| reader.damaged_at(offset))?;
        offset = frame.end;
    }
    Ok(reader)
}

/// Extends the last segment to its highest seal, and returns the intact frames above that.
fn read_tail(
    reader: &mut SegmentReader,
    segment: &mut Segment,
    committed: &mut Zxid,
) -> Result<Vec<Frame>, StorageError> {
    let (mut offset, mut last) = (segment.end, segment.last);
    while let Some(frame) = reader.frame(offset)? {
        // A group is synced whole, so a new seal is the offset of the next group's first frame.
        if frame.header.seal == offset {
            (segment.end, segment.last) = (offset, last);
        }
        segment.index_frame(last, offset);
        *committed = frame.header.committed.max(*committed);
        last = follow(last, &frame.batches).ok_or_else(|| reader.damaged_at(offset))?;
        offset = frame.end;
    }
    // Unsynced writes land in any order, so a later frame proves only what its seal says.
    if reader.highest_seal(offset)? > offset {
        return Err(reader.damaged_at(offset));
    }
    let mut unsealed = Vec::new();
    let mut next = segment.end;
    while next < offset {
        let frame = reader.sealed_frame(next)?;
        next = frame.end;
        unsealed.push(frame);
    }
    Ok(unsealed)
}

/// The end of `batches`, if they continue a log that ends at `last`.
fn follow(last: Zxid, batches: &[Batch]) -> Option<Zxid> {
    batches.iter().try_fold(last, |last, batch| (batch.prev() == last).then(|| batch.last()))
}
