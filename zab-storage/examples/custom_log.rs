//! A [`LogStore`] of one's own, checked by the conformance suite.
//!
//! `cargo run -p zab-storage --example custom_log`
//!
//! It keeps the whole log in one file, and replaces that file at every change. That is far too slow
//! for a busy log, but it makes every change atomic, so the contract is all that is left to see.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use minicbor::bytes::ByteVec;
use parking_lot::Mutex;
use tokio::sync::watch;
use zab_core::{Batch, LogState, LogStore, Record, StorageError, Zxid};

type Outcome<T = ()> = Result<T, StorageError>;

#[derive(Clone, Default, PartialEq)]
struct Contents {
    state: LogState,
    batches: Vec<Batch>,
}

#[derive(Clone)]
struct OneFileLog(Arc<Shared>);

struct Shared {
    dir: PathBuf,
    /// With every change made, durable or not.
    wanted: Mutex<Contents>,
    /// What the file holds, or why the log has stopped.
    saved: watch::Sender<Outcome<Contents>>,
    saving: Mutex<()>,
}

impl OneFileLog {
    fn open(dir: &Path) -> Outcome<Self> {
        // The last process may have been killed between its rename and the sync after it.
        sync_dir(dir).map_err(|cause| StorageError::io("sync", dir, cause))?;
        let path = dir.join("log");
        let contents = match fs::read(&path) {
            // The file is never torn, so whatever is wrong with it is damage.
            Ok(bytes) => decode(&bytes)
                .ok_or(StorageError::Damaged { path, reason: "it fails its checksum".into() })?,
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Contents::default(),
            Err(cause) => return Err(StorageError::io("read", path, cause)),
        };
        let (saved, wanted) = (watch::Sender::new(Ok(contents.clone())), Mutex::new(contents));
        Ok(Self(Arc::new(Shared { dir: dir.into(), wanted, saved, saving: Mutex::new(()) })))
    }

    fn saved(&self) -> Outcome<Contents> {
        self.0.saved.borrow().clone()
    }

    /// Makes a change, and starts saving it. Changes that wait for their turn share one save.
    fn change(
        &self,
        change: impl FnOnce(&mut Contents) -> Outcome,
    ) -> Outcome<tokio::task::JoinHandle<()>> {
        self.saved()?;
        let mut wanted = self.0.wanted.lock();
        change(&mut wanted)?;
        let Contents { state, batches } = &mut *wanted;
        state.last = batches.last().map_or(state.base, Batch::last);
        state.committed = state.committed.min(state.last);

        let log = self.clone();
        Ok(tokio::task::spawn_blocking(move || {
            let _turn = log.0.saving.lock();
            let wanted = log.0.wanted.lock().clone();
            // A failure is final: a second sync can succeed without writing anything.
            if log.saved().is_ok_and(|saved| saved != wanted) {
                let outcome = replace_file(&log.0.dir, &encode(&wanted));
                let outcome = outcome.map_err(|cause| StorageError::io("save", &log.0.dir, cause));
                log.0.saved.send_modify(|saved| *saved = outcome.map(|()| wanted));
            }
        }))
    }

    async fn change_durably(&self, change: impl FnOnce(&mut Contents) -> Outcome) -> Outcome {
        self.change(change)?.await.map_err(|_| StorageError::Closed)?;
        self.saved().map(drop)
    }
}

#[async_trait]
impl LogStore for OneFileLog {
    async fn state(&self) -> Outcome<LogState> {
        Ok(self.saved()?.state)
    }

    async fn append(&self, batch: Batch, committed: Zxid) -> Outcome {
        let append = |Contents { state, batches }: &mut Contents| {
            if batch.prev() != state.last {
                return Err(StorageError::Gap { prev: batch.prev(), last: state.last });
            }
            state.committed = state.committed.max(committed);
            batches.push(batch);
            Ok(())
        };
        self.change(append).map(drop)
    }

    async fn durable(&self, through: Zxid) -> Outcome<Zxid> {
        let mut changes = self.0.saved.subscribe();
        loop {
            match self.saved()?.state.last {
                last if last >= through => return Ok(last),
                _ => changes.changed().await.map_err(|_| StorageError::Closed)?,
            }
        }
    }

    async fn read(&self, after: Zxid, max_bytes: usize) -> Outcome<Vec<Batch>> {
        let (Contents { state, batches }, mut bytes) = (self.saved()?, 0);
        if after < state.base {
            return Err(StorageError::NotHeld(after));
        }
        let has_room = |batch: &Batch| {
            let has_room = bytes <= max_bytes;
            bytes += batch.bytes().len();
            has_room
        };
        Ok(batches.into_iter().filter(|batch| batch.last() > after).take_while(has_room).collect())
    }

    async fn truncate(&self, last: Zxid) -> Outcome {
        let truncate = |Contents { state, batches }: &mut Contents| {
            if last != state.base && batches.iter().all(|batch| batch.last() != last) {
                return Err(StorageError::NotHeld(last));
            }
            batches.retain(|batch| batch.last() <= last);
            Ok(())
        };
        self.change_durably(truncate).await
    }

    async fn compact(&self, through: Zxid) -> Outcome {
        let compact = |Contents { state, batches }: &mut Contents| {
            batches.retain(|batch| batch.last() > through);
            state.base = state.base.max(through);
            Ok(())
        };
        self.change_durably(compact).await
    }

    async fn reset(&self, base: Zxid) -> Outcome {
        let reset = |Contents { state, batches }: &mut Contents| {
            batches.clear();
            state.base = base;
            Ok(())
        };
        self.change_durably(reset).await
    }

    async fn save_record(&self, record: Record) -> Outcome {
        let save = |contents: &mut Contents| {
            contents.state.record = Some(record);
            Ok(())
        };
        self.change_durably(save).await
    }

    async fn replace(&self, record: Record, base: Zxid) -> Outcome {
        let replace = |contents: &mut Contents| {
            let state = LogState { record: Some(record), base, ..LogState::default() };
            *contents = Contents { state, batches: Vec::new() };
            Ok(())
        };
        self.change_durably(replace).await
    }

    async fn close(&self, committed: Zxid) -> Outcome {
        let hint = |Contents { state, .. }: &mut Contents| {
            state.committed = state.committed.max(committed);
            Ok(())
        };
        self.change_durably(hint).await?;
        self.0.saved.send_modify(|saved| *saved = Err(StorageError::Closed));
        Ok(())
    }
}

fn replace_file(dir: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = File::create(dir.join("log.staged"))?;
    file.write_all(bytes)?;
    file.sync_all()?;
    fs::rename(dir.join("log.staged"), dir.join("log"))?;
    sync_dir(dir)
}

fn sync_dir(dir: &Path) -> io::Result<()> {
    File::open(dir)?.sync_all()
}

/// The base, the commit hint, the record and the batches.
type Stored = (Zxid, Zxid, Option<ByteVec>, Vec<ByteVec>);

fn encode(Contents { state, batches }: &Contents) -> Vec<u8> {
    let record = state.record.as_ref().map(|record| record.to_bytes().into());
    let batches = batches.iter().map(|batch| batch.bytes().to_vec().into()).collect();
    let stored: Stored = (state.base, state.committed, record, batches);
    let mut bytes = minicbor::to_vec(stored).expect("writing to a Vec cannot fail");
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

fn decode(bytes: &[u8]) -> Option<Contents> {
    let is_intact = |(body, crc): &(&[u8], &[u8; 4])| crc32fast::hash(body).to_le_bytes() == **crc;
    let (body, _) = bytes.split_last_chunk().filter(is_intact)?;
    let (base, committed, record, batches): Stored = minicbor::decode(body).ok()?;
    let record = record.map(|bytes| Record::from_bytes(&bytes)).transpose().ok()?;
    let batches = batches.into_iter().map(|bytes| Batch::decode(Vec::from(bytes).into()).ok());
    let batches: Vec<Batch> = batches.collect::<Option<_>>()?;
    let last = batches.last().map_or(base, Batch::last);
    Some(Contents { state: LogState { record, base, last, committed }, batches })
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let new_dir = || tempfile::tempdir().expect("there is room for a directory");
    zab_storage::conformance::check_log_store(new_dir, async |dir| OneFileLog::open(dir.path()))
        .await;
    println!("OneFileLog conforms");
}

#[test]
fn it_conforms() {
    main();
}
