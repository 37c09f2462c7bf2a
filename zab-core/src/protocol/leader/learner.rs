//! The leader's conversation with one learner. A late joiner takes the same steps as the first.

use bytes::Bytes;

use super::Gate;
use super::cursor::Cursor;
use super::proposer::Backlog;
use crate::protocol::link::Watchdog;
use crate::protocol::server::ServerOf;
use crate::protocol::{Action, FollowerInfo, LinkId, Message, PeerFault};
use crate::{Batch, Epoch, Peer, Rank, ServerId, StateMachine, Zxid};

/// How many chunks of a snapshot may be on their way at once.
const CHUNK_WINDOW: usize = 8;

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub(super) struct Learner {
    pub link: LinkId,
    pub peer: Peer,
    pub watchdog: Watchdog,
    /// What it has forwarded. This goes with the link, since all of it is resent on the next.
    pub backlog: Backlog,
    /// The last ping that it has answered.
    pub echoed: u64,
    stage: Stage,
}

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
enum Stage {
    Introduced {
        accepted_epoch: Epoch,
    },
    AwaitingPromise,
    Promised {
        fresh: bool,
        rank: Rank,
    },
    /// The log is being read, to see where the learner's history parts from ours.
    Locating {
        last_zxid: Zxid,
    },
    SendingSnapshot(Transfer),
    /// One cursor walks the history and carries on into live proposals, so nothing is skipped.
    Streaming(Cursor, Standing),
}

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
struct Transfer {
    zxid: Zxid,
    unanswered_chunks: usize,
    is_reading: bool,
    is_all_sent: bool,
}

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
enum Standing {
    CatchingUp { target: Zxid },
    AwaitingAck { end: Zxid },
    Synced { acked: Zxid, is_serving: bool },
}

impl Learner {
    pub fn new(link: LinkId, id: ServerId, info: FollowerInfo) -> Self {
        Self {
            link,
            peer: Peer { id, incarnation: info.incarnation },
            watchdog: Watchdog::default(),
            backlog: Backlog::default(),
            echoed: 0,
            stage: Stage::Introduced { accepted_epoch: info.accepted_epoch },
        }
    }

    pub fn accepted_epoch(&self) -> Option<Epoch> {
        let Stage::Introduced { accepted_epoch } = self.stage else { return None };
        Some(accepted_epoch)
    }

    /// Whether its promise counts for a nominee of this rank, or `None` before it has answered.
    pub fn backs(&self, nominee: Rank) -> Option<bool> {
        let Stage::Promised { fresh, rank } = self.stage else { return None };
        Some(fresh && rank <= nominee)
    }

    /// How far it has vouched for our history in this epoch.
    pub fn acked(&self) -> Option<Zxid> {
        let Stage::Streaming(_, Standing::Synced { acked, .. }) = self.stage else { return None };
        Some(acked)
    }

    pub fn is_synced(&self) -> bool {
        self.acked().is_some()
    }

    /// Whether it has been sent UPTODATE.
    pub fn is_serving(&self) -> bool {
        matches!(self.stage, Stage::Streaming(_, Standing::Synced { is_serving: true, .. }))
    }

    pub fn needs_log_below(&self, zxid: Zxid) -> bool {
        match &self.stage {
            Stage::Introduced { .. } | Stage::AwaitingPromise | Stage::Promised { .. } => false,
            Stage::Locating { last_zxid } => *last_zxid < zxid,
            Stage::SendingSnapshot(transfer) => transfer.zxid < zxid,
            Stage::Streaming(cursor, _) => cursor.sent() < zxid,
        }
    }

    pub fn on_message(&mut self, message: Message) -> Result<(), PeerFault> {
        use Standing::*;
        self.watchdog.on_message();
        match (&mut self.stage, message) {
            // Phase 1: discovery.
            (Stage::AwaitingPromise, Message::AckEpoch { fresh, rank }) => {
                self.stage = Stage::Promised { fresh, rank };
            }
            // Phase 2: synchronization.
            (Stage::SendingSnapshot(transfer), Message::ChunkStored)
                if transfer.unanswered_chunks > 0 =>
            {
                transfer.unanswered_chunks -= 1;
            }
            (Stage::Streaming(cursor, standing), message) => match (*standing, message) {
                (CatchingUp { .. } | AwaitingAck { .. }, Message::Progress(zxid)) => {
                    cursor.on_logged(zxid)?;
                }
                (AwaitingAck { end }, Message::AckNewLeader) => {
                    cursor.on_logged(end)?;
                    *standing = Synced { acked: end, is_serving: false };
                }
                // Phase 3: broadcast.
                // Learners log in order, so one ACK vouches for every earlier proposal too.
                (Synced { acked, is_serving }, Message::Ack(zxid)) => {
                    cursor.on_logged(zxid)?;
                    *standing = Synced { acked: acked.max(zxid), is_serving };
                }
                (Synced { .. }, Message::Echo(number)) => self.echoed = number,
                (Synced { is_serving: true, .. }, Message::Forward { first, requests })
                    if first.server == self.peer.id =>
                {
                    self.backlog.push(first, requests)?;
                }
                _ => return Err(PeerFault::OutOfPhase),
            },
            _ => return Err(PeerFault::OutOfPhase),
        }
        Ok(())
    }

    /// Sends the learner all that it is due, as far as `gate` and its window allow.
    pub fn advance<M: StateMachine>(
        &mut self,
        server: &mut ServerOf<M>,
        gate: Gate,
    ) -> Result<(), PeerFault> {
        let sync_gate = if self.is_voter(server) { Gate::SyncVoters } else { Gate::Serve };
        match &mut self.stage {
            &mut Stage::Introduced { accepted_epoch } if gate >= Gate::Promise => {
                self.offer_epoch(server, accepted_epoch)?;
            }
            &mut Stage::Promised { rank, .. } if gate >= sync_gate => {
                self.begin_sync(server, rank.last_zxid);
            }
            Stage::SendingSnapshot(transfer) if transfer.is_all_sent => {
                if let Transfer { zxid, unanswered_chunks: 0, .. } = *transfer {
                    self.stream_from(server, zxid);
                }
            }
            _ => {}
        }
        let limit = self.limit(server);
        match &mut self.stage {
            Stage::SendingSnapshot(transfer) => transfer.read_ahead(server, self.link),
            Stage::Streaming(cursor, standing) => {
                cursor.advance(server, self.link, limit);
                match *standing {
                    Standing::CatchingUp { target } if cursor.sent() >= target => {
                        server.send(self.link, Message::NewLeader(cursor.sent()));
                        *standing = Standing::AwaitingAck { end: cursor.sent() };
                    }
                    Standing::Synced { acked, is_serving: false } if gate == Gate::Serve => {
                        server.send(self.link, Message::UpToDate(server.history.committed()));
                        *standing = Standing::Synced { acked, is_serving: true };
                    }
                    _ => {}
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn offer_epoch<M: StateMachine>(
        &mut self,
        server: &mut ServerOf<M>,
        promised: Epoch,
    ) -> Result<(), PeerFault> {
        let epoch = server.record.accepted_epoch;
        if promised > epoch {
            // It can never follow in this epoch, so the leader will move to a later one.
            server.epoch_floor = server.epoch_floor.max(promised);
            return Err(PeerFault::EpochPassed { offered: epoch, promised });
        }
        let founding = server.record.founding.clone().expect("a blank server has no quorum");
        server.send(self.link, Message::NewEpoch { epoch, founding });
        self.stage = Stage::AwaitingPromise;
        Ok(())
    }

    fn begin_sync<M: StateMachine>(&mut self, server: &mut ServerOf<M>, last_zxid: Zxid) {
        let history = &server.history;
        if last_zxid < history.base() {
            let zxid = server.retention.newest().expect("only a snapshot moves the base");
            server.send(self.link, Message::Snap(zxid));
            let transfer =
                Transfer { zxid, unanswered_chunks: 0, is_reading: false, is_all_sent: false };
            self.stage = Stage::SendingSnapshot(transfer);
        } else if history.has_all_above(last_zxid) {
            let shared = history.recent_above(last_zxid).map_or(history.last(), Batch::prev);
            self.diff_or_trunc(server, last_zxid, shared);
        } else {
            server.actions.push_back(Action::ReadLog(self.link, last_zxid));
            self.stage = Stage::Locating { last_zxid };
        }
    }

    /// `shared` is our greatest zxid not above the learner's last: what our next batch follows.
    fn diff_or_trunc<M: StateMachine>(
        &mut self,
        server: &mut ServerOf<M>,
        last: Zxid,
        shared: Zxid,
    ) {
        server.send(self.link, if shared == last { Message::Diff } else { Message::Trunc(shared) });
        self.stream_from(server, shared);
    }

    fn stream_from<M: StateMachine>(&mut self, server: &ServerOf<M>, zxid: Zxid) {
        let standing = Standing::CatchingUp { target: self.limit(server) };
        self.stage = Stage::Streaming(Cursor::at(zxid), standing);
    }

    pub fn on_log_read<M: StateMachine>(
        &mut self,
        server: &mut ServerOf<M>,
        batches: Vec<Batch>,
    ) -> Result<(), PeerFault> {
        let limit = self.limit(server);
        let first = batches.first().ok_or(PeerFault::TooFarBehind)?;
        match &mut self.stage {
            &mut Stage::Locating { last_zxid } => {
                self.diff_or_trunc(server, last_zxid, first.prev())
            }
            Stage::Streaming(cursor, _) => cursor.on_log_read(server, self.link, limit, batches),
            stage => unreachable!("nothing reads the log in {stage:?}"),
        }
        Ok(())
    }

    pub fn on_chunk_read<M: StateMachine>(
        &mut self,
        server: &mut ServerOf<M>,
        chunk: Option<Bytes>,
    ) -> Result<(), PeerFault> {
        let Stage::SendingSnapshot(transfer) = &mut self.stage else {
            unreachable!("nothing reads a snapshot in {:?}", self.stage)
        };
        let Some(chunk) = chunk else {
            server.retention.on_unreadable();
            return Err(PeerFault::SnapshotUnreadable);
        };
        transfer.is_reading = false;
        transfer.is_all_sent = chunk.is_empty();
        transfer.unanswered_chunks += 1;
        server.send(self.link, Message::Chunk(chunk));
        Ok(())
    }

    fn is_voter<M: StateMachine>(&self, server: &ServerOf<M>) -> bool {
        server.history.membership().is_voter(self.peer)
    }

    /// How much of the history it may be sent. Those that do not vote get only what is committed.
    fn limit<M: StateMachine>(&self, server: &ServerOf<M>) -> Zxid {
        if self.is_voter(server) { server.history.last() } else { server.history.committed() }
    }
}

impl Transfer {
    fn read_ahead<M: StateMachine>(&mut self, server: &mut ServerOf<M>, link: LinkId) {
        if !self.is_reading && !self.is_all_sent && self.unanswered_chunks < CHUNK_WINDOW {
            self.is_reading = true;
            server.actions.push_back(Action::ReadChunk(link, self.zxid));
        }
    }
}
