//! The simplest state machine: it remembers every change.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use zab_core::{Change, ServerId, StateMachine};

use super::Application;

/// The changes delivered so far, a line each.
#[derive(Default)]
pub struct Journal(Vec<u8>);

impl Journal {
    /// The changes, oldest first.
    pub fn lines(&self) -> Vec<String> {
        String::from_utf8_lossy(&self.0).lines().map(Into::into).collect()
    }
}

impl StateMachine for Journal {
    type Output = ();
    type Snapshot = Vec<u8>;

    fn apply(&mut self, change: Change<'_>) {
        self.0.extend(change.bytes);
        self.0.push(b'\n');
    }

    fn snapshot(&mut self) -> Vec<u8> {
        self.0.clone()
    }

    fn restore(&mut self, snapshot: Vec<u8>) {
        self.0 = snapshot;
    }
}

/// A [`Journal`] on every server, and no clients.
pub struct Journals;

impl Application for Journals {
    type Machine = Journal;

    fn start(&mut self, _: ServerId, _: Duration) -> Journal {
        Journal::default()
    }

    fn digest(&self, _: ServerId, journal: &Journal) -> u64 {
        let mut hasher = DefaultHasher::new();
        journal.0.hash(&mut hasher);
        hasher.finish()
    }
}
