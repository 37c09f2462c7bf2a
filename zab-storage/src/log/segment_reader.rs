//! Reads frames from a segment, through a window of whole, aligned blocks.

use std::sync::Arc;

use bytes::Bytes;
use zab_core::{Batch, ClusterId, FormatError, StorageError, Zxid};

use super::block_buffer::BlockBuffer;
use super::frame::{self, FrameHeader};
use super::segment::{self, Segment};
use crate::disk::{BLOCK_BYTES, Caching, Directory, NamedFile, SECTOR_BYTES};

pub(super) const MAX_WINDOW_BYTES: usize = 4 << 20;

pub(super) struct Frame {
    pub header: FrameHeader,
    pub batches: Vec<Batch>,
    /// Where the next frame starts.
    pub end: u64,
}

pub(super) struct SegmentReader {
    file: NamedFile,
    salt: u64,
    /// No frame reaches past this offset.
    limit: u64,
    window_bytes: usize,
    window_offset: u64,
    window: Bytes,
    /// The memory behind the window, and behind the batches that were read from it.
    memory: Option<Arc<BlockBuffer>>,
}

struct SharedMemory(Arc<BlockBuffer>);

impl AsRef<[u8]> for SharedMemory {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl SegmentReader {
    /// A reader of the frames below `limit`, which fetches `window_bytes` at a time.
    pub fn open(
        dir: &Directory,
        segment: &Segment,
        limit: u64,
        window_bytes: usize,
    ) -> Result<Self, StorageError> {
        let name = segment::file_name(segment.number);
        let file = dir.read(&name, Caching::Bypass)?.ok_or_else(|| StorageError::Damaged {
            path: dir.path_of(&name),
            reason: "the manifest lists it, but it is missing".into(),
        })?;
        let (size, &Segment { salt, length, .. }) = (file.size()?, segment);
        if size < length {
            return Err(file.damaged(format!("it ends at byte {size} of {length}")));
        }
        let (window, memory) = Default::default();
        Ok(Self { file, salt, limit, window_bytes, window_offset: 0, window, memory })
    }

    pub fn check_header(
        &mut self,
        segment: &Segment,
        cluster: Option<ClusterId>,
    ) -> Result<(), StorageError> {
        let block = self.fetch(0, BLOCK_BYTES)?;
        segment.check_header(cluster, &block, &self.file)
    }

    /// The frame at `offset`, which is known to have been durable.
    pub fn sealed_frame(&mut self, offset: u64) -> Result<Frame, StorageError> {
        self.frame(offset)?.ok_or_else(|| self.damaged_at(offset))
    }

    /// `None` unless an intact frame starts at `offset`.
    pub fn frame(&mut self, offset: u64) -> Result<Option<Frame>, StorageError> {
        if offset >= self.limit {
            return Ok(None);
        }
        let sector = self.fetch(offset, frame::HEADER_BYTES)?;
        let Some(header) = FrameHeader::decode(&sector, self.salt, offset) else { return Ok(None) };
        drop(sector);
        let end = offset + frame::frame_bytes(header.body_bytes);
        if end > self.limit {
            return Ok(None);
        }
        let body = self.fetch(offset + frame::HEADER_BYTES as u64, header.body_bytes)?;
        match header.decode_body(body) {
            Ok(batches) => Ok(Some(Frame { header, batches, end })),
            Err(FormatError::Version(version)) => Err(StorageError::UnknownVersion {
                path: self.file.path().into(),
                version: version.into(),
            }),
            Err(_) => Ok(None),
        }
    }

    /// The offset of the first intact frame from `offset` on, and the zxid just before that frame.
    pub fn next_intact(&mut self, offset: u64) -> Result<Option<(u64, Zxid)>, StorageError> {
        for offset in (offset..self.limit).step_by(SECTOR_BYTES) {
            if let Some(frame) = self.frame(offset)? {
                return Ok(Some((offset, frame.batches[0].prev())));
            }
        }
        Ok(None)
    }

    /// The highest seal in any frame header from `offset` on, whatever lies between them.
    pub fn highest_seal(&mut self, mut offset: u64) -> Result<u64, StorageError> {
        let mut seal = 0;
        while offset < self.limit {
            // One block less than a window, which may start before `offset`.
            let bytes = (self.limit - offset).min((self.window_bytes - BLOCK_BYTES) as u64);
            for sector in self.fetch(offset, bytes as usize)?.chunks(SECTOR_BYTES) {
                if let Some(header) = FrameHeader::decode(sector, self.salt, offset) {
                    seal = seal.max(header.seal);
                }
                offset += SECTOR_BYTES as u64;
            }
        }
        Ok(seal)
    }

    pub fn damaged_at(&self, offset: u64) -> StorageError {
        self.file.damaged(format!("the frame at byte {offset} is not what was synced there"))
    }

    fn fetch(&mut self, offset: u64, bytes: usize) -> Result<Bytes, StorageError> {
        let end = offset + bytes as u64;
        if offset < self.window_offset || end > self.window_offset + self.window.len() as u64 {
            self.window_offset = offset - offset % BLOCK_BYTES as u64;
            let ahead = self.limit.min(self.window_offset + self.window_bytes as u64);
            self.refill((end.max(ahead) - self.window_offset) as usize)?;
        }
        let start = (offset - self.window_offset) as usize;
        Ok(self.window.slice(start..start + bytes))
    }

    fn refill(&mut self, bytes: usize) -> Result<(), StorageError> {
        let bytes = bytes.next_multiple_of(BLOCK_BYTES);
        self.window = Bytes::new();
        // The memory is used again unless a batch still points into it.
        let mut memory = match self.memory.take().and_then(Arc::into_inner) {
            Some(memory) if memory.len() >= bytes => memory,
            _ => BlockBuffer::new(bytes, self.file.path())?,
        };
        self.file.read_at(&mut memory[..bytes], self.window_offset)?;
        let memory = self.memory.insert(Arc::new(memory)).clone();
        self.window = Bytes::from_owner(SharedMemory(memory)).slice(..bytes);
        Ok(())
    }
}
