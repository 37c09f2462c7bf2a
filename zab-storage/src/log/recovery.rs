//! Checks every segment on opening, and tells a torn tail from damage.

use zab_core::{Batch, ClusterId, StorageError, Zxid};

use super::segment::{FIRST_FRAME, Manifest, Segment};
use super::segment_reader::{Frame, MAX_WINDOW_BYTES, SegmentReader};
use crate::disk::Directory;
use crate::manifest::Part;

/// What an earlier run left.
pub(super) struct Recovered {
    /// Ends at the highest seal.
    pub manifest: Manifest,
    /// The intact frames above it. After a failed sync, they may be only in the page cache.
    pub unsealed: Vec<Frame>,
}

/// Moves the base up to `covered`, if that is higher. Damage below the base does not count.
pub(super) fn recover(
    dir: &Directory,
    has_segments: bool,
    covered: Zxid,
) -> Result<Recovered, StorageError> {
    let mut manifest = match Manifest::load(dir)? {
        Some(manifest) => manifest,
        None if has_segments => {
            let reason = "it is missing, though there are segments beside it".into();
            return Err(StorageError::Damaged { path: dir.path_of(Segment::MANIFEST), reason });
        }
        None => Manifest::default(),
    };
    let (cluster, stored_base) = (manifest.cluster(), manifest.base);
    let mut scan = Scan { base: stored_base.max(covered), has_met_base: covered <= stored_base };
    if !manifest.segments.is_empty() {
        manifest.drop_through(scan.base);
    }
    let Some((active, finished)) = manifest.segments.split_last_mut() else {
        // A manifest is durable before any segment, so its absence beside one is always a loss.
        manifest.save(dir)?;
        return Ok(Recovered { manifest, unsealed: Vec::new() });
    };
    for segment in finished {
        scan.check_sealed(&mut open(dir, segment, cluster, segment.end)?, segment)?;
    }
    let mut reader = open(dir, active, cluster, active.length)?;
    if active.last > stored_base {
        scan.check_sealed(&mut reader, active)?;
    } else {
        active.start_at(active.end);
    }
    let unsealed = scan.read_tail(&mut reader, active, &mut manifest.committed)?;
    if !scan.has_met_base {
        // `covered` is not part of this history, so it excuses nothing.
        return recover(dir, has_segments, Zxid::ZERO);
    }
    Ok(Recovered { manifest, unsealed })
}

fn open(
    dir: &Directory,
    segment: &Segment,
    cluster: Option<ClusterId>,
    limit: u64,
) -> Result<SegmentReader, StorageError> {
    let mut reader = SegmentReader::open(dir, segment, limit, MAX_WINDOW_BYTES)?;
    reader.check_header(segment, cluster)?;
    Ok(reader)
}

/// One pass over the log, which must be whole above `base`.
struct Scan {
    base: Zxid,
    has_met_base: bool,
}

impl Scan {
    /// Checks and indexes the part of a segment that the manifest vouches for.
    fn check_sealed(
        &mut self,
        reader: &mut SegmentReader,
        segment: &mut Segment,
    ) -> Result<(), StorageError> {
        let (mut offset, mut last) = (FIRST_FRAME, segment.after);
        while offset < segment.end {
            let Some(frame) = reader.frame(offset)? else {
                (offset, last) = self.skip_damage(reader, segment, offset)?;
                continue;
            };
            segment.index_frame(last, offset);
            last = self.follow(last, &frame.batches).ok_or_else(|| reader.damaged_at(offset))?;
            offset = frame.end;
        }
        Ok(())
    }

    /// Extends the last segment to its highest seal, and returns the intact frames above that.
    fn read_tail(
        &mut self,
        reader: &mut SegmentReader,
        segment: &mut Segment,
        committed: &mut Zxid,
    ) -> Result<Vec<Frame>, StorageError> {
        let (mut offset, mut last) = (segment.end, segment.last);
        self.has_met_base |= last == self.base;
        loop {
            let Some(frame) = reader.frame(offset)? else {
                // Unsynced writes land in any order, so a later frame proves only its seal.
                if reader.highest_seal(offset)? <= offset {
                    break;
                }
                (offset, last) = self.skip_damage(reader, segment, offset)?;
                continue;
            };
            // A group is synced whole, so a new seal is the offset of the next group's first frame.
            if frame.header.seal == offset {
                (segment.end, segment.last) = (offset, last);
            }
            segment.index_frame(last, offset);
            *committed = frame.header.committed.max(*committed);
            last = self.follow(last, &frame.batches).ok_or_else(|| reader.damaged_at(offset))?;
            offset = frame.end;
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

    /// The next intact frame's offset and the zxid before it, if all that is lost is covered.
    ///
    /// Only such a frame shows where the damage ends. Without one, it may have taken the tail too.
    fn skip_damage(
        &self,
        reader: &mut SegmentReader,
        segment: &mut Segment,
        damaged: u64,
    ) -> Result<(u64, Zxid), StorageError> {
        let next = reader.next_intact(damaged)?.filter(|&(_, prev)| prev <= self.base);
        let (offset, prev) = next.ok_or_else(|| reader.damaged_at(damaged))?;
        segment.start_at(offset);
        if offset > segment.end {
            (segment.end, segment.last) = (offset, prev);
        }
        Ok((offset, prev))
    }

    /// The end of `batches`, if they continue a log that ends at `last`.
    fn follow(&mut self, last: Zxid, batches: &[Batch]) -> Option<Zxid> {
        batches.iter().try_fold(last, |last, batch| {
            self.has_met_base |= [last, batch.last()].contains(&self.base);
            (batch.prev() == last).then(|| batch.last())
        })
    }
}
