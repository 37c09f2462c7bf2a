//! What clients may rely on, checked against each reply and event.
//!
//! Every client owns one counter, which it alone writes, and may read and watch the others'. So it
//! knows exactly what each of its own requests must answer. All clients compete for one lock.

use std::time::Duration;

use crate::client::{Event, Reply, code};
use crate::sim::{Coverage, Path};

pub const LOCK: &str = "/lock";

pub fn counter(client: usize) -> String {
    format!("/counter-{client}")
}

/// What all clients together have been told.
pub struct Ledger {
    /// For each counter, the highest version that any client has seen.
    pub seen: Vec<i32>,
    /// Until when each client believes that it holds the lock.
    pub lock_beliefs: Vec<Option<Duration>>,
    /// Who took the lock last, unless it has released it.
    pub last_holder: Option<usize>,
}

impl Ledger {
    pub fn new(clients: usize) -> Self {
        Self { seen: vec![-1; clients], lock_beliefs: vec![None; clients], last_holder: None }
    }
}

/// What a request is for.
#[derive(Clone, Copy, Debug)]
pub enum Purpose {
    /// Any answer will do.
    Nothing,
    /// After a lost connection, finds out how many writes took effect.
    Recount,
    /// A write or a read of the client's own counter, which must show this version.
    Own {
        version: i32,
        is_write: bool,
    },
    /// A read of any counter, which must show at least this version.
    Read {
        of: usize,
        at_least: i32,
        watch: bool,
    },
    TakeLock,
    /// After a lost connection, finds out whether the lock is ours.
    CheckLock,
    ReleaseLock,
}

/// What one client knows.
pub struct Knowledge {
    pub me: usize,
    /// The version that its counter has once all that it has sent has taken effect.
    pub sent: i32,
    /// The version that it knows its counter to have reached.
    acknowledged: i32,
    /// The last version that it has seen of each counter, in this session.
    pub seen: Vec<i32>,
    /// For each counter that it watches, the version at which it set the watch.
    pub watches: Vec<Option<i32>>,
    pub holds_lock: bool,
}

impl Knowledge {
    pub fn new(me: usize, clients: usize) -> Self {
        let (seen, watches) = (vec![-1; clients], vec![None; clients]);
        Self { me, sent: 0, acknowledged: 0, seen, watches, holds_lock: false }
    }

    pub fn on_event(&mut self, event: Event, coverage: &mut Coverage) {
        let watched =
            |&of: &usize| event == Event::DataChanged(counter(of)) && self.watches[of].is_some();
        let Some(of) = (0..self.watches.len()).find(watched) else {
            panic!("watch order: client {} has no watch for {event:?}", self.me)
        };
        self.watches[of] = None;
        coverage.reach(Path::WatchFired);
    }

    pub fn on_reply(&mut self, purpose: Purpose, reply: Reply, session: i64, ledger: &mut Ledger) {
        let (me, error) = (self.me, reply.error);
        let stat = |has_data: bool| {
            let mut body = reply.clone().body().ok()?;
            has_data.then(|| body.buffer());
            Some(body.stat().expect("the reply has a stat"))
        };
        let version = |has_data| stat(has_data).map_or(-1, |stat| stat.version);
        match purpose {
            Purpose::Nothing => {}
            Purpose::Recount => {
                let (found, possible) = (version(true), self.acknowledged..=self.sent);
                assert!(
                    possible.contains(&found),
                    "exactly once: client {me} finds version {found}, not one of {possible:?}"
                );
                (self.acknowledged, self.sent) = (found, found);
                self.on_version(me, found, ledger);
            }
            Purpose::Own { version: expected, is_write } => {
                let found = version(!is_write);
                assert!(
                    found == expected,
                    "session order: client {me} gets version {found} and error {error} for {purpose:?}"
                );
                self.acknowledged = found;
                self.on_version(me, found, ledger);
            }
            Purpose::Read { of, at_least, watch } => {
                let found = version(true);
                assert!(
                    found >= at_least,
                    "linearizability: after a sync, client {me} gets version {found} for {purpose:?}"
                );
                self.on_version(of, found, ledger);
                if watch && found >= 0 {
                    self.watches[of] = Some(found);
                }
            }
            Purpose::TakeLock => {
                assert!(matches!(error, 0 | code::NODE_EXISTS), "client {me} gets error {error}");
                self.holds_lock |= error == 0;
            }
            Purpose::CheckLock => {
                self.holds_lock = stat(false).is_some_and(|stat| stat.ephemeral_owner == session);
            }
            Purpose::ReleaseLock => {
                assert!(error == 0, "client {me}'s lock has gone: error {error}")
            }
        }
    }

    fn on_version(&mut self, of: usize, version: i32, ledger: &mut Ledger) {
        let (me, before) = (self.me, std::mem::replace(&mut self.seen[of], version));
        assert!(
            version >= before,
            "client {me} sees counter {of} go back from {before} to {version}"
        );
        assert!(
            self.watches[of].is_none_or(|watched| watched == version),
            "watch order: client {me} sees version {version} of counter {of} before the event"
        );
        ledger.seen[of] = ledger.seen[of].max(version);
    }

    /// The client acts as the lock's holder from now `until` it doubts its session.
    pub fn believe(
        &self,
        now: Duration,
        until: Duration,
        ledger: &mut Ledger,
        coverage: &mut Coverage,
    ) {
        if !self.holds_lock || until <= now {
            return;
        }
        let me = self.me;
        ledger.lock_beliefs[me] = None;
        let rival = ledger.lock_beliefs.iter().position(|belief| *belief > Some(now));
        assert!(rival.is_none(), "mutual exclusion: clients {me} and {rival:?} both hold the lock");
        ledger.lock_beliefs[me] = Some(until);
        if ledger.last_holder.replace(me).is_some_and(|last| last != me) {
            coverage.reach(Path::LockPassedOn);
        }
    }
}
