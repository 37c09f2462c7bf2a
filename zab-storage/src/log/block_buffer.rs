//! Memory for direct I/O.

use std::ops::{Deref, DerefMut};
use std::path::Path;

use memmap2::MmapMut;
use zab_core::StorageError;

pub(super) const HUGE_PAGE_BYTES: usize = 2 << 20;

/// Zeroed memory that starts on a block boundary.
pub(super) struct BlockBuffer(MmapMut);

impl BlockBuffer {
    /// At least `bytes` of it, for the file at `path`.
    ///
    /// A large buffer asks for huge pages. The device handles each physically contiguous piece of
    /// a transfer on its own, and with small pages that makes a virtual disk several times slower.
    pub fn new(bytes: usize, path: &Path) -> Result<Self, StorageError> {
        let is_large = bytes >= HUGE_PAGE_BYTES / 2;
        let bytes = if is_large { bytes.next_multiple_of(HUGE_PAGE_BYTES) } else { bytes };
        let memory = MmapMut::map_anon(bytes)
            .map_err(|cause| StorageError::io("allocate a buffer for", path, cause))?;
        #[cfg(target_os = "linux")]
        if is_large {
            // Only advice: small pages work too.
            let _ = memory.advise(memmap2::Advice::HugePage);
        }
        Ok(Self(memory))
    }
}

impl Deref for BlockBuffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl DerefMut for BlockBuffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.0
    }
}
