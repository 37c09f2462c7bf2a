//! Reporting live sessions to the leader, and closing connections that are overdue.
//!
//! A client must learn of trouble before its session can expire and its locks pass on. A server
//! that cannot reach a leader therefore gives up on its connections long before one could decide
//! so, and the leader waits a peer timeout longer than it must. The close itself may never reach
//! the client, so a server also answers only while the session is sure to outlast the answer.
//!
//! A pause of this server is the fault of neither client nor leader, so their limits count only
//! time in which ticks ran. All that keeps an answer safe goes by the real clock.

use std::sync::Arc;
use std::time::Duration;

use super::Service;
use super::conversation::{Conversation, Phase};
use super::fault::Fault;
use super::service::Shared;
use crate::wire::{Reader, SessionId};

const NOTE_VERSION: u8 = 1;

const MAX_INTERVAL: Duration = Duration::from_millis(125);
/// A longer gap between two ticks, in intervals, is a pause.
const MAX_GAP_INTERVALS: u32 = 2;
/// How long a connection outlives the leader's last confirmation: a third of its session's
/// timeout, but no more than this.
const MAX_UNCONFIRMED: Duration = Duration::from_secs(3);
/// How long a handshake may take, and so may sending the last replies.
const PATIENCE: Duration = Duration::from_secs(10);
/// A handshake is held through an election, but not for so long that the client could have found
/// a better server.
const PATIENCE_WITHOUT_LEADER: Duration = Duration::from_secs(2);

/// Watches over one server's connections.
///
/// Its driver calls [`tick`](Self::tick) at every [`interval`](Self::interval), hands any note to
/// a barrier, and calls [`confirm`](Self::confirm) when that has returned.
pub struct Liveness {
    shared: Arc<Shared>,
    last_tick: Duration,
    /// For how long ticks have run. The times below are on this clock.
    running: Duration,
    /// When the report in flight was made.
    reporting: Option<Duration>,
    /// When the last one that a leader confirmed was made.
    confirmed: Duration,
    /// When the server was last seen serving.
    served: Duration,
}

impl Liveness {
    /// A service needs exactly one.
    pub fn new(service: &Service) -> Self {
        let (shared, running) = (service.shared.clone(), Duration::ZERO);
        Self {
            last_tick: shared.environment.now(),
            shared,
            running,
            reporting: None,
            confirmed: running,
            served: running,
        }
    }

    /// Short enough that even the shortest session gets several reports in a third of its timeout.
    pub fn interval(&self) -> Duration {
        (self.shared.settings.min_session_timeout / 16)
            .clamp(Duration::from_millis(5), MAX_INTERVAL)
    }

    /// Closes what is overdue or holds too many watches. Returns a note, unless one is in flight or
    /// there are no sessions.
    pub fn tick(&mut self) -> Option<Vec<u8>> {
        let now = self.shared.environment.now();
        let gap = now.saturating_sub(std::mem::replace(&mut self.last_tick, now));
        let step = gap.min(self.interval() * MAX_GAP_INTERVALS);
        self.running += step;
        if self.shared.is_serving() {
            self.served = self.running;
        }
        self.shared.note_outage(self.running - self.served);
        let excess = self.shared.watches.lock().excess();
        let mut registry = self.shared.registry.lock();
        let (mut alive, mut has_sessions) = (std::mem::take(&mut registry.unreported), false);
        registry.for_each(|conversation| {
            // A client that is waiting for us has no reason to speak.
            let is_waiting = conversation.held || !conversation.is_settled();
            conversation.silence += step;
            if std::mem::take(&mut conversation.heard) || is_waiting {
                (conversation.last_heard, conversation.silence) = (now, Duration::ZERO);
                alive.extend(conversation.session);
            }
            if self.reporting.is_none() {
                conversation.reported = conversation.last_heard;
            }
            has_sessions |= conversation.has_session();
            let excess = excess.filter(|(id, _)| *id == conversation.id).map(|(_, fault)| fault);
            if let Some(fault) = self.overdue(conversation, now).or(excess) {
                conversation.abort(fault);
                conversation.wake();
            }
        });
        if !has_sessions {
            // Nothing awaits a confirmation.
            self.confirmed = self.running;
        }
        if self.reporting.is_some() || !has_sessions && alive.is_empty() {
            registry.unreported = alive;
            return None;
        }
        self.reporting = Some(self.running);
        let ids = alive.iter().flat_map(|session| session.0.to_be_bytes());
        Some([NOTE_VERSION].into_iter().chain(ids).collect())
    }

    /// The barrier that carried the last note has returned.
    pub fn confirm(&mut self) {
        self.confirmed = self.confirmed.max(self.reporting.take().unwrap_or_default());
        let now = self.shared.environment.now();
        self.shared.registry.lock().for_each(|conversation| {
            // Otherwise the next tick closes it.
            if !conversation.may_have_lapsed(now, self.shared.settings.peer_timeout) {
                conversation.vouched = conversation.reported;
            }
            if conversation.held {
                conversation.wake();
            }
        });
    }

    fn overdue(&self, conversation: &Conversation, now: Duration) -> Option<Fault> {
        let age = now.saturating_sub(conversation.since);
        let (silence, grace) = (conversation.silence, self.shared.settings.peer_timeout);
        match conversation.phase {
            Phase::Greeting | Phase::Attaching { .. } if age >= PATIENCE => {
                Some(Fault::SlowHandshake)
            }
            Phase::Greeting | Phase::Attaching { .. } => {
                let has_asked = conversation.held || !conversation.is_settled();
                let is_servable = self.shared.is_serving()
                    || self.shared.is_read_only() && conversation.phase == Phase::Greeting;
                (has_asked && !is_servable && age >= PATIENCE_WITHOUT_LEADER)
                    .then_some(Fault::NotServing)
            }
            // Were it to speak now, the news might reach the leader too late.
            Phase::Attached { timeout, .. } if silence >= timeout => Some(Fault::Silent),
            Phase::Attached { .. } if conversation.is_read_only => None,
            Phase::Attached { .. } if conversation.may_have_lapsed(now, grace) => {
                Some(Fault::Lapsed)
            }
            Phase::Attached { timeout, .. } => {
                // The handshake was a confirmation too.
                let unconfirmed = age.min(self.running - self.confirmed);
                let limit = (timeout / 3).min(MAX_UNCONFIRMED);
                (unconfirmed >= limit).then_some(Fault::Unconfirmed(limit))
            }
            Phase::Draining => (silence >= PATIENCE).then_some(Fault::Backlog),
            Phase::Aborted => None,
        }
    }
}

/// The sessions that a note reports as alive.
pub(super) fn sessions_in(note: &[u8]) -> impl Iterator<Item = SessionId> {
    let ids = note.strip_prefix(&[NOTE_VERSION]).unwrap_or_default();
    Reader::new(ids).elements(Reader::i64).map(SessionId)
}
