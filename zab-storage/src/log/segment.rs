//! A segment: a file of fixed length, with a header in its first block and then frames.

use std::sync::Arc;

use minicbor::{Decode, Encode};
use zab_core::{ClusterId, Record, StorageError, Zxid};

use crate::disk::{BLOCK_BYTES, Envelope, NamedFile};
use crate::manifest::Part;

pub(super) type Manifest = crate::manifest::Manifest<Segment>;

pub(super) const FIRST_FRAME: u64 = BLOCK_BYTES as u64;

/// A read passes over about this much, at most, before it reaches what it wants.
pub(super) const INDEX_STRIDE_BYTES: u64 = 128 << 10;

const PREFIX: &str = "log.";
const ENVELOPE: Envelope = Envelope { magic: *b"zab-sgmt", version: 1 };

/// A segment's entry in the manifest.
#[derive(Clone, Decode, Encode)]
pub(crate) struct Segment {
    #[n(0)]
    pub number: u64,
    /// Tells this use of the file from what earlier uses left in it.
    #[n(1)]
    pub salt: u64,
    /// The file's length never changes, so that losing its end, seals and all, is noticed.
    #[n(2)]
    pub length: u64,
    /// The zxid just before the first batch.
    #[n(3)]
    pub after: Zxid,
    /// The last batch that counts. After a cut, the frame that holds it may hold more.
    #[n(4)]
    pub last: Zxid,
    /// The end of that frame. Everything below it is durable.
    #[n(5)]
    pub end: u64,
    /// Some frames' offsets, each with the zxid just before the frame. Rebuilt on opening.
    #[cbor(skip)]
    pub index: Arc<Vec<(Zxid, u64)>>,
}

impl Part for Segment {
    const MANIFEST: &str = "manifest";
    const ENVELOPE: Envelope = Envelope { magic: *b"zab-mnft", version: 1 };

    fn last(&self) -> Zxid {
        self.last
    }
}

impl Manifest {
    pub(super) fn cluster(&self) -> Option<ClusterId> {
        self.record.as_ref().and_then(Record::cluster)
    }

    pub(super) fn lists(&self, number: u64) -> bool {
        self.segments.binary_search_by_key(&number, |segment| segment.number).is_ok()
    }
}

#[derive(Decode, Encode, PartialEq)]
struct Header {
    #[n(0)]
    cluster: Option<ClusterId>,
    #[n(1)]
    number: u64,
    #[n(2)]
    salt: u64,
    #[n(3)]
    after: Zxid,
}

pub(super) fn file_name(number: u64) -> String {
    format!("{PREFIX}{number:010}")
}

pub(super) fn number_in(name: &str) -> Option<u64> {
    name.strip_prefix(PREFIX)?.parse().ok().filter(|&number| file_name(number) == name)
}

impl Segment {
    pub fn encode_header(&self, cluster: Option<ClusterId>) -> Vec<u8> {
        let body = minicbor::to_vec(self.header(cluster)).expect("writing to a Vec cannot fail");
        ENVELOPE.wrap(&body)
    }

    /// Checks that `file`, which begins with `block`, is this very segment.
    pub fn check_header(
        &self,
        cluster: Option<ClusterId>,
        block: &[u8],
        file: &NamedFile,
    ) -> Result<(), StorageError> {
        match minicbor::decode::<Header>(ENVELOPE.body(block, file)?) {
            Ok(found) if found == self.header(cluster) => Ok(()),
            Ok(Header { cluster: Some(other), .. }) if Some(other) != cluster => {
                Err(file.damaged(format!("it belongs to another cluster, {other}")))
            }
            _ => Err(file.damaged("it is not the segment that the manifest names")),
        }
    }

    fn header(&self, cluster: Option<ClusterId>) -> Header {
        Header { cluster, number: self.number, salt: self.salt, after: self.after }
    }

    /// Notes that the frame at `offset` follows `prev`, if it is far enough from the last noted.
    pub fn index_frame(&mut self, prev: Zxid, offset: u64) {
        let indexed = self.index.last().map_or(FIRST_FRAME, |&(_, offset)| offset);
        if offset >= indexed + INDEX_STRIDE_BYTES {
            Arc::make_mut(&mut self.index).push((prev, offset));
        }
    }

    /// Keeps every read away from the frames before `offset`, which are below the log's base.
    pub fn start_at(&mut self, offset: u64) {
        self.index = Arc::new(vec![(Zxid::ZERO, offset)]);
    }

    /// The offset of a frame at or shortly before the first batch that ends at or above `zxid`.
    pub fn seek(&self, zxid: Zxid) -> u64 {
        let earlier = self.index.partition_point(|&(prev, _)| prev < zxid);
        self.index[..earlier].last().map_or(FIRST_FRAME, |&(_, offset)| offset)
    }
}
