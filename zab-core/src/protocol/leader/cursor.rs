//! A learner's place in the leader's history.

use std::collections::VecDeque;

use crate::protocol::history::cost;
use crate::protocol::server::ServerOf;
use crate::protocol::{Action, LinkId, Message, PeerFault};
use crate::{Batch, StateMachine, Zxid};

/// How much may be on its way to one learner's disk. This bounds the link's queues at both ends.
const WINDOW_BYTES: usize = 16 << 20;

/// Sends batches in order, from memory or else from the log, so that a slow learner falls behind
/// by itself and holds nobody up.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub(super) struct Cursor {
    sent: Zxid,
    told_committed: Zxid,
    /// The end and the size of each batch that the learner has not logged yet.
    in_flight: VecDeque<(Zxid, usize)>,
    in_flight_bytes: usize,
    is_reading: bool,
}

impl Cursor {
    pub fn at(zxid: Zxid) -> Self {
        Self {
            sent: zxid,
            told_committed: Zxid::ZERO,
            in_flight: VecDeque::new(),
            in_flight_bytes: 0,
            is_reading: false,
        }
    }

    pub fn sent(&self) -> Zxid {
        self.sent
    }

    pub fn on_logged(&mut self, zxid: Zxid) -> Result<(), PeerFault> {
        if zxid > self.sent {
            return Err(PeerFault::OutOfPlace { named: zxid, expected: self.sent });
        }
        while let Some((_, bytes)) = self.in_flight.pop_front_if(|(last, _)| *last <= zxid) {
            self.in_flight_bytes -= bytes;
        }
        Ok(())
    }

    /// Sends the history up to `limit`, and the commit point if no proposal has carried it.
    pub fn advance<M: StateMachine>(
        &mut self,
        server: &mut ServerOf<M>,
        link: LinkId,
        limit: Zxid,
    ) {
        while self.sent < limit && self.in_flight_bytes < WINDOW_BYTES && !self.is_reading {
            if server.history.has_all_above(self.sent) {
                let batch = server.history.recent_above(self.sent).expect("sent is below last");
                self.send(server, link, batch.clone());
            } else {
                self.is_reading = true;
                server.actions.push_back(Action::ReadLog(link, self.sent));
            }
        }
        let committed = server.history.committed().min(self.sent);
        if committed > self.told_committed {
            self.told_committed = committed;
            server.send(link, Message::Commit(committed));
        }
    }

    pub fn on_log_read<M: StateMachine>(
        &mut self,
        server: &mut ServerOf<M>,
        link: LinkId,
        limit: Zxid,
        batches: Vec<Batch>,
    ) {
        self.is_reading = false;
        for batch in batches.into_iter().take_while(|batch| batch.last() <= limit) {
            self.send(server, link, batch);
        }
    }

    fn send<M: StateMachine>(&mut self, server: &mut ServerOf<M>, link: LinkId, batch: Batch) {
        assert_eq!(batch.prev(), self.sent, "the history has a hole");
        self.sent = batch.last();
        self.told_committed = server.history.committed().min(self.sent);
        self.in_flight.push_back((self.sent, cost(&batch)));
        self.in_flight_bytes += cost(&batch);
        server.send(link, Message::Propose { batch, committed: self.told_committed });
    }
}
