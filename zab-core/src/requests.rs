//! Requests on their way to the leader.

use bytes::{Buf, Bytes};
use minicbor::{Decode, Encode};

use crate::{Boot, FormatError, ServerId};

/// The largest request, or run of [`Requests`], that a node accepts.
pub const MAX_REQUEST_BYTES: usize = 64 << 20;

/// Names a request for as long as it may be resent, so that it takes effect exactly once.
#[derive(Clone, Copy, Debug, Decode, Encode, Eq, Hash, PartialEq)]
pub struct Origin {
    /// Where the request was submitted.
    #[n(0)]
    pub server: ServerId,
    /// During which run of that server.
    #[n(1)]
    pub boot: Boot,
    /// Counts that run's requests from 1.
    #[n(2)]
    pub sequence: u64,
}

impl Origin {
    /// The origin of the request submitted next.
    pub(crate) fn next(self) -> Self {
        self.plus(1)
    }

    /// The origin of the request submitted `count` later.
    pub(crate) fn plus(self, count: u64) -> Self {
        Self { sequence: self.sequence.wrapping_add(count), ..self }
    }
}

/// A run of requests in one buffer, so that many cost one allocation and one hand-off.
#[derive(Clone, Debug, Default)]
pub struct Requests {
    bytes: Vec<u8>,
    count: u64,
}

impl Requests {
    /// Appends a request.
    pub fn push(&mut self, request: &[u8]) {
        self.push_with(|out| out.extend_from_slice(request));
    }

    /// Appends the request that `write` appends to the buffer.
    pub fn push_with(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        write_sized(&mut self.bytes, write);
        self.count += 1;
    }

    /// How many requests there are.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Their size in bytes.
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    /// The requests, in order.
    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        sized_slices(&self.bytes)
    }

    /// Forgets the requests and keeps the buffer.
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.count = 0;
    }

    pub(crate) fn append(&mut self, later: Self) {
        if self.is_empty() {
            *self = later;
            return;
        }
        self.bytes.extend_from_slice(&later.bytes);
        self.count += later.count;
    }

    pub(crate) fn freeze(self) -> FrozenRequests {
        FrozenRequests { bytes: self.bytes.into(), count: self.count }
    }
}

/// [`Requests`] that no longer change, shared by the link and the queue of what may be resent.
#[derive(Clone, Eq, Hash, PartialEq)]
pub struct FrozenRequests {
    bytes: Bytes,
    count: u64,
}

impl FrozenRequests {
    pub(crate) fn decode(bytes: Bytes) -> Result<Self, FormatError> {
        let (mut rest, mut count) = (&bytes[..], 0);
        while !rest.is_empty() {
            read_sized(&mut rest)
                .filter(|request| request.len() <= MAX_REQUEST_BYTES)
                .ok_or_else(|| FormatError::malformed("a request has a bad length"))?;
            count += 1;
        }
        Ok(Self { bytes, count })
    }

    pub(crate) fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    pub(crate) fn count(&self) -> u64 {
        self.count
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &[u8]> {
        sized_slices(&self.bytes)
    }
}

impl std::fmt::Debug for FrozenRequests {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} requests", self.count)
    }
}

/// Appends what `write` appends, behind its length, and returns that length.
pub(crate) fn write_sized(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) -> usize {
    out.extend([0; 4]);
    let start = out.len();
    write(out);
    let length = out.len() - start;
    out[start - 4..start].copy_from_slice(&(length as u32).to_le_bytes());
    length
}

/// Takes what [`write_sized`] wrote off the front of `input`.
#[inline]
pub(crate) fn read_sized<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = input.try_get_u32_le().ok()?;
    input.split_off(..length as usize)
}

fn sized_slices(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || read_sized(&mut bytes))
}
