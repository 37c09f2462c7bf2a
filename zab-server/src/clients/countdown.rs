//! The leader's count of how long each session has left.

use std::collections::BTreeSet;
use std::time::Duration;

use ahash::AHashMap;

use crate::wire::SessionId;

/// Runs on the time that the leader is told has passed, so its own pause expires nobody.
#[derive(Debug, Default)]
pub struct Countdown {
    now: Duration,
    terms: AHashMap<SessionId, Term>,
    by_deadline: BTreeSet<(Duration, SessionId)>,
}

#[derive(Clone, Copy, Debug)]
struct Term {
    length: Duration,
    deadline: Duration,
}

impl Countdown {
    pub fn grant(&mut self, session: SessionId, length: Duration) {
        self.end(session);
        let deadline = self.now + length;
        self.terms.insert(session, Term { length, deadline });
        self.by_deadline.insert((deadline, session));
    }

    pub fn renew(&mut self, session: SessionId) {
        if let Some(term) = self.terms.get(&session) {
            self.grant(session, term.length);
        }
    }

    pub fn end(&mut self, session: SessionId) {
        if let Some(term) = self.terms.remove(&session) {
            self.by_deadline.remove(&(term.deadline, session));
        }
    }

    /// Lets time pass, and ends and yields the sessions whose terms have run out.
    pub fn advance(&mut self, elapsed: Duration) -> impl Iterator<Item = SessionId> {
        self.now += elapsed;
        std::iter::from_fn(|| {
            let &(_, session) = self.by_deadline.first().filter(|(due, _)| *due <= self.now)?;
            self.end(session);
            Some(session)
        })
    }
}
