//! A process's disk work, in steps between which anything can happen, and the faults of disks.

use std::path::Path as FilePath;
use std::time::Duration;

use zab_core::protocol::{Image, LinkId, Write};
use zab_core::{NodeError, ServerId, StateMachine, Zxid};
use zab_storage::disk::{Access, Caching, Disk};
use zab_storage::log::Log;

use super::{Ending, Event, Host, World};
use crate::sim::agenda::up_to;
use crate::sim::stores::{DIR, at_once};
use crate::sim::{Application, Note, Path};

/// How often a stalled disk is looked at again.
const STALL_POLL: Duration = Duration::from_millis(50);

/// Work that keeps no order with the writes.
pub(super) enum Job<A: Application> {
    ReadLog(LinkId, Zxid),
    ReadChunk(LinkId, Zxid),
    SaveSnapshot(Image<<A::Machine as StateMachine>::Snapshot>),
    Compact(Zxid),
    Seal,
}

impl<A: Application> Host<A> {
    /// A process that takes a role has found its log whole. If its snapshots are too, any rot was
    /// in unused space or has been deleted, and excuses no later failure.
    pub(super) fn forget_harmless_rot(&mut self) {
        let process = self.process.as_ref().expect("the server is running");
        // These reads must not use up a failure that is meant for the server.
        if self.has_rot && !process.has_new_rot && !self.disk.is_failure_pending() {
            let snapshots = &process.stores.snapshots;
            let are_whole = |held: Vec<_>| held.into_iter().all(|it| snapshots.verify(it).is_ok());
            self.has_rot = !snapshots.list().is_ok_and(are_whole);
        }
    }
}

impl<A: Application> World<A> {
    pub(super) fn wake_disk(&mut self, server: ServerId) {
        let process = self.process(server);
        let has_work = process.needs_sync || !process.writes.is_empty();
        if has_work && !std::mem::replace(&mut process.is_disk_busy, true) {
            let delay = up_to(&mut self.rng, self.hosts[&server].disk_latency);
            self.schedule(server, delay, Event::Disk);
        }
    }

    pub(super) fn schedule_job(&mut self, server: ServerId, job: Job<A>) {
        let delay = up_to(&mut self.rng, 8 * self.hosts[&server].disk_latency);
        self.schedule(server, delay, Event::Job(Box::new(job)));
    }

    pub(super) fn on_disk_ready(&mut self, server: ServerId) {
        let stall = self.host(server).disk_stall;
        let process = self.process(server);
        let next = process.writes.front().filter(|_| !process.needs_sync);
        if stall.is_some_and(|is_stalled| is_stalled(next)) {
            return self.schedule(server, STALL_POLL, Event::Disk);
        }
        process.is_disk_busy = false;
        let outcome = self.write_next(server);
        if self.survives(server, outcome) {
            self.wake_disk(server);
        }
    }

    /// Writes a group of batches, or syncs one, or does one other write.
    fn write_next(&mut self, server: ServerId) -> Result<(), NodeError> {
        let host = self.hosts.get_mut(&server).expect("the server is configured");
        let process = host.process.as_mut().expect("the server is running");
        if std::mem::take(&mut process.needs_sync) {
            let durable = process.stores.with_log(Log::sync)?;
            process.replica.on_logged(durable);
            self.note(server, Note::Logged(durable));
            if self.is_swamped(server) {
                self.coverage.reach(Path::Swamped);
            }
            return Ok(());
        }
        let (mut group, mut hint) = (Vec::new(), Zxid::ZERO);
        let is_append = |write: &mut Write| matches!(write, Write::Append { .. });
        while let Some(Write::Append { batch, committed }) = process.writes.pop_front_if(is_append)
        {
            (host.written, hint, process.needs_sync) = (batch.last(), committed, true);
            group.push(batch);
        }
        if process.needs_sync {
            return Ok(process.stores.with_log(|log| log.write(&group, hint))?);
        }

        let write = process.writes.pop_front().expect("the disk was woken for it");
        if let Write::SaveRecord(record) = &write {
            self.checker.check_record(server, &host.stored, process.new_leader_end, record);
        }
        host.unfinished = Some(write.clone());
        let installed = at_once(process.storage.write(write.clone()))?;
        host.unfinished = None;
        host.has_rot &= !matches!(write, Write::StartAfresh(_));
        host.written = process.stores.stored()?.last;
        match installed {
            Some(image) => {
                process.last = image.zxid();
                process.snapshots_installed += 1;
                process.replica.on_snapshot_installed(image);
                self.check_state(server);
            }
            None => process.replica.on_written(),
        }
        self.note(server, Note::Wrote(write));
        Ok(())
    }

    pub(super) fn run_job(&mut self, server: ServerId, job: Job<A>) {
        if self.host(server).disk_stall.is_some_and(|is_stalled| is_stalled(None)) {
            return self.schedule(server, STALL_POLL, Event::Job(Box::new(job)));
        }
        let outcome = self.try_job(server, job);
        self.survives(server, outcome);
    }

    fn try_job(&mut self, server: ServerId, job: Job<A>) -> Result<(), NodeError> {
        let host = self.hosts.get_mut(&server).expect("the server is configured");
        let process = host.process.as_mut().expect("the server is running");
        let storage = &process.storage;
        match job {
            Job::ReadLog(link, after) => {
                self.coverage.reach(Path::ServedFromLog);
                process.replica.on_log_read(link, at_once(storage.read_log(after))?);
            }
            Job::ReadChunk(link, zxid) => {
                let Some(open) = process.links.get_mut(&link) else { return Ok(()) };
                let chunk = at_once(storage.read_chunk(zxid, &mut open.snapshot));
                process.replica.on_chunk_read(link, chunk.ok());
            }
            Job::SaveSnapshot(image) => {
                let zxid = image.zxid();
                let saved = at_once(storage.save_snapshot(image)).ok().map(|()| zxid);
                process.replica.on_snapshot_saved(saved);
                saved.into_iter().for_each(|zxid| self.note(server, Note::Snapshotted(zxid)));
            }
            Job::Compact(through) => {
                let newest = process.stores.snapshots.list()?.pop();
                assert!(newest >= Some(through), "no snapshot covers server {server}'s compaction");
                at_once(storage.compact(through))?;
            }
            Job::Seal if process.stores.stored().is_err() => {}
            Job::Seal => {
                process.stores.with_log(|log| if log.is_sealed() { Ok(()) } else { log.seal() })?
            }
        }
        Ok(())
    }

    /// Takes note of what is now durable, or ends the process if its disk has failed.
    fn survives(&mut self, server: ServerId, outcome: Result<(), NodeError>) -> bool {
        let host = self.hosts.get_mut(&server).expect("the server is configured");
        if let Err(error) = outcome {
            self.fail(server, error);
        } else if host.is_failure_a_power_cut && !host.disk.is_failure_pending() {
            self.crash(server, Ending::PowerCut);
        } else if let Some(Ok(stored)) = host.process.as_ref().map(|it| it.stores.stored()) {
            self.checker.on_stored(&stored);
            host.stored = stored;
        }
        self.replica(server).is_some()
    }

    /// Holds back the writes for which `is_stalled` holds, and all behind them. It is asked about
    /// `None` for a sync and for background work.
    pub fn stall_disk(&mut self, server: ServerId, is_stalled: fn(Option<&Write>) -> bool) {
        self.note(server, Note::Suffered("its disk stalls".into()));
        self.host(server).disk_stall = Some(is_stalled);
    }

    /// Fails one operation of the disk, after so many that succeed.
    pub fn fail_disk(&mut self, server: ServerId, after: u64, ending: Ending) {
        self.note(server, Note::Suffered(format!("{ending:?} after {after} disk operations")));
        let host = self.host(server);
        host.disk.fail_after(Some(after));
        (host.may_fail, host.is_failure_a_power_cut) = (true, ending == Ending::PowerCut);
    }

    /// Leaves only so many bytes free.
    pub fn fill_disk(&mut self, server: ServerId, free_bytes: u64) {
        self.note(server, Note::Suffered(format!("{free_bytes} bytes are free")));
        let host = self.host(server);
        host.disk.set_capacity(host.disk.used_bytes() + free_bytes);
        host.may_fail = true;
    }

    /// Ends any stall, slowness, shortage or coming failure. Rot stays.
    pub fn mend_disk(&mut self, server: ServerId) {
        self.note(server, Note::Suffered("its disk is mended".into()));
        let host = self.host(server);
        host.disk.set_capacity(u64::MAX);
        host.disk.fail_after(None);
        (host.disk_stall, host.is_failure_a_power_cut) = (None, false);
        host.disk_latency = host.disk_latency.min(Duration::from_millis(5));
        // A log that has failed stays so until its process ends.
        host.may_fail &= host.process.as_ref().is_some_and(|it| it.stores.stored().is_err());
    }

    /// The names of a server's files.
    pub fn files(&self, server: ServerId) -> Vec<String> {
        let mut names = self.hosts[&server].disk.list(FilePath::new(DIR)).expect("it is readable");
        names.retain(|name| !name.ends_with(".lock"));
        names.sort();
        names
    }

    /// Flips a bit in a running server's file, at `offset` modulo its size.
    ///
    /// The log is sealed first: rot in its last, unsealed group cannot be told from a torn write.
    pub fn rot(&mut self, server: ServerId, name: &str, offset: u64) {
        let outcome = self.try_job(server, Job::Seal);
        if !self.survives(server, outcome) {
            return;
        }
        let (host, path) = (self.host(server), FilePath::new(DIR).join(name));
        let file = host.disk.open(&path, Access::Read, Caching::Use);
        if let Ok(size @ 1..) = file.and_then(|file| file.size()) {
            host.disk.rot(&path, offset % size).expect("the file exists");
            host.has_rot = true;
            self.process(server).has_new_rot = true;
            self.note(server, Note::Suffered(format!("{name} rots at {}", offset % size)));
        }
    }
}
