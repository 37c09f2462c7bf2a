//! Where segment files come from, and where they go when the log is done with them.

use zab_core::{ClusterId, StorageError, Zxid};

use super::LogOptions;
use super::segment::{FIRST_FRAME, Segment, file_name};
use super::segment_writer::SegmentWriter;
use crate::disk::{Access, BLOCK_BYTES, Caching, Directory};

/// With segments of the default size, a little more than one compaction frees under load.
const MAX_SPARES: usize = 5;

pub(super) struct Pool {
    dir: Directory,
    segment_bytes: u64,
    seed: u64,
    next_number: u64,
    /// Files to write over, which syncs faster than filling new ones.
    spares: Vec<Segment>,
    garbage: Vec<u64>,
}

/// Files that the log no longer needs. Deleting them can be slow, so any thread may do it.
#[must_use = "the files stay until the log is next opened"]
pub struct Garbage {
    dir: Directory,
    numbers: Vec<u64>,
}

impl Garbage {
    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.numbers.is_empty()
    }

    /// Deletes the files.
    pub fn delete(self) -> Result<(), StorageError> {
        self.numbers.iter().try_for_each(|&number| self.dir.remove(&file_name(number)))
    }
}

impl Pool {
    /// `garbage` is the numbers of the files that no manifest will list.
    pub fn new(dir: Directory, options: LogOptions, next_number: u64, garbage: Vec<u64>) -> Self {
        let LogOptions { segment_bytes, seed } = options;
        Self { dir, segment_bytes, seed, next_number, spares: Vec::new(), garbage }
    }

    /// Makes a durable, empty segment that continues from `after`, with at least `room` for frames.
    pub fn take(
        &mut self,
        cluster: Option<ClusterId>,
        after: Zxid,
        room: u64,
    ) -> Result<(Segment, SegmentWriter), StorageError> {
        let number = self.next_number;
        self.next_number += 1;
        let name = file_name(number);
        let needed =
            self.segment_bytes.max(FIRST_FRAME + room).next_multiple_of(BLOCK_BYTES as u64);
        let (file, length, allocated) = match self.spares.pop_if(|spare| spare.length >= needed) {
            Some(spare) => {
                self.dir.rename(&file_name(spare.number), &name)?;
                (self.dir.open(&name, Access::Overwrite, Caching::Bypass)?, spare.length, spare.end)
            }
            None => {
                let file = self.dir.open(&name, Access::Create, Caching::Bypass)?;
                file.resize(needed)?;
                (file, needed, 0)
            }
        };
        // The number goes in so that a seed used twice still gives each use of a file its own salt.
        let salt = fastrand::Rng::with_seed(self.seed ^ number).u64(1..);
        let (last, end, index) = (after, FIRST_FRAME, Default::default());
        let segment = Segment { number, salt, length, after, last, end, index };
        let writer =
            SegmentWriter::start(file, &segment, &segment.encode_header(cluster), allocated)?;
        self.dir.sync()?;
        Ok((segment, writer))
    }

    /// Takes back a segment that the durable manifest no longer lists.
    pub fn release(&mut self, segment: Segment) {
        let is_worth_keeping = segment.end > segment.length / 2
            && segment.length < self.segment_bytes + BLOCK_BYTES as u64;
        if is_worth_keeping && self.spares.len() < MAX_SPARES {
            self.spares.push(segment);
        } else {
            self.garbage.push(segment.number);
        }
    }

    pub fn take_garbage(&mut self) -> Garbage {
        Garbage { dir: self.dir.clone(), numbers: std::mem::take(&mut self.garbage) }
    }
}
