//! One simulated file: what the page cache shows, and what the medium holds.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;

use fastrand::Rng;

use crate::disk::SECTOR_BYTES;

type Sector = [u8; SECTOR_BYTES];

#[derive(Clone, Default)]
struct Contents {
    size: u64,
    /// By number. The others are holes.
    sectors: BTreeMap<u64, Box<Sector>>,
}

#[derive(Default)]
pub(super) struct Inode {
    cached: Contents,
    durable: Contents,
    /// Every version of every sector written since the last sync, oldest first.
    dirty: Vec<(u64, Box<Sector>)>,
}

impl Inode {
    pub fn size(&self) -> u64 {
        self.cached.size
    }

    pub fn used_bytes(&self) -> u64 {
        (self.cached.sectors.len() * SECTOR_BYTES) as u64
    }

    pub fn resize(&mut self, bytes: u64) {
        self.cached.resize(bytes);
    }

    pub fn read(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        if offset + buffer.len() as u64 > self.size() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        for (number, in_sector, in_buffer) in pieces(offset, buffer.len()) {
            match self.cached.sectors.get(&number) {
                Some(sector) => buffer[in_buffer].copy_from_slice(&sector[in_sector]),
                None => buffer[in_buffer].fill(0),
            }
        }
        Ok(())
    }

    /// Writes as much as fits into sectors in use and `free_bytes` more.
    pub fn write(&mut self, bytes: &[u8], offset: u64, free_bytes: u64) -> io::Result<()> {
        let max_bytes = self.used_bytes().saturating_add(free_bytes);
        for (number, in_sector, in_bytes) in pieces(offset, bytes.len()) {
            let is_new = !self.cached.sectors.contains_key(&number);
            if is_new && self.used_bytes() + SECTOR_BYTES as u64 > max_bytes {
                return Err(io::ErrorKind::StorageFull.into());
            }
            self.cached.size = self.cached.size.max(offset + in_bytes.end as u64);
            let sector = self.cached.sector_mut(number);
            sector[in_sector].copy_from_slice(&bytes[in_bytes]);
            self.dirty.push((number, Box::new(*sector)));
        }
        Ok(())
    }

    pub fn sync(&mut self) {
        self.durable.sectors.extend(self.dirty.drain(..));
        self.durable.resize(self.cached.size);
    }

    /// Writes back some dirty sectors and takes all of them for clean, as a failed sync does.
    pub fn sync_in_part(&mut self, rng: &mut Rng) {
        let percent = rng.choice([0, 50, 90, 100]).unwrap_or_default();
        self.durable.sectors.extend(self.dirty.drain(..).filter(|_| rng.u8(..100) < percent));
    }

    /// Forgets clean sectors, which uncovers what a failed sync lost.
    pub fn evict(&mut self) {
        self.cached.sectors = self.durable.sectors.clone();
        self.cached.sectors.extend(self.dirty.iter().cloned());
        self.cached.resize(self.cached.size);
    }

    pub fn lose_power(&mut self, rng: &mut Rng) {
        self.sync_in_part(rng);
        let (old, new) = (self.durable.size, self.cached.size);
        let between = rng.u64(old.min(new)..=old.max(new));
        self.durable.resize(rng.choice([old, between, new]).unwrap_or(old));
        self.cached = self.durable.clone();
    }

    pub fn flip_bit(&mut self, offset: u64, bit: u8) {
        let number = offset / SECTOR_BYTES as u64;
        // A pending write would otherwise hide the flip until a power cut dropped that write.
        let pending = self.dirty.iter_mut().filter(|(it, _)| *it == number);
        let held = [self.cached.sector_mut(number), self.durable.sector_mut(number)];
        for sector in held.into_iter().chain(pending.map(|(_, sector)| &mut **sector)) {
            sector[offset as usize % SECTOR_BYTES] ^= 1 << bit;
        }
    }
}

impl Contents {
    fn sector_mut(&mut self, number: u64) -> &mut Sector {
        self.sectors.entry(number).or_insert_with(|| Box::new([0; SECTOR_BYTES]))
    }

    fn resize(&mut self, bytes: u64) {
        self.size = bytes;
        self.sectors.split_off(&bytes.div_ceil(SECTOR_BYTES as u64));
        if let Some(sector) = self.sectors.get_mut(&(bytes / SECTOR_BYTES as u64)) {
            sector[bytes as usize % SECTOR_BYTES..].fill(0);
        }
    }
}

/// Splits an access by sector: its number, the range within it, and the range within the access.
fn pieces(offset: u64, length: usize) -> impl Iterator<Item = (u64, Range<usize>, Range<usize>)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let (position, from) = (offset + done as u64, done);
        let start = position as usize % SECTOR_BYTES;
        let bytes = (SECTOR_BYTES - start).min(length - done);
        done += bytes;
        (bytes > 0).then_some((position / SECTOR_BYTES as u64, start..start + bytes, from..done))
    })
}
