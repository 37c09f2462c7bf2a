//! The steps that span the log and the snapshots, in the order that makes each crash-safe.

use std::io::{BufReader, BufWriter, Read, Write as _};
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;

use crate::protocol::{Image, Replay, Write};
use crate::{Batch, Boot, ClusterId, Config, Incarnation, LogState, LogStore, NodeError, Peer};
use crate::{Record, Snapshot, SnapshotWriter, Snapshotter, StateMachine, StorageError, Zxid};

/// How much of the log, or of a snapshot, is read at a time.
const READ_BYTES: usize = 1 << 20;
const BUFFER_BYTES: usize = 64 << 10;

/// Carries out the protocol's storage actions, for any driver.
///
/// It needs no runtime. Whatever touches a snapshot's bytes may block while it is polled, so
/// [`Node`](crate::Node) runs those calls on blocking threads.
#[derive(Clone)]
pub struct Storage {
    log: Arc<dyn LogStore>,
    snapshots: Arc<dyn Snapshotter>,
    staged: Arc<Mutex<Option<Staged>>>,
}

struct Staged {
    zxid: Zxid,
    writer: Box<dyn SnapshotWriter>,
}

impl Storage {
    /// Joins the two stores of one server.
    pub fn new(log: Arc<dyn LogStore>, snapshots: Arc<dyn Snapshotter>) -> Self {
        Self { log, snapshots, staged: Arc::default() }
    }

    /// The log store.
    pub fn log(&self) -> &Arc<dyn LogStore> {
        &self.log
    }

    /// Reads the history back. `boot` and `incarnation` must be random; the latter is used only if
    /// the storage is empty.
    pub async fn recover<M: StateMachine>(
        &self,
        config: Config,
        (boot, incarnation): (Boot, Incarnation),
        machine: M,
    ) -> Result<Replay<M>, NodeError> {
        let (log, mut held) = (self.log.state().await?, self.snapshots.list().await?);
        let record = match (log.record.clone(), held.last()) {
            (Some(record), _) if record.owner.id == config.id => record,
            (Some(Record { owner, .. }), _) => {
                return Err(NodeError::WrongServer { stored: owner.id, configured: config.id });
            }
            (None, Some(&zxid)) => return Err(NodeError::LogMissing(zxid)),
            (None, None) => {
                let blank = Record::blank(Peer { id: config.id, incarnation });
                self.log.save_record(blank.clone()).await?;
                blank
            }
        };

        held.retain(|zxid| *zxid >= log.base);
        let image = self.newest_usable_image(&log, record.cluster(), &mut held).await?;
        let mut replay = Replay::new(config, record, boot, machine);
        match image {
            // An install was cut short after its first step.
            Some(image) if image.zxid() > log.last => {
                let zxid = image.zxid();
                self.log.reset(zxid).await?;
                replay.restore(image, zxid, Vec::new());
            }
            Some(image) => replay.restore(image, log.base, held),
            None => {}
        }
        while replay.last() < log.last {
            let batches = self.log.read(replay.last(), READ_BYTES).await?;
            if batches.first().map(Batch::prev) != Some(replay.last()) {
                return Err(StorageError::NotHeld(replay.last()).into());
            }
            batches.into_iter().for_each(|batch| replay.push(batch, log.committed));
        }
        Ok(replay)
    }

    /// Takes snapshots off the end of `held` until one loads. The log leads on from any of them.
    async fn newest_usable_image<S: Snapshot>(
        &self,
        log: &LogState,
        cluster: Option<ClusterId>,
        held: &mut Vec<Zxid>,
    ) -> Result<Option<Image<S>>, NodeError> {
        let mut first_error = None;
        while let Some(zxid) = held.pop() {
            match self.load(zxid, cluster).await {
                Ok(image) => return Ok(Some(image)),
                Err(error @ NodeError::ForeignSnapshot { .. }) => return Err(error),
                Err(error) => {
                    tracing::warn!("{error}; looking for an older starting point");
                    first_error.get_or_insert(error);
                }
            }
        }
        if log.base > Zxid::ZERO {
            return Err(first_error.unwrap_or(NodeError::SnapshotMissing(log.base)));
        }
        Ok(None)
    }

    async fn load<S: Snapshot>(
        &self,
        zxid: Zxid,
        cluster: Option<ClusterId>,
    ) -> Result<Image<S>, NodeError> {
        let mut input = BufReader::with_capacity(BUFFER_BYTES, self.snapshots.open(zxid).await?);
        let image = Image::<S>::read_from(&mut input).map_err(NodeError::in_snapshot(zxid))?;
        if Some(image.header.cluster) != cluster {
            return Err(NodeError::ForeignSnapshot { zxid, cluster: image.header.cluster });
        }
        if image.zxid() != zxid {
            let cause = std::io::Error::other(format!("it holds the state at {}", image.zxid()));
            return Err(NodeError::in_snapshot(zxid)(cause));
        }
        Ok(image)
    }

    /// Carries out one write. An append is only queued, and an install returns what it installed.
    pub async fn write<S: Snapshot>(&self, write: Write) -> Result<Option<Image<S>>, NodeError> {
        match write {
            Write::Append { batch, committed } => self.log.append(batch, committed).await?,
            Write::SaveRecord(record) => self.log.save_record(record).await?,
            Write::Truncate(last) => self.log.truncate(last).await?,
            Write::BeginSnapshot(zxid) => {
                let writer = self.snapshots.create(zxid).await?;
                *self.staged.lock() = Some(Staged { zxid, writer });
            }
            Write::StageChunk(chunk) => {
                let mut staged = self.staged.lock();
                let Staged { zxid, writer } = staged.as_mut().expect("a snapshot has begun");
                writer.write_all(&chunk).map_err(NodeError::in_snapshot(*zxid))?;
            }
            Write::DiscardSnapshot => *self.staged.lock() = None,
            Write::InstallSnapshot => return self.install().await.map(Some),
        }
        Ok(None)
    }

    /// The snapshot goes first. If the log's reset is lost, recovery finds a snapshot beyond the
    /// log's end and does the reset again.
    async fn install<S: Snapshot>(&self) -> Result<Image<S>, NodeError> {
        let Staged { zxid, writer } = self.staged.lock().take().expect("a snapshot has begun");
        writer.install()?;
        let cluster = self.log.state().await?.record.and_then(|record| record.cluster());
        let image = self.load(zxid, cluster).await?;
        self.log.reset(zxid).await?;
        Ok(image)
    }

    /// Writes a snapshot and reads it back, since older history is dropped on the strength of it.
    pub async fn save_snapshot<S: Snapshot>(&self, image: Image<S>) -> Result<(), NodeError> {
        let zxid = image.zxid();
        let mut out = BufWriter::with_capacity(BUFFER_BYTES, self.snapshots.create(zxid).await?);
        image.write_to(&mut out).map_err(NodeError::in_snapshot(zxid))?;
        drop(image);
        let writer =
            out.into_inner().map_err(|it| NodeError::in_snapshot(zxid)(it.into_error()))?;
        writer.install()?;
        Ok(self.snapshots.verify(zxid).await?)
    }

    /// Drops the log through `zxid`, and the snapshots before it.
    pub async fn compact(&self, zxid: Zxid) -> Result<(), NodeError> {
        self.log.compact(zxid).await?;
        for older in self.snapshots.list().await?.into_iter().filter(|held| *held < zxid) {
            self.snapshots.remove(older).await?;
        }
        Ok(())
    }

    /// The next batches for a learner: none if compaction has overtaken it.
    pub async fn read_log(&self, after: Zxid) -> Result<Vec<Batch>, NodeError> {
        match self.log.read(after, READ_BYTES).await {
            Err(StorageError::NotHeld(_)) => Ok(Vec::new()),
            batches => Ok(batches?),
        }
    }

    /// The next chunk of a snapshot for a learner: empty at the end.
    pub async fn read_chunk(&self, zxid: Zxid, from: &mut ChunkReader) -> Result<Bytes, NodeError> {
        let reader = match &mut from.0 {
            Some(reader) => reader,
            unopened => unopened.insert(self.snapshots.open(zxid).await?),
        };
        let mut chunk = Vec::with_capacity(READ_BYTES);
        let read = reader.take(READ_BYTES as u64).read_to_end(&mut chunk);
        read.map_err(NodeError::in_snapshot(zxid))?;
        Ok(chunk.into())
    }
}

/// How far a snapshot has been read for one link.
#[derive(Default)]
pub struct ChunkReader(Option<Box<dyn Read + Send>>);
