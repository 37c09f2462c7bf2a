//! A frame: batches that were written together, starting on a sector boundary.
//!
//! ```text
//! frame = salt:u64 seal:u64 committed:u64 length:u32 digest:u32 crc32:u32 body   (little-endian)
//! body  = (length:u32 batch)+
//! ```
//!
//! `crc32` covers the header and the frame's offset. `digest` covers each batch's own checksum,
//! which ties the body to the header without hashing it a second time.

use bytes::{Buf, BufMut, Bytes};
use zab_core::{Batch, FormatError, Zxid};

use crate::disk::SECTOR_BYTES;

pub(super) const HEADER_BYTES: usize = 36;
const LENGTH_BYTES: usize = size_of::<u32>();
const MAX_BODY_BYTES: usize = LENGTH_BYTES + Batch::MAX_BYTES;

#[derive(Clone, Copy)]
pub(super) struct FrameHeader {
    /// The segment was durable up to this offset when the frame was written.
    pub seal: u64,
    pub committed: Zxid,
    pub body_bytes: usize,
    digest: u32,
}

/// The room that a batch takes in a frame's body.
pub(super) fn stored_bytes(batch: &Batch) -> usize {
    LENGTH_BYTES + batch.bytes().len()
}

/// The room that a frame takes in a segment.
pub(super) fn frame_bytes(body_bytes: usize) -> u64 {
    (HEADER_BYTES + body_bytes).next_multiple_of(SECTOR_BYTES) as u64
}

impl FrameHeader {
    pub fn new(batches: &[Batch], seal: u64, committed: Zxid) -> Self {
        let body_bytes = batches.iter().map(stored_bytes).sum();
        Self { seal, committed, body_bytes, digest: digest(batches) }
    }

    pub fn encode(&self, salt: u64, offset: u64) -> [u8; HEADER_BYTES] {
        let mut bytes = [0; HEADER_BYTES];
        let (fields, checksum) = bytes.split_at_mut(HEADER_BYTES - 4);
        let mut out = &mut *fields;
        out.put_u64_le(salt);
        out.put_u64_le(self.seal);
        out.put_u64_le(self.committed.into());
        out.put_u32_le(self.body_bytes as u32);
        out.put_u32_le(self.digest);
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(&offset.to_le_bytes());
        hasher.update(fields);
        checksum.copy_from_slice(&hasher.finalize().to_le_bytes());
        bytes
    }

    /// `None` unless `bytes` begin with a header that was written here, in this use of the file.
    pub fn decode(bytes: &[u8], salt: u64, offset: u64) -> Option<Self> {
        let stored = bytes.get(..HEADER_BYTES)?;
        let mut fields = stored.strip_prefix(&salt.to_le_bytes())?;
        let header = Self {
            seal: fields.get_u64_le(),
            committed: fields.get_u64_le().into(),
            body_bytes: fields.get_u32_le() as usize,
            digest: fields.get_u32_le(),
        };
        let plausible = header.seal <= offset && header.body_bytes <= MAX_BODY_BYTES;
        (plausible && header.encode(salt, offset) == stored).then_some(header)
    }

    /// The batches in the body that was written with this header: at least one.
    pub fn decode_body(&self, mut body: Bytes) -> Result<Vec<Batch>, FormatError> {
        let mut batches = Vec::new();
        while !body.is_empty() {
            let length = body.try_get_u32_le().ok().filter(|&length| length as usize <= body.len());
            let length = length.ok_or(FormatError::Checksum)?;
            batches.push(Batch::decode(body.split_to(length as usize))?);
        }
        let matches = !batches.is_empty() && digest(&batches) == self.digest;
        matches.then_some(batches).ok_or(FormatError::Checksum)
    }
}

fn digest(batches: &[Batch]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    for batch in batches {
        // A batch begins with its checksum.
        hasher.update(&batch.bytes()[..4]);
    }
    hasher.finalize()
}
