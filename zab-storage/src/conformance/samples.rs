//! Things to store, for the tests that only a store's author can write, such as those of damage.

use zab_core::{
    Batch, BatchBuilder, Epoch, Founding, Incarnation, Member, Peer, Record, ServerId, Zxid,
};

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
