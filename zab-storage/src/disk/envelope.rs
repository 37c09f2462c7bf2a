//! How every file begins, in every release: `magic:8 version:u32 length:u32 body crc32:u32`.

use zab_core::StorageError;

use super::NamedFile;

const PREFIX_BYTES: usize = 16;

/// One kind of file, in the version that this release writes.
pub(crate) struct Envelope {
    pub magic: [u8; 8],
    pub version: u32,
}

impl Envelope {
    pub fn wrap(&self, body: &[u8]) -> Vec<u8> {
        let length = body.len() as u32;
        let mut bytes =
            [&self.magic[..], &self.version.to_le_bytes(), &length.to_le_bytes(), body].concat();
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    /// The body of the envelope that `bytes`, read from the start of `file`, begin with.
    pub fn body<'a>(&self, bytes: &'a [u8], file: &NamedFile) -> Result<&'a [u8], StorageError> {
        // The checksum comes first, so that rot is never taken for a later release's work.
        match self.check(bytes) {
            Some((version, body)) if version == self.version => Ok(body),
            Some((version, _)) => {
                Err(StorageError::UnknownVersion { path: file.path().into(), version })
            }
            None => Err(file.damaged("the header at byte 0 fails its checksum")),
        }
    }

    fn check<'a>(&self, bytes: &'a [u8]) -> Option<(u32, &'a [u8])> {
        let (version, rest) = bytes.strip_prefix(&self.magic)?.split_first_chunk()?;
        let (length, rest) = rest.split_first_chunk()?;
        let (body, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        let checksum = crc32fast::hash(&bytes[..PREFIX_BYTES + body.len()]);
        rest.starts_with(&checksum.to_le_bytes()).then_some((u32::from_le_bytes(*version), body))
    }
}
