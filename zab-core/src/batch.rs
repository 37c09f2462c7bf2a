//! The batch: the unit of history, encoded once and identical on every link and disk.
//!
//! ```text
//! batch  = crc32:u32 version:u8 kind:u8 prev:u64 first:u64 count:u32 body    (little-endian)
//! body   = change{count}, or one membership in CBOR
//! change = tag:u8 [server:u64 boot:u64 sequence:u64] length:u32 bytes
//! ```

use std::fmt;

use bytes::{Buf, BufMut, Bytes};

use crate::requests::{read_sized, write_sized};
use crate::{Boot, FormatError, Membership, Origin, ServerId, Zxid};

/// The largest change that [`prepare`](crate::StateMachine::prepare) may produce.
pub const MAX_CHANGE_BYTES: usize = 128 << 20;

const VERSION: u8 = 1;
const HEADER_BYTES: usize = 26;

const KIND_CHANGES: u8 = 0;
const KIND_MEMBERSHIP: u8 = 1;

/// The leader decided on this change by itself.
const TAG_NO_ORIGIN: u8 = 0;
/// The origin follows.
const TAG_ORIGIN: u8 = 1;
/// The origin is the one after the previous change's.
const TAG_NEXT_ORIGIN: u8 = 2;

/// Consecutive entries of one epoch, under one checksum. Cloning is cheap.
///
/// A batch is never split or merged. So every position that servers exchange (a log's end, a
/// commit point, a snapshot, a cut) is the [`last`](Batch::last) zxid of some batch.
#[derive(Clone, Eq, Hash, PartialEq)]
pub struct Batch {
    prev: Zxid,
    first: Zxid,
    count: u32,
    membership: Option<Box<Membership>>,
    bytes: Bytes,
}

/// One entry that changes the state machine.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Entry<'a> {
    /// Its place in history.
    pub zxid: Zxid,
    /// The request that it answers, or `None` if the leader decided on it.
    pub origin: Option<Origin>,
    /// What the leader prepared.
    pub change: &'a [u8],
}

impl Batch {
    /// No batch is larger.
    pub const MAX_BYTES: usize = MAX_CHANGE_BYTES + (16 << 20);

    /// Checks bytes from a link or a disk in full, so that nothing later can find them malformed.
    pub fn decode(bytes: Bytes) -> Result<Self, FormatError> {
        let Some((mut header, body)) = bytes.split_at_checked(HEADER_BYTES) else {
            return Err(FormatError::malformed("a batch is shorter than its header"));
        };
        if header.get_u32_le() != crc32fast::hash(&bytes[4..]) {
            return Err(FormatError::Checksum);
        }
        let (version, kind) = (header.get_u8(), header.get_u8());
        if version != VERSION {
            return Err(FormatError::Version(version));
        }
        let (prev, first) = (Zxid::from(header.get_u64_le()), Zxid::from(header.get_u64_le()));
        let count = header.get_u32_le();
        if !follows(prev, first) || count == 0 || first.counter.checked_add(count - 1).is_none() {
            return Err(FormatError::malformed("a batch's zxids are not consecutive"));
        }
        let membership = match kind {
            KIND_CHANGES if Entries::new(first, body).are_exactly(count) => None,
            KIND_MEMBERSHIP if count == 1 => {
                Some(minicbor::decode(body).map_err(FormatError::malformed)?)
            }
            _ => return Err(FormatError::malformed("a batch's entries do not match its header")),
        };
        Ok(Self { prev, first, count, membership, bytes })
    }

    /// A batch whose one entry changes the membership.
    pub fn of_membership(prev: Zxid, zxid: Zxid, membership: Membership) -> Self {
        let mut builder = BatchBuilder::new(prev, zxid, 0);
        minicbor::encode(&membership, &mut builder.bytes).expect("writing to a Vec cannot fail");
        builder.count = 1;
        builder.seal(Some(Box::new(membership)))
    }

    /// The encoded form, checksum included.
    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    /// The entry just before this batch, which chains batches into a gapless history.
    pub fn prev(&self) -> Zxid {
        self.prev
    }

    /// The batch's last entry.
    pub fn last(&self) -> Zxid {
        Zxid { counter: self.first.counter + (self.count - 1), ..self.first }
    }

    /// How many entries it holds: at least one.
    pub fn count(&self) -> u32 {
        self.count
    }

    /// The new membership, if that is what this batch holds.
    pub fn membership(&self) -> Option<&Membership> {
        self.membership.as_deref()
    }

    /// The changes to the state machine, in order. A membership batch has none.
    pub fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        let body = if self.membership.is_some() { &[] } else { &self.bytes[HEADER_BYTES..] };
        Entries::new(self.first, body)
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}..={:?} after {:?}", self.first, self.last(), self.prev)
    }
}

/// Whether a history may hold `next` straight after `prev`.
fn follows(prev: Zxid, next: Zxid) -> bool {
    if next.epoch == prev.epoch {
        prev.counter.checked_add(1) == Some(next.counter)
    } else {
        next.epoch > prev.epoch && next.counter == 1
    }
}

/// Collects changes into a [`Batch`].
#[derive(Clone, Debug)]
pub struct BatchBuilder {
    prev: Zxid,
    first: Zxid,
    count: u32,
    last_origin: Option<Origin>,
    bytes: Vec<u8>,
}

impl BatchBuilder {
    /// Starts a batch whose first entry is `first`, with room for `capacity` bytes.
    ///
    /// # Panics
    /// If `first` cannot directly follow `prev`.
    pub fn new(prev: Zxid, first: Zxid, capacity: usize) -> Self {
        assert!(follows(prev, first), "{first} cannot follow {prev}");
        let mut bytes = Vec::with_capacity(capacity.max(HEADER_BYTES));
        bytes.resize(HEADER_BYTES, 0);
        Self { prev, first, count: 0, last_origin: None, bytes }
    }

    /// Adds the change that `write` appends to the buffer, given the change's zxid.
    ///
    /// # Panics
    /// If the change exceeds [`MAX_CHANGE_BYTES`] or the epoch's counter is spent.
    #[inline]
    pub fn push(&mut self, origin: Option<Origin>, write: impl FnOnce(Zxid, &mut Vec<u8>)) {
        match origin {
            None => self.bytes.push(TAG_NO_ORIGIN),
            Some(_) if origin == self.last_origin.map(Origin::next) => {
                self.bytes.push(TAG_NEXT_ORIGIN);
            }
            Some(origin) => {
                self.bytes.push(TAG_ORIGIN);
                self.bytes.put_u64_le(origin.server.0);
                self.bytes.put_u64_le(origin.boot.0);
                self.bytes.put_u64_le(origin.sequence);
            }
        }
        let counter = self.first.counter.checked_add(self.count).expect("the counter is spent");
        let length = write_sized(&mut self.bytes, |out| write(Zxid { counter, ..self.first }, out));
        assert!(length <= MAX_CHANGE_BYTES, "a change of {length} bytes is too large");
        self.last_origin = origin;
        self.count += 1;
    }

    /// The size of the batch so far, in bytes.
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    /// Ends the batch.
    ///
    /// # Panics
    /// If it is empty.
    pub fn finish(self) -> Batch {
        self.seal(None)
    }

    fn seal(self, membership: Option<Box<Membership>>) -> Batch {
        let Self { prev, first, count, mut bytes, .. } = self;
        assert!(count > 0, "a batch holds at least one entry");
        let mut header = &mut bytes[4..HEADER_BYTES];
        header.put_u8(VERSION);
        header.put_u8(if membership.is_some() { KIND_MEMBERSHIP } else { KIND_CHANGES });
        header.put_u64_le(prev.into());
        header.put_u64_le(first.into());
        header.put_u32_le(count);
        let checksum = crc32fast::hash(&bytes[4..]);
        bytes[..4].copy_from_slice(&checksum.to_le_bytes());
        // Queues are bounded by batches' lengths, so spare capacity must stay in proportion.
        if bytes.capacity() > 2 * bytes.len() {
            bytes.shrink_to_fit();
        }
        Batch { prev, first, count, membership, bytes: bytes.into() }
    }
}

/// Walks a body of changes, and stops at the first malformed one.
struct Entries<'a> {
    next_zxid: Zxid,
    last_origin: Option<Origin>,
    rest: &'a [u8],
}

impl<'a> Entries<'a> {
    fn new(first: Zxid, body: &'a [u8]) -> Self {
        Self { next_zxid: first, last_origin: None, rest: body }
    }

    fn are_exactly(mut self, count: u32) -> bool {
        self.nth(count as usize - 1).is_some() && self.rest.is_empty()
    }
}

impl<'a> Iterator for Entries<'a> {
    type Item = Entry<'a>;

    #[inline]
    fn next(&mut self) -> Option<Entry<'a>> {
        let origin = match self.rest.try_get_u8().ok()? {
            TAG_NO_ORIGIN => None,
            TAG_NEXT_ORIGIN => Some(self.last_origin?.next()),
            TAG_ORIGIN => Some(Origin {
                server: ServerId(self.rest.try_get_u64_le().ok()?),
                boot: Boot(self.rest.try_get_u64_le().ok()?),
                sequence: self.rest.try_get_u64_le().ok()?,
            }),
            _ => return None,
        };
        let entry = Entry { zxid: self.next_zxid, origin, change: read_sized(&mut self.rest)? };
        self.next_zxid.counter = self.next_zxid.counter.wrapping_add(1);
        self.last_origin = origin;
        Some(entry)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Member, Roster};

    fn origin(server: u64, sequence: u64) -> Option<Origin> {
        Some(Origin { server: ServerId(server), boot: Boot(9), sequence })
    }

    fn sample() -> (Batch, Vec<Option<Origin>>) {
        let origins = vec![origin(1, 4), origin(1, 5), None, origin(1, 6), origin(2, 7)];
        let mut builder = BatchBuilder::new(Zxid::new(1, 9), Zxid::new(3, 1), 0);
        for &origin in &origins {
            builder.push(origin, |zxid, out| out.push(zxid.counter as u8));
        }
        (builder.finish(), origins)
    }

    #[test]
    fn entries_come_back_with_their_zxids_and_origins() {
        let (batch, origins) = sample();
        let decoded = Batch::decode(batch.bytes().clone()).unwrap();
        assert_eq!((decoded.prev(), decoded.last()), (Zxid::new(1, 9), Zxid::new(3, 5)));
        assert_eq!(decoded.entries().map(|entry| entry.origin).collect::<Vec<_>>(), origins);
        for (entry, counter) in decoded.entries().zip(1..) {
            assert_eq!((entry.zxid, entry.change), (Zxid::new(3, counter), &[counter as u8][..]));
        }
    }

    #[test]
    fn a_membership_comes_back_and_is_no_change() {
        let membership = Membership::from(Roster::from_iter([(ServerId(1), Member::voter())]));
        let batch = Batch::of_membership(Zxid::ZERO, Zxid::new(1, 1), membership.clone());
        let decoded = Batch::decode(batch.bytes().clone()).unwrap();
        assert_eq!(decoded.membership(), Some(&membership));
        assert_eq!(decoded.entries().count(), 0);
    }

    #[test]
    fn any_flipped_byte_fails_the_checksum() {
        let bytes = sample().0.bytes().to_vec();
        for offset in 0..bytes.len() {
            let mut damaged = bytes.clone();
            damaged[offset] ^= 0x40;
            assert_eq!(Batch::decode(damaged.into()), Err(FormatError::Checksum));
        }
    }

    #[test]
    fn a_cut_batch_is_refused_even_under_a_valid_checksum() {
        let bytes = sample().0.bytes().to_vec();
        for length in 4..bytes.len() {
            let mut cut = bytes[..length].to_vec();
            let checksum = crc32fast::hash(&cut[4..]);
            cut[..4].copy_from_slice(&checksum.to_le_bytes());
            assert!(matches!(Batch::decode(cut.into()), Err(FormatError::Malformed(_))));
        }
    }
}
