//! What runs on top of the simulated ensemble.

use std::time::Duration;

use zab_core::{Requests, ServerId, StateMachine};

use super::Coverage;

/// The state machines of all servers, and whatever clients use them.
pub trait Application {
    /// One server's state machine.
    type Machine: StateMachine<Output = ()>;

    /// A server's process starts.
    fn start(&mut self, server: ServerId, now: Duration) -> Self::Machine;

    /// It has ended. If `is_noticed`, its sockets were closed rather than left hanging.
    fn stop(&mut self, _server: ServerId, _is_noticed: bool, _now: Duration) {}

    /// A hash of the replicated state.
    fn digest(&self, server: ServerId, machine: &Self::Machine) -> u64;

    /// Does a server's own share of the work, in each turn of its process.
    fn serve(&mut self, _server: ServerId, _port: &mut Port) {}

    /// When the application next has something to do by itself.
    fn next_time(&self) -> Option<Duration> {
        None
    }

    /// Does that, and returns any server that now needs a turn.
    fn step(&mut self, _now: Duration, _coverage: &mut Coverage) -> Option<ServerId> {
        None
    }
}

/// What an application has of its server's node during one turn.
#[derive(Default)]
pub struct Port {
    /// The time.
    pub now: Duration,
    /// Whether the node is serving.
    pub is_serving: bool,
    /// The last barrier that has passed.
    pub passed_barrier: u64,
    /// The last barrier that a leader has confirmed.
    pub confirmed_barrier: u64,
    /// How many of its leaders' snapshots this process has installed.
    pub snapshots_installed: u64,
    /// What to submit.
    pub requests: Vec<Requests>,
    pub(super) last_barrier: u64,
    pub(super) notes: Vec<Vec<u8>>,
}

impl Port {
    /// Starts a barrier, and returns its id.
    pub fn barrier(&mut self, note: Vec<u8>) -> u64 {
        self.notes.push(note);
        self.last_barrier + self.notes.len() as u64
    }
}
