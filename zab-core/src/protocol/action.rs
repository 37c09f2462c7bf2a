//! What the protocol asks of its driver.

use bytes::Bytes;

use super::{Fatal, Image, Message, Report, SideMessage};
use crate::{Batch, Record, ServerId, Zxid};

/// Names a link for as long as the replica runs. Input from a closed link is dropped.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct LinkId(pub(super) u64);

/// One thing for the driver to do. `S` is the state machine's snapshot.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub enum Action<S> {
    /// Open a link to a server, holding messages until it is up. A failure closes the link.
    Dial(LinkId, ServerId),
    /// Send a message, in order.
    Send(LinkId, Message),
    /// Close a link, after trying to send what is queued.
    Close(LinkId),
    /// Send on the side lane, or drop the message if the peer is out of reach.
    Notify(ServerId, SideMessage),
    /// Change what is stored, after all earlier writes.
    Write(Write),
    /// Read the batches above a zxid, for [`on_log_read`](super::Replica::on_log_read).
    ReadLog(LinkId, Zxid),
    /// Read the next chunk of a snapshot, for [`on_chunk_read`](super::Replica::on_chunk_read).
    /// The driver keeps the position with the link.
    ReadChunk(LinkId, Zxid),
    /// Write and verify a snapshot in the background, for
    /// [`on_snapshot_saved`](super::Replica::on_snapshot_saved).
    SaveSnapshot(Image<S>),
    /// In the background, drop the snapshots below this zxid and the log through it.
    Compact(Zxid),
    /// Log or count something.
    Report(Report),
    /// Stop at once, and send nothing more.
    Halt(Fatal),
}

/// A change to what is stored.
///
/// Appends overlap each other, and are reported by [`on_logged`](super::Replica::on_logged). Any
/// other write starts once all earlier writes are durable and ends before a later one starts. It
/// is reported by [`on_written`](super::Replica::on_written), except for an install.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub enum Write {
    /// Append to the log.
    Append {
        /// The batch.
        batch: Batch,
        /// The commit hint.
        committed: Zxid,
    },
    /// Replace the record.
    SaveRecord(Record),
    /// Discard damaged storage, and keep only this blank record.
    StartAfresh(Record),
    /// Cut the log back to this zxid.
    Truncate(Zxid),
    /// Start to stage a leader's snapshot.
    BeginSnapshot(Zxid),
    /// Add to the staged snapshot.
    StageChunk(Bytes),
    /// Give up on the staged snapshot.
    DiscardSnapshot,
    /// Put the staged snapshot in the place of the whole history, and load it for
    /// [`on_snapshot_installed`](super::Replica::on_snapshot_installed).
    InstallSnapshot,
}
