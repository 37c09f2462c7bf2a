//! The learner's side of phases 1 to 3. Followers and observers run the same steps: only the
//! leader's membership decides whose answers count.

use super::link::Watchdog;
use super::server::ServerOf;
use super::{Action, CatchUp, Departure, Fatal, FollowerInfo, LinkId, Message, PeerFault};
use super::{Report, Write};
use crate::{Batch, Epoch, Founding, ServerId, StateMachine, Zxid};

/// The most chunks that may await the disk, which the leader's window stays well within.
const MAX_UNSTAGED_CHUNKS: usize = 64;

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub(super) struct Follower {
    pub leader: ServerId,
    pub link: LinkId,
    pub watchdog: Watchdog,
    phase: Phase,
    /// The last durable position that the leader was told of.
    reported: Zxid,
}

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
enum Phase {
    // Phase 1: discovery.
    AwaitingEpoch,
    StoringPromise { fresh: bool },
    // Phase 2: synchronization.
    AwaitingSync,
    ReceivingSnapshot { unanswered_chunks: usize },
    InstallingSnapshot { unanswered_chunks: usize },
    ReceivingHistory(CatchUp),
    StoringEpoch(CatchUp),
    AwaitingUpToDate,
    // Phase 3: broadcast.
    Broadcast { serve_from: Zxid },
}

impl Follower {
    /// The disk must be idle, so that the promise reported is one that is stored.
    pub fn start<M: StateMachine>(
        server: &mut ServerOf<M>,
        leader: ServerId,
        link: LinkId,
    ) -> Self {
        let info = FollowerInfo {
            cluster: server.record.cluster(),
            incarnation: server.me().incarnation,
            accepted_epoch: server.record.accepted_epoch,
        };
        server.actions.push_back(Action::Dial(link, leader));
        server.send(link, Message::FollowerInfo(info));
        let phase = Phase::AwaitingEpoch;
        Self { leader, link, watchdog: Watchdog::default(), phase, reported: Zxid::ZERO }
    }

    pub fn is_synced(&self) -> bool {
        matches!(self.phase, Phase::Broadcast { .. })
    }

    pub fn has_caught_up(&self, delivered: Zxid) -> bool {
        matches!(self.phase, Phase::Broadcast { serve_from } if delivered >= serve_from)
    }

    pub fn lost(&self, fault: PeerFault) -> Departure {
        Departure::LostLeader(self.leader, fault)
    }

    pub fn on_message<M: StateMachine>(
        &mut self,
        server: &mut ServerOf<M>,
        message: Message,
    ) -> Result<(), Departure> {
        use Phase::*;
        self.watchdog.on_message();
        let takes_proposals = matches!(
            self.phase,
            ReceivingHistory(_) | StoringEpoch(_) | AwaitingUpToDate | Broadcast { .. }
        );
        match (self.phase, message) {
            // Phase 1: discovery.
            (AwaitingEpoch, Message::NewEpoch { epoch, founding }) => {
                self.on_new_epoch(server, epoch, founding)?;
            }

            // Phase 2: synchronization.
            (AwaitingSync, Message::Diff) => self.phase = ReceivingHistory(CatchUp::Diff),
            (AwaitingSync, Message::Trunc(cut)) => self.on_trunc(server, cut)?,
            (AwaitingSync, Message::Snap(zxid)) if zxid > server.history.last() => {
                server.write(Write::BeginSnapshot(zxid));
                self.phase = ReceivingSnapshot { unanswered_chunks: 0 };
            }
            (ReceivingSnapshot { unanswered_chunks }, Message::Chunk(chunk))
                if unanswered_chunks < MAX_UNSTAGED_CHUNKS =>
            {
                let unanswered_chunks = unanswered_chunks + 1;
                if chunk.is_empty() {
                    server.write(Write::InstallSnapshot);
                    self.phase = InstallingSnapshot { unanswered_chunks };
                } else {
                    server.write(Write::StageChunk(chunk));
                    self.phase = ReceivingSnapshot { unanswered_chunks };
                }
            }
            (ReceivingHistory(by), Message::NewLeader(end)) => {
                self.expect(end, server.history.last())?;
                // Queued behind the history. With the epoch stored first, a crash would leave a
                // server that outranks others while it lacks entries that they have committed.
                server.record.current_epoch = server.record.accepted_epoch;
                server.save_record();
                self.phase = StoringEpoch(by);
            }
            (AwaitingUpToDate, Message::UpToDate(serve_from)) => {
                server.outbox.rewind();
                self.phase = Broadcast { serve_from };
            }

            // Phase 3: broadcast, whose proposals also carry the history in phase 2.
            (_, Message::Propose { batch, committed }) if takes_proposals => {
                self.on_propose(server, batch, committed)?;
            }
            (_, Message::Commit(zxid)) if takes_proposals => {
                self.expect(zxid, zxid.min(server.history.last()))?;
                server.history.mark_committed(zxid);
            }
            (AwaitingUpToDate | Broadcast { .. }, Message::Ping(number)) => {
                server.send(self.link, Message::Echo(number));
            }
            (Broadcast { .. }, Message::BarrierConfirmed { id, committed }) => {
                server.outbox.on_barrier_confirmed(id, committed);
            }
            (Broadcast { .. }, Message::ReconfigureAnswer(refusal)) => {
                server.outbox.roster_answers.push_back(refusal.map_or(Ok(()), Err));
            }
            (Broadcast { .. }, Message::HandOver(nominee)) => {
                return Err(Departure::HandOver(nominee));
            }
            _ => return Err(self.lost(PeerFault::OutOfPhase)),
        }
        Ok(())
    }

    fn on_new_epoch<M: StateMachine>(
        &mut self,
        server: &mut ServerOf<M>,
        epoch: Epoch,
        founding: Founding,
    ) -> Result<(), Departure> {
        if server.record.cluster().is_some_and(|ours| ours != founding.cluster) {
            return Err(self.lost(PeerFault::ForeignCluster(founding.cluster)));
        }
        let promised = server.record.accepted_epoch;
        if epoch < promised {
            return Err(self.lost(PeerFault::EpochPassed { offered: epoch, promised }));
        }
        let fresh = epoch > promised;
        if fresh {
            if server.record.founding.is_none() {
                server.adopt(founding);
            }
            server.record.accepted_epoch = epoch;
            server.save_record();
        }
        self.phase = Phase::StoringPromise { fresh };
        Ok(())
    }

    fn on_trunc<M: StateMachine>(
        &mut self,
        server: &mut ServerOf<M>,
        cut: Zxid,
    ) -> Result<(), Departure> {
        self.expect(cut, cut.min(server.history.last()))?;
        let committed = server.history.committed();
        if cut < committed {
            return Err(Fatal::CommittedHistoryCut { cut, committed }.into());
        }
        // If the log holds no such entry, the store refuses the cut and the server stops.
        server.history.truncate(cut);
        server.write(Write::Truncate(cut));
        self.reported = cut;
        self.phase = Phase::ReceivingHistory(CatchUp::Trunc);
        Ok(())
    }

    fn on_propose<M: StateMachine>(
        &mut self,
        server: &mut ServerOf<M>,
        batch: Batch,
        committed: Zxid,
    ) -> Result<(), Departure> {
        self.expect(batch.prev(), server.history.last())?;
        self.expect(committed, committed.min(batch.last()))?;
        if batch.last().epoch > server.record.accepted_epoch {
            return Err(self.lost(PeerFault::OutOfPhase));
        }
        server.append(batch, committed);
        Ok(())
    }

    fn expect(&self, named: Zxid, expected: Zxid) -> Result<(), Departure> {
        if named != expected {
            return Err(self.lost(PeerFault::OutOfPlace { named, expected }));
        }
        Ok(())
    }

    /// Sends each answer that the disk has now made true, and what was submitted here.
    pub fn advance<M: StateMachine>(&mut self, server: &mut ServerOf<M>) {
        match &mut self.phase {
            Phase::StoringPromise { fresh } if server.is_disk_idle() => {
                server.send(self.link, Message::AckEpoch { fresh: *fresh, rank: server.rank() });
                self.reported = server.history.last();
                self.phase = Phase::AwaitingSync;
            }
            Phase::ReceivingSnapshot { unanswered_chunks }
            | Phase::InstallingSnapshot { unanswered_chunks } => {
                while *unanswered_chunks > server.pending_writes {
                    server.send(self.link, Message::ChunkStored);
                    *unanswered_chunks -= 1;
                }
                if self.phase == (Phase::InstallingSnapshot { unanswered_chunks: 0 }) {
                    self.reported = server.history.last();
                    self.phase = Phase::ReceivingHistory(CatchUp::Snap);
                }
            }
            Phase::StoringEpoch(by) if server.pending_writes == 0 => {
                let epoch = server.record.current_epoch;
                server.report(Report::CaughtUp { leader: self.leader, epoch, by: *by });
                server.send(self.link, Message::AckNewLeader);
                self.phase = Phase::AwaitingUpToDate;
                self.report_durable(server, Message::Ack);
            }
            Phase::ReceivingHistory(_) | Phase::StoringEpoch(_) => {
                self.report_durable(server, Message::Progress);
            }
            Phase::AwaitingUpToDate => self.report_durable(server, Message::Ack),
            Phase::Broadcast { .. } => {
                self.report_durable(server, Message::Ack);
                while let Some((first, requests)) = server.outbox.next_requests() {
                    server.send(self.link, Message::Forward { first, requests });
                }
                while let Some((id, note)) = server.outbox.next_barrier() {
                    server.send(self.link, Message::Barrier { id, note });
                }
            }
            Phase::AwaitingEpoch | Phase::StoringPromise { .. } | Phase::AwaitingSync => {}
        }
    }

    fn report_durable<M: StateMachine>(
        &mut self,
        server: &mut ServerOf<M>,
        message: fn(Zxid) -> Message,
    ) {
        let history = &server.history;
        if history.undelivered_bytes() > server.config.backlog_bytes && history.has_deliverable() {
            return;
        }
        if server.history.durable() > self.reported {
            self.reported = server.history.durable();
            server.send(self.link, message(self.reported));
        }
    }

    pub fn stop<M: StateMachine>(&self, server: &mut ServerOf<M>) {
        server.actions.push_back(Action::Close(self.link));
        if let Phase::ReceivingSnapshot { .. } = self.phase {
            server.write(Write::DiscardSnapshot);
        }
    }
}
