//! Things to store, and places to store them.

use std::path::Path;
use std::sync::Arc;

use zab_core::StorageError;
use zab_core::{
    Batch, BatchBuilder, Epoch, Founding, Incarnation, Member, Peer, Record, ServerId, Zxid,
};
use zab_storage::disk::SimulatedDisk;
use zab_storage::log::{Log, LogOptions};

/// Bytes that differ with the seed.
pub fn noise(seed: u64, length: usize) -> Vec<u8> {
    let mut pattern = [0; 251];
    fastrand::Rng::with_seed(seed).fill(&mut pattern);
    let mut bytes = pattern.repeat(length.div_ceil(pattern.len()));
    bytes.truncate(length);
    bytes
}

/// Two entries of `epoch` that follow `prev`, so that odd counters end no batch.
pub fn batch(prev: Zxid, epoch: u32, bytes: usize) -> Batch {
    let counter = if prev.epoch.0 == epoch { prev.counter + 1 } else { 1 };
    let mut builder = BatchBuilder::new(prev, Zxid::new(epoch, counter), 0);
    builder.push(None, |zxid, out| out.extend(noise(zxid.into(), bytes)));
    builder.push(None, |_, _| {});
    builder.finish()
}

/// A run of batches of these sizes.
pub fn batches(mut prev: Zxid, epoch: u32, sizes: impl IntoIterator<Item = usize>) -> Vec<Batch> {
    let next = |bytes| {
        let batch = batch(prev, epoch, bytes);
        prev = batch.last();
        batch
    };
    sizes.into_iter().map(next).collect()
}

/// A record whose cluster differs with `cluster`.
pub fn record(cluster: u64, epoch: u32) -> Record {
    let roster = [(ServerId(cluster), Member::voter())].into_iter().collect();
    Record {
        founding: Some(Founding::of(roster)),
        accepted_epoch: Epoch(epoch),
        ..Record::blank(Peer { id: ServerId(1), incarnation: Incarnation(7) })
    }
}

/// Where stores live on a simulated disk.
pub const DIR: &str = "/zab";

/// Segments so small that a short history fills many, and the same seed on every opening.
pub const OPTIONS: LogOptions = LogOptions { segment_bytes: 12 << 10, seed: 1 };

pub fn open_log(disk: &SimulatedDisk) -> Result<Log, StorageError> {
    Log::open(Arc::new(disk.clone()), Path::new(DIR), OPTIONS)
}

/// All that the log holds durably.
pub fn read_all(log: &Log) -> Result<Vec<Batch>, StorageError> {
    log.reader().read(log.reader().state()?.base, usize::MAX)
}
