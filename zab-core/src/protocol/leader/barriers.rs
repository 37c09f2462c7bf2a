//! Linearizable reads without a log write or a clock.
//!
//! The leader notes its commit point, and then asks a quorum whether it still follows. A successor
//! needs a quorum of promises, and a server that has promised no longer answers. So no successor
//! had committed anything when the barrier arrived.

use std::collections::VecDeque;

use super::Learners;
use crate::protocol::server::ServerOf;
use crate::protocol::{LinkId, Message};
use crate::{StateMachine, Zxid};

#[derive(Clone, Debug, Default, Eq, Hash, PartialEq)]
pub(super) struct Barriers {
    last_ping: u64,
    waiting: VecDeque<Waiting>,
}

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
struct Waiting {
    /// `None` for the leader's own.
    asker: Option<LinkId>,
    id: u64,
    committed: Zxid,
    /// The first ping sent after it arrived. An earlier one proves nothing.
    ping: u64,
}

impl Barriers {
    pub fn push<M: StateMachine>(
        &mut self,
        server: &mut ServerOf<M>,
        asker: Option<LinkId>,
        id: u64,
        note: &[u8],
    ) {
        if !note.is_empty() {
            server.delivery.machine.on_note(note);
        }
        let committed = server.history.committed();
        self.waiting.push_back(Waiting { asker, id, committed, ping: self.next_ping() });
    }

    pub fn next_ping(&self) -> u64 {
        self.last_ping + 1
    }

    pub fn ping<M: StateMachine>(&mut self, server: &mut ServerOf<M>, learners: &Learners) {
        self.last_ping += 1;
        learners.ping(server, self.last_ping);
    }

    pub fn advance<M: StateMachine>(&mut self, server: &mut ServerOf<M>, learners: &Learners) {
        while let Some((id, note)) = server.outbox.next_barrier() {
            self.push(server, None, id, &note);
        }
        if self.waiting.back().is_some_and(|newest| newest.ping > self.last_ping) {
            self.ping(server, learners);
        }
        while let Some(Waiting { asker, id, committed, .. }) = self.waiting.pop_front_if(|oldest| {
            learners.form_quorum(server, |learner| learner.echoed >= oldest.ping)
        }) {
            match asker {
                Some(link) => server.send(link, Message::BarrierConfirmed { id, committed }),
                None => server.outbox.on_barrier_confirmed(id, committed),
            }
        }
    }
}
