use std::io;

use zab_core::{StorageError, Zxid};

use super::{BLOCK_HEADER_BYTES, ENVELOPE, MAX_BLOCK_BYTES, block_checksum, file_header};
use crate::disk::{BLOCK_BYTES, NamedFile};

/// Streams a snapshot, and hands out no byte before its block's checksum has matched.
pub struct SnapshotReader {
    file: NamedFile,
    zxid: Zxid,
    next: Next,
    block: Vec<u8>,
    unread: std::ops::Range<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Next {
    Header,
    Block { offset: u64 },
    Nothing,
}

impl SnapshotReader {
    pub(super) fn new(file: NamedFile, zxid: Zxid) -> Self {
        Self { file, zxid, next: Next::Header, block: Vec::new(), unread: 0..0 }
    }

    pub(super) fn skip_to_end(mut self) -> Result<(), StorageError> {
        while self.next != Next::Nothing {
            self.advance()?;
        }
        Ok(())
    }

    fn advance(&mut self) -> Result<(), StorageError> {
        self.next = match self.next {
            Next::Header => self.read_header()?,
            Next::Block { offset } => self.read_block(offset)?,
            Next::Nothing => Next::Nothing,
        };
        Ok(())
    }

    fn read_header(&self) -> Result<Next, StorageError> {
        let mut start = vec![0; self.file.size()?.min(BLOCK_BYTES as u64) as usize];
        self.file.read_at(&mut start, 0)?;
        ENVELOPE.body(&start, &self.file)?;
        let expected = file_header(self.zxid);
        if !start.starts_with(&expected) {
            return Err(self.file.damaged("it holds another snapshot than its name says"));
        }
        Ok(Next::Block { offset: expected.len() as u64 })
    }

    fn read_block(&mut self, offset: u64) -> Result<Next, StorageError> {
        let mut header = [[0; 4]; 2];
        self.file.read_at(header.as_flattened_mut(), offset)?;
        let [length, checksum] = header.map(u32::from_le_bytes);
        let damaged =
            || self.file.damaged(format!("the block at byte {offset} fails its checksum"));
        if length as usize > MAX_BLOCK_BYTES {
            return Err(damaged());
        }
        let start = offset + BLOCK_HEADER_BYTES as u64;
        self.block.resize(length as usize, 0);
        self.file.read_at(&mut self.block, start)?;
        // Only the file's last block may be empty.
        let ends_early = length == 0 && start != self.file.size()?;
        if ends_early || checksum != block_checksum(self.zxid, offset, &self.block) {
            return Err(damaged());
        }
        self.unread = 0..self.block.len();
        Ok(if length == 0 { Next::Nothing } else { Next::Block { offset: start + length as u64 } })
    }
}

impl io::Read for SnapshotReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty() && self.next != Next::Nothing {
            self.advance().map_err(|error| match &error {
                StorageError::Io { cause, .. } => io::Error::new(cause.kind(), error),
                _ => io::Error::new(io::ErrorKind::InvalidData, error),
            })?;
        }
        let bytes = self.block.get(self.unread.clone()).unwrap_or_default().read(buffer)?;
        self.unread.start += bytes;
        Ok(bytes)
    }
}
