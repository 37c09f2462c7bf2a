//! Measures each log that is built, in a new folder under the given directory.
//!
//! `cargo run --release -p zab-storage --example log_speed -- /var/tmp`

use std::error::Error;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::{Duration, Instant};

use zab_core::{Batch, BatchBuilder, LogStore, StorageError, Zxid};
use zab_storage::FileLog;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

const LONE_WRITES: usize = 4000;
const BATCH_BYTES: usize = 64 << 10;
const ROUND_BATCHES: usize = 4096;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Outcome {
    let parent = std::env::args().nth(1).ok_or("name a directory")?;
    bare_syncs(&tempfile::tempdir_in(&parent)?.path().join("bare"))?;
    println!("\nThe file log");
    measure(&parent, |dir| FileLog::open(dir)).await?;
    #[cfg(feature = "rocksdb")]
    {
        println!("\nThe RocksDB log");
        measure(&parent, |dir| zab_storage::RocksLog::open(dir)).await?;
    }
    Ok(())
}

async fn measure<L: LogStore>(parent: &str, open: fn(&Path) -> Result<L, StorageError>) -> Outcome {
    let dir = tempfile::tempdir_in(parent)?;
    let start = Instant::now();
    let log = open(dir.path())?;
    println!("opening an empty directory: {:.1?}", start.elapsed());
    lone_writes(&log).await?;
    for segments in ["new", "recycled"] {
        log.compact(log.state().await?.last).await?;
        stream(&log, segments).await?;
    }

    drop(log);
    let start = Instant::now();
    let log = open(dir.path())?;
    println!("reopening 256 MiB: {:.1?}", start.elapsed());

    let (start, mut after) = (Instant::now(), log.state().await?.base);
    while let Some(batch) = log.read(after, 4 << 20).await?.last() {
        after = batch.last();
    }
    println!("reading 256 MiB: {:.1?}", start.elapsed());
    Ok(())
}

/// The yardstick: a small write and a sync on blocks that are already written.
fn bare_syncs(path: &Path) -> Outcome {
    let file = std::fs::File::create(path)?;
    for offset in (0..LONE_WRITES as u64 * 512).step_by(4096) {
        file.write_all_at(&[0; 4096], offset)?;
    }
    file.sync_all()?;
    let mut times = Vec::new();
    for offset in (0..).step_by(512).take(LONE_WRITES) {
        let start = Instant::now();
        file.write_all_at(&[1; 512], offset)?;
        file.sync_data()?;
        times.push(start.elapsed());
    }
    report("bare write and sync", times);
    Ok(())
}

async fn lone_writes(log: &impl LogStore) -> Outcome {
    let mut times = Vec::new();
    for batch in batches(Zxid::ZERO, 100).take(LONE_WRITES) {
        let (start, last) = (Instant::now(), batch.last());
        log.append(batch, Zxid::ZERO).await?;
        log.durable(last).await?;
        times.push(start.elapsed());
    }
    report("lone 100-byte append", times);
    Ok(())
}

/// Appends 256 MiB, with up to 2 MiB waiting for the disk.
async fn stream(log: &impl LogStore, segments: &str) -> Outcome {
    let all: Vec<_> = batches(log.state().await?.last, BATCH_BYTES).take(ROUND_BATCHES).collect();
    let (start, start_cpu) = (Instant::now(), cpu_time()?);
    for (position, batch) in all.iter().enumerate() {
        log.append(batch.clone(), Zxid::ZERO).await?;
        log.durable(all[position.saturating_sub(32)].prev()).await?;
    }
    log.durable(all[ROUND_BATCHES - 1].last()).await?;
    let rate = (ROUND_BATCHES * BATCH_BYTES) as f64 / start.elapsed().as_secs_f64() / 1e6;
    let cpu = cpu_time()? - start_cpu;
    println!("streaming 256 MiB to {segments} segments: {rate:.0} MB/s, {cpu:.1?} of CPU");
    Ok(())
}

fn batches(mut prev: Zxid, bytes: usize) -> impl Iterator<Item = Batch> {
    let mut change = vec![0; bytes];
    fastrand::fill(&mut change);
    std::iter::repeat_with(move || {
        let mut builder = BatchBuilder::new(prev, Zxid::new(1, prev.counter + 1), bytes + 64);
        builder.push(None, |_, out| out.extend(&change));
        let batch = builder.finish();
        prev = batch.last();
        batch
    })
}

fn cpu_time() -> Outcome<Duration> {
    Ok(rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime).try_into()?)
}

fn report(what: &str, mut times: Vec<Duration>) {
    times.sort();
    let [median, p99] = [50, 99].map(|percent| times[times.len() * percent / 100]);
    println!("{what}: median {median:.0?}, p99 {p99:.0?}");
}
