//! What an operator can learn of the connections, and do to them.

use std::mem::take;
use std::net::SocketAddr;
use std::time::Duration;

use super::Service;
use super::conversation::{Conversation, Phase};
use super::stats::{LastReply, Traffic};
use crate::wire::SessionId;

/// One connection at one moment.
#[derive(Clone, Debug)]
pub struct ConnectionReport {
    /// The client's end.
    pub client: SocketAddr,
    /// Whether it uses TLS.
    pub is_secure: bool,
    /// Whether more of its requests would be taken now.
    pub is_reading: bool,
    /// Its requests that are accepted and not yet answered.
    pub outstanding: usize,
    /// Since it was opened, or since the connections' figures were reset.
    pub traffic: Traffic,
    /// `None` before the handshake, and while it closes.
    pub session: Option<SessionReport>,
}

/// A connection's session. Times are in Unix milliseconds.
#[derive(Clone, Debug)]
pub struct SessionReport {
    /// Its id.
    pub id: SessionId,
    /// Its timeout.
    pub timeout: Duration,
    /// When this connection asked for it.
    pub established: i64,
    /// The last reply, which at first is that to the handshake.
    pub last_reply: LastReply,
    /// When that was queued.
    pub last_replied: i64,
}

impl Service {
    /// This server's connections, oldest first.
    pub fn connections(&self) -> Vec<ConnectionReport> {
        let environment = &self.shared.environment;
        let clock_zero = environment.unix_ms() - environment.now().as_millis() as i64;
        let mut reports = Vec::new();
        self.shared.registry.lock().for_each(|it| reports.push(report(it, clock_zero)));
        reports
    }

    /// Whether this `user:password` is the digest super user's. `skipACL` makes nobody one.
    pub fn is_super_user(&self, credential: &[u8]) -> bool {
        self.shared.settings.access.is_super_digest(credential)
    }

    /// Starts the server's counts and latencies again, and leaves each connection's.
    pub fn reset_stats(&self) {
        let mut registry = self.shared.registry.lock();
        registry.past_traffic = Traffic::default();
        registry.for_each(|it| it.earlier_traffic.add(&take(&mut it.traffic)));
    }

    /// Starts each connection's counts and latencies again, and leaves the server's.
    pub fn reset_connection_stats(&self) {
        let mut registry = self.shared.registry.lock();
        let mut past = registry.past_traffic;
        registry.for_each(|conversation| {
            past.add(&take(&mut conversation.traffic));
            conversation.earlier_traffic = Traffic::default();
        });
        registry.past_traffic = past;
    }

    /// Closes this share of the connections that have sessions, evenly across their ages, and says
    /// how many. The sessions live on, so their clients can move to other servers.
    pub fn shed_connections(&self, percent: usize) -> usize {
        let (mut seen, mut shed) = (0, 0);
        self.shared.registry.lock().for_each(|conversation| {
            seen += usize::from(conversation.is_attached());
            if conversation.is_attached() && shed < seen * percent / 100 {
                shed += 1;
                conversation.drain();
                conversation.wake();
            }
        });
        shed
    }
}

fn report(conversation: &Conversation, clock_zero: i64) -> ConnectionReport {
    let Conversation { client, since, last_reply, mut traffic, .. } = *conversation;
    traffic.add(&conversation.earlier_traffic);
    let session = match conversation.phase {
        Phase::Attached { session, attachment, timeout, .. } => Some(SessionReport {
            id: session,
            timeout,
            established: clock_zero + since.as_millis() as i64,
            last_reply: LastReply { zxid: last_reply.zxid.max(attachment), ..last_reply },
            last_replied: clock_zero + last_reply.at.max(since).as_millis() as i64,
        }),
        _ => None,
    };
    let is_open = !matches!(conversation.phase, Phase::Draining | Phase::Aborted);
    let is_reading = is_open && !conversation.held && conversation.has_room();
    ConnectionReport {
        client,
        is_secure: conversation.is_secure,
        is_reading,
        outstanding: conversation.outstanding(),
        traffic,
        session,
    }
}
