//! Two servers, with a queue in place of Zab. A test says when changes commit and time passes.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use zab_core::{Change, Membership, Requests, ServerId, Snapshot, StateMachine, Zxid};
use zab_server::clients::{Environment, Liveness, Machine, Service, Settings};
use zab_server::tree::{Rules, TreeSnapshot};
use zab_server::wire::Password;

use crate::client::{Client, Session};

pub const TIMEOUT_MS: u64 = 6_000;
pub const PEER_TIMEOUT_MS: u64 = 1_000;
pub const START_UNIX_MS: i64 = 1_700_000_000_000;
const TICK_MS: u64 = 100;

#[derive(Default)]
struct Fake {
    now_ms: AtomicU64,
    passwords: AtomicU64,
}

impl Environment for Fake {
    fn now(&self) -> Duration {
        Duration::from_millis(self.now_ms.load(Relaxed))
    }

    fn unix_ms(&self) -> i64 {
        START_UNIX_MS + self.now_ms.load(Relaxed) as i64
    }

    fn password(&self) -> Password {
        Password(u128::from(self.passwords.fetch_add(1, Relaxed) + 1).to_be_bytes())
    }
}

struct Server {
    service: Service,
    machine: Machine,
    liveness: Liveness,
    is_cut_off: bool,
}

struct State {
    environment: Arc<Fake>,
    servers: [Server; 2],
    leader: usize,
    last_zxid: Zxid,
    in_flight: VecDeque<(Zxid, Option<usize>, Vec<u8>)>,
}

#[derive(Clone)]
pub struct Ensemble(Rc<RefCell<State>>);

impl Ensemble {
    pub fn new() -> Self {
        Self::with(|_| {})
    }

    pub fn with(adjust: impl Fn(&mut Settings)) -> Self {
        Self::build(Rules::default(), adjust)
    }

    pub fn with_rules(rules: Rules) -> Self {
        Self::build(rules, |_| {})
    }

    fn build(rules: Rules, adjust: impl Fn(&mut Settings)) -> Self {
        let environment = Arc::new(Fake::default());
        let mut servers = [1, 2].map(|id| {
            let mut settings = Settings {
                server_id: ServerId(id),
                min_session_timeout: Duration::from_secs(4),
                max_session_timeout: Duration::from_secs(40),
                peer_timeout: Duration::from_millis(PEER_TIMEOUT_MS),
                max_frame_bytes: 0xfffff,
                max_connections_per_address: 0,
                admission: Default::default(),
                access: Default::default(),
            };
            adjust(&mut settings);
            let (service, machine) = Service::with_environment(settings, environment.clone());
            let machine = machine.with_rules(rules);
            service.set_serving(true);
            Server { liveness: Liveness::new(&service), service, machine, is_cut_off: false }
        });
        servers[0].machine.start_leading();
        let (last_zxid, in_flight) = (Zxid::new(1, 0), VecDeque::new());
        Self(Rc::new(RefCell::new(State { environment, servers, leader: 0, last_zxid, in_flight })))
    }

    pub fn service(&self, server: usize) -> Service {
        self.0.borrow().servers[server].service.clone()
    }

    /// A client with a new session.
    pub fn client(&self, server: usize) -> Client {
        self.resume(server, &Session { timeout_ms: TIMEOUT_MS as i32, ..Session::default() })
    }

    pub fn resume(&self, server: usize, session: &Session) -> Client {
        let mut client = Client::new(self, server);
        client.greet(session, 0, true);
        self.commit();
        client.read_greeting();
        client
    }

    pub fn prepare(&self, origin: Option<usize>, requests: &Requests) {
        let state = &mut *self.0.borrow_mut();
        for request in requests.iter() {
            state.last_zxid.counter += 1;
            let mut change = Vec::new();
            state.servers[state.leader].machine.prepare(state.last_zxid, request, &mut change);
            state.in_flight.push_back((state.last_zxid, origin, change));
        }
    }

    pub fn commit(&self) {
        self.commit_some(usize::MAX);
    }

    pub fn commit_some(&self, count: usize) {
        let State { servers, in_flight, .. } = &mut *self.0.borrow_mut();
        let batch: Vec<_> = in_flight.drain(..count.min(in_flight.len())).collect();
        for (index, server) in servers.iter_mut().enumerate() {
            let changes = batch.iter().map(|(zxid, origin, bytes)| Change {
                zxid: *zxid,
                bytes,
                is_local: *origin == Some(index),
            });
            server.machine.apply_batch(changes, |()| {});
        }
    }

    /// Runs the timers, and commits as it goes.
    pub fn pass_ms(&self, duration: u64) {
        for _ in 0..duration / TICK_MS {
            let mut requests = Requests::default();
            {
                let State { environment, servers, leader, .. } = &mut *self.0.borrow_mut();
                environment.now_ms.fetch_add(TICK_MS, Relaxed);
                let elapsed = Duration::from_millis(TICK_MS);
                servers[*leader].machine.on_leader_tick(elapsed, &mut requests);
                for index in 0..servers.len() {
                    let note = servers[index].liveness.tick();
                    if let Some(note) = note.filter(|_| !servers[index].is_cut_off) {
                        servers[*leader].machine.on_note(&note);
                        servers[index].liveness.confirm();
                    }
                }
            }
            self.prepare(None, &requests);
            self.commit();
        }
    }

    /// The clock moves on, and no timer runs.
    pub fn pause_ms(&self, duration: u64) {
        self.0.borrow().environment.now_ms.fetch_add(duration, Relaxed);
    }

    /// The leader's answer to a report that `cut_off` held back arrives after all.
    pub fn confirm_late(&self, server: usize) {
        self.0.borrow_mut().servers[server].liveness.confirm();
    }

    /// The server's reports no longer reach the leader.
    pub fn cut_off(&self, server: usize) {
        self.0.borrow_mut().servers[server].is_cut_off = true;
    }

    /// What was in flight is lost.
    pub fn change_leader(&self) {
        let state = &mut *self.0.borrow_mut();
        state.in_flight.clear();
        state.servers[state.leader].machine.stop_leading();
        state.leader = 1 - state.leader;
        state.last_zxid = Zxid::new(state.last_zxid.epoch.0 + 1, 0);
        state.servers[state.leader].machine.start_leading();
    }

    /// Tells a server of the membership that the entry `version` put in force.
    pub fn announce(&self, server: usize, version: Zxid) {
        let membership = Membership { version, ..Membership::default() };
        self.0.borrow_mut().servers[server].machine.on_membership(&membership);
    }

    pub fn snapshot(&self, server: usize) -> TreeSnapshot {
        self.0.borrow_mut().servers[server].machine.snapshot()
    }

    pub fn restore(&self, server: usize, mut bytes: &[u8]) {
        let snapshot = TreeSnapshot::read_from(&mut bytes).unwrap();
        self.0.borrow_mut().servers[server].machine.restore(snapshot);
    }
}

pub fn bytes_of(snapshot: &TreeSnapshot) -> Vec<u8> {
    let mut bytes = Vec::new();
    snapshot.write_to(&mut bytes).unwrap();
    bytes
}
