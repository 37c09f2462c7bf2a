//! Bytes from a client, and cutting them into frames.

use bytes::{Buf, BytesMut};

use super::fault::Fault;

/// The size of a frame's length field.
pub const LENGTH_BYTES: usize = 4;

const MIN_READ_BYTES: usize = 512;
const MAX_READ_BYTES: usize = 256 << 10;
/// Reading pauses once this much is waiting, unless it is all part of one frame.
const READ_AHEAD_BYTES: usize = 64 << 10;

/// It grows only as bytes arrive, never on the word of a length field.
#[derive(Debug)]
pub struct Inbox {
    bytes: BytesMut,
    /// Where in the stream `bytes` starts.
    start: u64,
    /// Where it ended when arrivals were last noted.
    noted: u64,
    read_bytes: usize,
    /// Whether the client has closed its side.
    pub ended: bool,
}

impl Inbox {
    pub fn new() -> Self {
        let bytes = BytesMut::new();
        Self { bytes, start: 0, noted: 0, read_bytes: MIN_READ_BYTES, ended: false }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn start(&self) -> u64 {
        self.start
    }

    pub fn end(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }

    /// The buffer, with room to append to, or `None` if enough is waiting.
    pub fn room(&mut self, max_frame_bytes: usize) -> Option<&mut BytesMut> {
        let lacks_frame = || first_frame(&self.bytes, max_frame_bytes) == Ok(None);
        if self.ended || self.bytes.len() >= READ_AHEAD_BYTES && !lacks_frame() {
            return None;
        }
        self.bytes.reserve(self.read_bytes);
        Some(&mut self.bytes)
    }

    /// Whether anything has arrived since the last call.
    pub fn note_arrivals(&mut self) -> bool {
        let arrived = (self.end() - self.noted) as usize;
        self.noted = self.end();
        if arrived >= self.read_bytes {
            self.read_bytes = (4 * self.read_bytes).min(MAX_READ_BYTES);
        }
        arrived > 0
    }

    pub fn consume(&mut self, count: usize) {
        self.bytes.advance(count);
        self.start += count as u64;
    }

    pub fn shrink(&mut self) {
        if self.bytes.is_empty() {
            (self.bytes, self.read_bytes) = (BytesMut::new(), MIN_READ_BYTES);
        }
    }
}

/// The payload of the frame that `bytes` starts with, once it is whole.
#[inline]
pub fn first_frame(bytes: &[u8], limit: usize) -> Result<Option<&[u8]>, Fault> {
    let Some((length, rest)) = bytes.split_first_chunk() else { return Ok(None) };
    let length = i32::from_be_bytes(*length);
    match usize::try_from(length) {
        Ok(length) if length <= limit => Ok(rest.get(..length)),
        _ => Err(Fault::FrameLength { length, limit }),
    }
}
