//! Random histories, each stopped at every one of its disk operations.

use fastrand::Rng;
use zab_core::{Batch, LogState, Record, StorageError, Zxid};
use zab_storage::disk::SimulatedDisk;
use zab_storage::log::Log;

use crate::samples::{batches, open_log, read_all, record};

const HISTORIES: u64 = 12;
const STEPS: u32 = 25;

#[derive(Clone, Debug, Default, PartialEq)]
struct Contents {
    record: Option<Record>,
    base: Zxid,
    batches: Vec<Batch>,
}

impl Contents {
    fn last(&self) -> Zxid {
        self.batches.last().map_or(self.base, Batch::last)
    }
}

/// A log, beside what it may hold after a crash.
struct History {
    name: String,
    rng: Rng,
    disk: SimulatedDisk,
    log: Option<Log>,
    /// First what was last reported durable, and then each later state that may have become so.
    allowed: Vec<Contents>,
    /// Never used twice, so that a batch that came back is not mistaken for its successor.
    epoch: u32,
}

impl History {
    fn new(seed: u64, variant: u64) -> Self {
        let name = format!("history {seed}, variant {variant}");
        let (rng, disk) = (Rng::with_seed(seed), SimulatedDisk::new(seed << 32 | variant));
        Self { name, rng, disk, log: None, allowed: vec![Contents::default()], epoch: 0 }
    }

    fn run(&mut self, steps: u32) -> Result<(), StorageError> {
        (0..steps).try_for_each(|_| self.step())
    }

    fn step(&mut self) -> Result<(), StorageError> {
        let Some(log) = &mut self.log else { return self.open() };
        let mut next = self.allowed.last().unwrap().clone();
        self.epoch += 1;
        let count = self.rng.usize(..=next.batches.len());
        let boundary = next.batches.get(count).map_or(next.last(), Batch::prev);
        let change: Box<dyn FnOnce(&mut Log) -> _> = match self.rng.u8(..20) {
            _ if next.record.is_none() => {
                next.record = Some(record(1, 0));
                Box::new(|log| log.save_record(record(1, 0)))
            }
            0..11 => return self.append(next),
            11..13 => {
                next.batches.truncate(count);
                Box::new(|log| log.truncate(boundary))
            }
            13..16 => {
                (next.base, next.batches) = (boundary, next.batches.split_off(count));
                Box::new(|log| log.compact(boundary))
            }
            16 => {
                let base = Zxid::new(self.epoch, 8);
                (next.base, next.batches) = (base, Vec::new());
                Box::new(move |log| log.reset(base))
            }
            17 => {
                let record = record(1, self.epoch);
                next.record = Some(record.clone());
                Box::new(|log| log.save_record(record))
            }
            18 => Box::new(Log::seal),
            _ => {
                self.log = None;
                return Ok(());
            }
        };
        self.allowed.push(next);
        change(log)?;
        self.settle()
    }

    fn append(&mut self, mut next: Contents) -> Result<(), StorageError> {
        let log = self.log.as_mut().unwrap();
        let (committed, count) = (next.last(), self.rng.usize(1..4));
        let sizes =
            (0..count).map(|_| self.rng.choice([10, 10, 10, 700, 700, 3000, 9000]).unwrap());
        let group = batches(next.last(), self.epoch, sizes);
        for batch in &group {
            next.batches.push(batch.clone());
            self.allowed.push(next.clone());
        }
        log.write(&group, committed)?;
        if self.rng.u8(..4) == 0 {
            return Ok(());
        }
        assert_eq!(log.sync()?, next.last());
        self.settle()
    }

    /// The last change has been reported durable.
    fn settle(&mut self) -> Result<(), StorageError> {
        self.allowed.drain(..self.allowed.len() - 1);
        self.observe()
    }

    fn open(&mut self) -> Result<(), StorageError> {
        self.log = Some(open_log(&self.disk)?);
        self.observe()
    }

    /// Whatever the log reports must be allowed, and is from then on the only thing allowed.
    fn observe(&mut self) -> Result<(), StorageError> {
        let log = self.log.as_mut().unwrap();
        let LogState { record, base, last, committed } = log.reader().state()?;
        let found = Contents { record, base, batches: read_all(log)? };
        assert!(self.allowed.contains(&found), "{}: {found:?} in {:#?}", self.name, self.allowed);
        assert!(last == found.last() && committed <= last, "{}", self.name);
        self.allowed = vec![found];
        log.take_garbage().delete()
    }

    /// Checks that `outcome` is no more than the disk's own failure, and restarts after `crash`.
    fn crash(&mut self, outcome: Result<(), StorageError>, crash: fn(&SimulatedDisk)) {
        match outcome {
            Ok(()) | Err(StorageError::Io { .. }) => {}
            Err(error) => panic!("{}: {error}", self.name),
        }
        self.log = None;
        self.disk.fail_after(None);
        crash(&self.disk);
    }

    /// The log opens and works, and what it reports then survives one more power cut.
    fn assert_recovers(mut self) {
        for steps in [1, 4, 1] {
            self.run(steps).unwrap_or_else(|error| panic!("{}: {error}", self.name));
            self.crash(Ok(()), SimulatedDisk::lose_power);
        }
    }
}

/// Calls `then` with each history, once for each operation at which it can fail.
fn at_every_operation(then: impl Fn(History, Result<(), StorageError>)) {
    for seed in 0..HISTORIES {
        for operations in 0.. {
            let mut history = History::new(seed, operations);
            history.disk.fail_after(Some(operations));
            let outcome = history.run(STEPS);
            if history.disk.is_failure_pending() {
                assert!(outcome.is_ok() && operations > 50, "{}: {outcome:?}", history.name);
                break;
            }
            assert!(outcome.is_err(), "{} hid a failure", history.name);
            then(history, outcome);
        }
    }
}

#[test]
fn a_power_cut_at_any_step_loses_nothing_durable_and_revives_nothing_cut() {
    at_every_operation(|mut history, outcome| {
        history.crash(outcome, SimulatedDisk::lose_power);
        history.assert_recovers();
    });
}

#[test]
fn what_a_restart_finds_in_the_page_cache_survives_a_later_power_cut() {
    at_every_operation(|mut history, outcome| {
        history.crash(outcome, SimulatedDisk::kill_process);
        history.assert_recovers();
    });
}

#[test]
fn crashes_during_recovery_do_no_harm() {
    for seed in 0..200 {
        let mut history = History::new(seed, 0);
        for _ in 0..12 {
            history.disk.fail_after(history.rng.choice([12, 12, 60]).map(|n| history.rng.u64(..n)));
            let outcome = history.run(STEPS);
            let crash = [SimulatedDisk::lose_power, SimulatedDisk::kill_process];
            let crash = history.rng.choice(crash).unwrap();
            history.crash(outcome, crash);
        }
        history.assert_recovers();
    }
}

#[test]
fn a_full_disk_stops_the_log_until_there_is_room() {
    for seed in 0..100 {
        let mut history = History::new(seed, 0);
        history.disk.set_capacity(seed * 300);
        let outcome = history.run(1000);
        assert!(
            outcome.as_ref().is_err_and(|error| error.to_string().contains("no storage space"))
        );
        history.crash(outcome, SimulatedDisk::kill_process);
        history.disk.set_capacity(u64::MAX);
        history.assert_recovers();
    }
}

#[test]
fn disk_use_stays_bounded_under_compaction() {
    let disk = SimulatedDisk::new(0);
    let mut log = open_log(&disk).unwrap();
    let mut last = Zxid::ZERO;
    for _ in 0..50 {
        for batch in batches(last, 1, [3000; 20]) {
            log.write(&[batch], last).unwrap();
            last = log.sync().unwrap();
        }
        assert!(disk.used_bytes() < 200_000, "{} bytes for a log of 60,000", disk.used_bytes());
        log.compact(last).unwrap();
        log.take_garbage().delete().unwrap();
    }
}
