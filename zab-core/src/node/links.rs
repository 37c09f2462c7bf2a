//! The connections behind the protocol's links.

use std::collections::BTreeMap;
use std::io;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::task::JoinSet;

use super::framed::{Framed, SendQueue};
use crate::protocol::{ChunkReader, LinkId, Message, Replica};
use crate::{Election, ServerId, StateMachine};

/// How long a closed link may take to deliver its last messages.
const LINGER: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(super) struct Links {
    open: BTreeMap<LinkId, Link>,
    closing: JoinSet<()>,
}

struct Link {
    peer: ServerId,
    /// `None` while it is being dialled.
    framed: Option<Framed>,
    /// The protocol's windows and deadlines bound this.
    queue: SendQueue,
    snapshot: ChunkReader,
}

impl Links {
    pub fn insert(&mut self, id: LinkId, peer: ServerId, framed: Option<Framed>) {
        let link = Link { peer, framed, queue: SendQueue::default(), snapshot: Default::default() };
        self.open.insert(id, link);
    }

    /// A dial has ended. Returns false if the link is no more.
    pub fn on_dialled(&mut self, id: LinkId, framed: Option<Framed>) -> bool {
        match self.open.get_mut(&id) {
            Some(link) if framed.is_some() => link.framed = framed,
            _ => drop(self.open.remove(&id)),
        }
        self.open.contains_key(&id)
    }

    pub fn send(&mut self, id: LinkId, message: &Message) {
        if let Some(link) = self.open.get_mut(&id) {
            link.queue.push(message);
        }
    }

    /// How far a snapshot has been read for the link.
    pub fn snapshot(&mut self, id: LinkId) -> Option<&mut ChunkReader> {
        self.open.get_mut(&id).map(|link| &mut link.snapshot)
    }

    pub fn close(&mut self, id: LinkId) {
        while self.closing.try_join_next().is_some() {}
        if let Some(Link { framed: Some(framed), queue, .. }) = self.open.remove(&id) {
            self.closing
                .spawn(async { drop(tokio::time::timeout(LINGER, framed.close(queue)).await) });
        }
    }

    /// Passes on what has arrived. Returns whether more may be waiting.
    pub fn receive<M: StateMachine, E: Election>(
        &mut self,
        cx: &mut Context<'_>,
        replica: &mut Replica<M, E>,
    ) -> bool {
        let mut has_more = false;
        self.each(replica, |replica, id, framed, _| {
            has_more |= framed.receive_some(cx, |message| replica.on_message(id, message))?;
            Ok(())
        });
        has_more
    }

    /// Writes what is queued, as far as the connections take it. Returns whether one broke.
    pub fn flush<M: StateMachine, E: Election>(
        &mut self,
        cx: &mut Context<'_>,
        replica: &mut Replica<M, E>,
    ) -> bool {
        let before = self.open.len();
        self.each(replica, |_, _, framed, queue| match framed.poll_send(cx, queue) {
            Poll::Ready(result) => result,
            Poll::Pending => Ok(()),
        });
        self.open.len() < before
    }

    fn each<M: StateMachine, E: Election>(
        &mut self,
        replica: &mut Replica<M, E>,
        mut step: impl FnMut(&mut Replica<M, E>, LinkId, &mut Framed, &mut SendQueue) -> io::Result<()>,
    ) {
        self.open.retain(|id, link| {
            let Some(framed) = &mut link.framed else { return true };
            let Err(error) = step(replica, *id, framed, &mut link.queue) else { return true };
            log_break(link.peer, &error);
            replica.on_link_closed(*id);
            false
        });
    }

    /// Lets the links that were closed deliver their last messages, and drops the rest.
    pub async fn shutdown(self) {
        drop(self.open);
        self.closing.join_all().await;
    }
}

/// The protocol reports a lost link by itself. What it cannot know is that the peer sent garbage.
pub(super) fn log_break(peer: ServerId, error: &io::Error) {
    if error.kind() == io::ErrorKind::InvalidData {
        tracing::warn!("closing a connection with server {peer}: {error}");
    }
}
