//! Bytes on their way to a client.

use std::collections::VecDeque;
use std::io::IoSlice;

use bytes::{Buf, Bytes};

/// A buffer that has grown past this is given back once it is empty.
const KEPT_BYTES: usize = 1 << 20;

/// A queue of bytes, in which large values are shared with the tree instead of copied.
#[derive(Debug, Default)]
pub struct Outbox {
    /// All up to the end of the last shared value. None is empty.
    pieces: VecDeque<Bytes>,
    piece_bytes: usize,
    shared_bytes: usize,
    /// Where the value last given to `hold` starts in memory.
    last_held: usize,
    tail: Vec<u8>,
    tail_sent: usize,
}

impl Outbox {
    /// Where to append.
    #[inline]
    pub fn tail(&mut self) -> &mut Vec<u8> {
        &mut self.tail
    }

    /// Appends a value that is not empty, behind something that is not either.
    pub fn share(&mut self, value: Bytes) {
        let before = Bytes::copy_from_slice(&self.tail[self.tail_sent..]);
        self.tail.truncate(self.tail_sent);
        self.piece_bytes += before.len() + value.len();
        self.shared_bytes += value.len();
        self.pieces.extend([before, value]);
    }

    /// Like [`share`](Self::share), for a value that the outbox may be alone in keeping alive. It
    /// counts as a copy, once however often it is repeated.
    pub fn hold(&mut self, value: Bytes) {
        let (address, length) = (value.as_ptr().addr(), value.len());
        self.share(value);
        if std::mem::replace(&mut self.last_held, address) != address {
            self.shared_bytes -= length;
        }
    }

    /// How much memory is its own, provided that none of it has been sent.
    pub fn copied_bytes(&self) -> usize {
        self.remaining() - self.shared_bytes
    }

    pub fn shrink(&mut self) {
        self.pieces.shrink_to_fit();
        self.tail.shrink_to_fit();
    }

    fn slices(&self) -> impl Iterator<Item = &[u8]> {
        self.pieces.iter().map(|piece| &piece[..]).chain([&self.tail[self.tail_sent..]])
    }
}

impl Buf for Outbox {
    #[inline]
    fn remaining(&self) -> usize {
        self.piece_bytes + self.tail.len() - self.tail_sent
    }

    fn chunk(&self) -> &[u8] {
        self.slices().next().unwrap_or_default()
    }

    fn chunks_vectored<'a>(&'a self, slots: &mut [IoSlice<'a>]) -> usize {
        let slices = self.slices().filter(|slice| !slice.is_empty());
        slots.iter_mut().zip(slices).map(|(slot, slice)| *slot = IoSlice::new(slice)).count()
    }

    fn advance(&mut self, mut count: usize) {
        assert!(count <= self.remaining(), "more was sent than was queued");
        while let Some(piece) = self.pieces.front_mut() {
            let sent = count.min(piece.len());
            piece.advance(sent);
            self.piece_bytes -= sent;
            count -= sent;
            if !piece.is_empty() {
                return;
            }
            self.pieces.pop_front();
        }
        self.tail_sent += count;
        if self.tail_sent == self.tail.len() {
            self.tail.clear();
            self.tail.shrink_to(KEPT_BYTES);
            (self.tail_sent, self.shared_bytes, self.last_held) = (0, 0, 0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copied_and_shared_bytes_leave_in_order_however_they_are_cut() {
        for step in 1..12 {
            let mut outbox = Outbox::default();
            for (copied, shared) in [("ab", "CDE"), ("f", "GH")] {
                outbox.tail().extend_from_slice(copied.as_bytes());
                outbox.share(Bytes::from(shared));
            }
            outbox.tail().extend_from_slice(b"ijk");
            assert_eq!(outbox.copied_bytes(), 6);

            let mut sent: Vec<u8> = Vec::new();
            while outbox.has_remaining() {
                let mut slots = [IoSlice::new(&[]); 3];
                let filled = outbox.chunks_vectored(&mut slots);
                let before = sent.len();
                sent.extend(slots[..filled].iter().flat_map(|slot| slot.iter()).take(step));
                outbox.advance(sent.len() - before);
            }
            assert_eq!(sent, b"abCDEfGHijk");
        }
    }
}
