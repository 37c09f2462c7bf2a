//! Staging a story step by step, while the world checks every guarantee.

use std::collections::BTreeSet;
use std::ops::{Deref, DerefMut};
use std::time::Duration;

use zab_core::protocol::Entropy;
use zab_core::{Boot, Config, Incarnation, Member, NodeError, Roster, ServerId};

use super::journal::Journals;
use super::stores::at_once;
use super::{Ending, Note, World, roster};

/// How long, on the virtual clock, a story waits for anything.
const PATIENCE: Duration = Duration::from_secs(60);

/// A [`World`] whose servers keep a [`Journal`](super::Journal), with the verbs of a story.
///
/// Its trace is printed, so a test that fails shows what led there.
pub struct Ensemble(World<Journals>);

impl Ensemble {
    /// So many voters, all starting.
    pub fn of(voters: u64) -> Self {
        Self::with(voters, |_| {})
    }

    /// The same, with other settings.
    pub fn with(voters: u64, adjust: impl Fn(&mut Config)) -> Self {
        let mut ensemble =
            Self::unstarted(roster((1..=voters).map(|id| (id, Member::voter()))), adjust);
        ensemble.start_all();
        ensemble
    }

    /// These servers, none of which has run yet.
    pub fn unstarted(roster: Roster, adjust: impl Fn(&mut Config)) -> Self {
        let mut world = World::new(1, Journals);
        world.print_trace();
        for &id in roster.0.keys() {
            let mut config = Config::new(id, roster.clone());
            adjust(&mut config);
            world.configure(config);
        }
        Self(world)
    }

    /// Starts every server that is down.
    pub fn start_all(&mut self) {
        self.servers().into_iter().for_each(|server| self.start(server));
    }

    /// Cuts the power of every server at once.
    pub fn power_off_all(&mut self) {
        self.servers().into_iter().for_each(|server| self.crash(server, Ending::PowerCut));
    }

    /// Cuts a server off from all others.
    pub fn isolate(&mut self, server: ServerId) {
        self.partition(&[server]);
    }

    /// Ends every fault of the network.
    pub fn heal(&mut self) {
        let servers = self.servers();
        self.heal_among(&servers);
    }

    /// Runs until `condition` holds.
    #[track_caller]
    pub fn run_until(&mut self, condition: impl Fn(&Self) -> bool) {
        let deadline = self.now() + PATIENCE;
        while !condition(self) {
            assert!(self.step(deadline).is_some(), "what the story waits for never happens");
        }
    }

    /// Runs until the end of the step in which something like this happens on `server`.
    #[track_caller]
    pub fn await_note(&mut self, server: ServerId, matches: impl Fn(&Note) -> bool) {
        let deadline = self.now() + PATIENCE;
        let is_it = |(at, note): &(ServerId, Note)| *at == server && matches(note);
        while !self
            .step(deadline)
            .expect("what the story waits for never happens")
            .iter()
            .any(is_it)
        {}
    }

    /// Lets time pass, and returns all that happened.
    pub fn run_for(&mut self, duration: Duration) -> Vec<(ServerId, Note)> {
        let (deadline, mut notes) = (self.now() + duration, Vec::new());
        while let Some(step) = self.step(deadline) {
            notes.extend_from_slice(step);
        }
        notes
    }

    /// Runs until there is an established leader.
    #[track_caller]
    pub fn await_leader(&mut self) -> ServerId {
        self.run_until(|ensemble| ensemble.leader().is_some());
        self.leader().expect("it was awaited")
    }

    /// Runs until another server has become the established leader.
    #[track_caller]
    pub fn await_leader_other_than(&mut self, old: ServerId) -> ServerId {
        self.run_until(|ensemble| ensemble.leader().is_some_and(|leader| leader != old));
        self.await_leader()
    }

    /// Settles, and returns the leader and then the others, by id.
    #[track_caller]
    pub fn cast<const N: usize>(&mut self) -> [ServerId; N] {
        self.settle();
        let (leader, mut servers) = (self.await_leader(), self.servers());
        servers.sort_by_key(|server| *server != leader);
        servers.try_into().expect("the story names every server")
    }

    /// Submits a request, and returns its sequence number.
    pub fn propose_at(&mut self, server: ServerId, line: &str) -> u64 {
        self.submit(server, line.as_bytes())
    }

    /// Runs until the leader has delivered a new request.
    #[track_caller]
    pub fn commit(&mut self, line: &str) {
        let leader = self.await_leader();
        self.propose_at(leader, line);
        self.await_delivered(leader, line);
    }

    /// Runs until a server's log holds a request durably.
    #[track_caller]
    pub fn await_logged(&mut self, server: ServerId, line: &str) {
        self.run_until(|ensemble| ensemble.log_of(server).iter().any(|logged| logged == line));
    }

    /// Runs until a server has delivered a request.
    #[track_caller]
    pub fn await_delivered(&mut self, server: ServerId, line: &str) {
        self.run_until(|ensemble| ensemble.delivered_at(server).iter().any(|it| it == line));
    }

    /// Runs until every running server serves one leader, and all has been delivered everywhere.
    #[track_caller]
    pub fn settle(&mut self) {
        self.run_until(|ensemble| {
            let Some(leader) = ensemble.leader() else { return false };
            let end = ensemble.hosts[&leader].written;
            ensemble.hosts.values().filter_map(|host| host.process.as_ref()).all(|process| {
                let (replica, status) = (&process.replica, process.replica.status());
                (status.serving, status.leader, replica.delivered()) == (true, Some(leader), end)
                    && replica.finished_requests() == process.submitted
                    && status.membership.next.is_none()
            })
        });
    }

    /// The requests that a running server's log holds durably.
    pub fn log_of(&self, server: ServerId) -> Vec<String> {
        let process = self.hosts[&server].process.as_ref().expect("the server is running");
        let base = self.stored(server).base;
        let batches = process.stores.with_log(|log| log.reader().read(base, usize::MAX));
        let batches = batches.expect("the log is readable");
        let changes = batches.iter().flat_map(|batch| batch.entries()).map(|entry| entry.change);
        changes.map(|change| String::from_utf8_lossy(change).into()).collect()
    }

    /// What a server has delivered: nothing while it is down.
    pub fn delivered_at(&self, server: ServerId) -> Vec<String> {
        self.replica(server).map(|replica| replica.machine().lines()).unwrap_or_default()
    }

    /// Settles, and checks what every running server has delivered.
    #[track_caller]
    pub fn assert_all_delivered<const N: usize>(&mut self, lines: [&str; N]) {
        self.settle();
        for server in self.servers().into_iter().filter(|server| self.replica(*server).is_some()) {
            assert_eq!(self.delivered_at(server), lines, "on server {server}");
        }
    }

    /// Checks that for a long while, nobody serves.
    #[track_caller]
    pub fn assert_nobody_serves(&mut self) {
        let deadline = self.now() + PATIENCE / 2;
        while self.step(deadline).is_some() {
            let serving = self.servers().into_iter().find(|server| self.status(*server).serving);
            assert_eq!(serving, None);
        }
    }

    /// Does what `init --without` does, on a server that is down.
    pub fn excuse(&mut self, server: ServerId, absent: &[ServerId]) -> Result<(), NodeError> {
        let entropy = Entropy { boot: Boot(0), incarnation: Incarnation(self.rng.u64(..)) };
        let storage = self.open_stores(server)?.storage();
        at_once(storage.excuse(self.config(server), entropy, BTreeSet::from_iter(absent.to_vec())))
    }
}

impl Deref for Ensemble {
    type Target = World<Journals>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Ensemble {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}
