//! The steps that span the log and the snapshots, in the order that makes each crash-safe.

mod recovery;

use std::io::{BufReader, BufWriter, Read, Write as _};
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;

use crate::protocol::{Image, Write};
use crate::{Batch, ClusterId, LogStore, NodeError, Snapshot, SnapshotWriter, Snapshotter};
use crate::{StorageError, Zxid};
pub use recovery::Entropy;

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
            // The log goes last, so that a crash midway leaves storage that is still damaged.
            Write::StartAfresh(record) => {
                for zxid in self.snapshots.list().await? {
                    self.snapshots.remove(zxid).await?;
                }
                self.log.replace(record, Zxid::ZERO).await?;
            }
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
        let image = match self.load(zxid, cluster).await {
            Ok(image) => image,
            // The old history is still whole, and must be what the next start finds.
            Err(error) => {
                return self.snapshots.remove(zxid).await.map_err(Into::into).and(Err(error));
            }
        };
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
