use async_trait::async_trait;

use crate::{Batch, Record, StorageError, Zxid};

/// Keeps a gapless run of [`Batch`]es, and the server's [`Record`].
///
/// What every implementation owes:
///
/// - After a crash the log is a prefix of what was appended, in whole batches, and holds all that
///   was reported durable. Damage to durable data is an error, never a shorter log.
/// - After a failed write or sync, every later call fails too. A retried sync can succeed
///   without having written anything.
///
/// What the caller owes: it calls [`truncate`](Self::truncate), [`reset`](Self::reset) and
/// [`save_record`](Self::save_record) only when all appends are durable, and appends nothing until
/// they return. [`read`](Self::read) and [`compact`](Self::compact) may overlap any call
/// but [`replace`](Self::replace), which runs alone.
#[async_trait]
pub trait LogStore: Send + Sync + 'static {
    /// What the store holds durably.
    async fn state(&self) -> Result<LogState, StorageError>;

    /// The record alone. A store that reports damage gives it too, if it can vouch for it.
    async fn record(&self) -> Result<Option<Record>, StorageError> {
        Ok(self.state().await?.record)
    }

    /// Queues a batch that continues the log, and returns without waiting for the disk.
    ///
    /// Queued batches become durable in order, with no further call and as many to a sync as are
    /// waiting. `committed` is the commit hint, which needs no sync of its own.
    async fn append(&self, batch: Batch, committed: Zxid) -> Result<(), StorageError>;

    /// Waits until the log is durable through an appended zxid, and returns how far it is
    /// durable by then. Cancel-safe.
    async fn durable(&self, through: Zxid) -> Result<Zxid, StorageError>;

    /// The durable batches that end above `after`, in order: about `max_bytes` of them, and at
    /// least one unless there is none.
    ///
    /// `after` need not be in the log; below the base it is [`StorageError::NotHeld`].
    async fn read(&self, after: Zxid, max_bytes: usize) -> Result<Vec<Batch>, StorageError>;

    /// Durably drops every batch above `last`; none of them may come back after a crash.
    ///
    /// Unless `last` is the base or ends a batch, this is [`StorageError::NotHeld`].
    async fn truncate(&self, last: Zxid) -> Result<(), StorageError>;

    /// Lets the store drop batches up to `through`, which ends a durable batch. It may keep some.
    ///
    /// On a store that reports damage this runs alone, and ends the damage if the record is intact
    /// and the log is provably whole from `through` to its durable end. Otherwise it changes
    /// nothing and reports the damage again.
    async fn compact(&self, through: Zxid) -> Result<(), StorageError>;

    /// Atomically and durably replaces the log with an empty one that continues from `base`.
    async fn reset(&self, base: Zxid) -> Result<(), StorageError>;

    /// Atomically and durably replaces the record.
    async fn save_record(&self, record: Record) -> Result<(), StorageError>;

    /// Atomically and durably replaces everything: the record, and the log with an empty one that
    /// continues from `base`. This ends any damage that the store reports.
    async fn replace(&self, record: Record, base: Zxid) -> Result<(), StorageError>;

    /// Makes queued batches and a last commit hint durable, and releases the storage.
    async fn close(&self, committed: Zxid) -> Result<(), StorageError>;
}

/// What a [`LogStore`] holds.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct LogState {
    /// `None` until one has been saved.
    pub record: Option<Record>,
    /// The zxid just before the first batch.
    pub base: Zxid,
    /// The end of the last batch, or the base.
    pub last: Zxid,
    /// The highest commit hint that was stored, and at most `last`.
    pub committed: Zxid,
}
