//! Drives one server's service as its socket tasks would.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Wake, Waker};
use std::time::Duration;

use bytes::Buf;
use zab_server::clients::{Connection, Liveness, Machine, Service, Settings};
use zab_server::tree::{Session, Tree, Znode};
use zab_server::wire::SessionId;

use super::environment::{State, Surroundings};
use super::{Event, Wires};
use crate::sim::Port;

/// In the frame that answers a handshake.
const SESSION_ID_OFFSET: usize = 12;

pub struct Server {
    service: Service,
    surroundings: Arc<Surroundings>,
    liveness: Liveness,
    next_liveness_tick: Duration,
    /// The report in flight and when it was made, and when the last confirmed one was.
    report: Option<(u64, Duration)>,
    confirmed: Duration,
    tasks: BTreeMap<usize, Task>,
    /// Sockets are numbered in order, and those that have been here do not come back.
    closed: Vec<usize>,
}

/// It runs only when it has been woken, so a lost wake-up shows as a client that hangs.
struct Task {
    connection: Connection,
    alarm: Arc<Alarm>,
    unread: Vec<u8>,
    has_ended: bool,
    barrier: Option<u64>,
    /// When it first ran, and when it last had input.
    opened: Option<Duration>,
    last_input: Duration,
    /// `last_input` as of the report in flight, and as of the last confirmed one.
    reported_input: Duration,
    confirmed_input: Duration,
    /// Ticks of the liveness timer since the handshake's answer or the last confirmation.
    unconfirmed_ticks: u32,
    /// The session that the handshake's answer named.
    session: Option<SessionId>,
    /// That session's state then, and how many snapshots had been installed.
    standing: Option<(Session, u64)>,
}

struct Alarm(AtomicBool);

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Server {
    pub fn start(settings: Settings, seed: u64, now: Duration) -> (Self, Machine) {
        let state =
            State { now, wall_clock_offset_ms: 1 << 40, rng: fastrand::Rng::with_seed(seed) };
        let surroundings = Arc::new(Surroundings(state.into()));
        let (service, machine) = Service::with_environment(settings, surroundings.clone());
        let server = Self {
            liveness: Liveness::new(&service),
            service,
            surroundings,
            next_liveness_tick: now,
            report: None,
            confirmed: Duration::ZERO,
            tasks: BTreeMap::new(),
            closed: Vec::new(),
        };
        (server, machine)
    }

    pub fn jump_clock(&self, milliseconds: i64) {
        self.surroundings.0.lock().wall_clock_offset_ms += milliseconds;
    }

    pub fn into_sockets(self) -> impl Iterator<Item = usize> {
        self.tasks.into_keys()
    }

    /// Returns whether the socket is open here.
    pub fn receive(&mut self, socket: usize, bytes: Option<Vec<u8>>) -> bool {
        if self.closed.contains(&socket) {
            return false;
        }
        let task = self.tasks.entry(socket).or_insert_with(|| Task {
            connection: self
                .service
                .connect(([127, 0, 0, 1], 1).into())
                .expect("there is no limit"),
            alarm: Arc::new(Alarm(AtomicBool::new(true))),
            unread: Vec::new(),
            has_ended: false,
            barrier: None,
            opened: None,
            last_input: Duration::ZERO,
            reported_input: Duration::ZERO,
            confirmed_input: Duration::ZERO,
            unconfirmed_ticks: 0,
            session: None,
            standing: None,
        });
        task.has_ended |= bytes.is_none();
        task.unread.extend(bytes.unwrap_or_default());
        task.alarm.clone().wake();
        true
    }

    pub fn serve(&mut self, port: &mut Port, wires: &mut Wires) {
        self.surroundings.0.lock().now = port.now;
        self.service.set_serving(port.is_serving);
        if let Some((_, made)) = self.report.take_if(|(id, _)| *id <= port.confirmed_barrier) {
            self.confirmed = made;
            for task in self.tasks.values_mut() {
                (task.unconfirmed_ticks, task.confirmed_input) = (0, task.reported_input);
            }
            self.liveness.confirm();
        }
        // After a pause, either the timer or the sockets may come first.
        if port.now >= self.next_liveness_tick && wires.rng.u8(..4) > 0 {
            self.next_liveness_tick = port.now + self.liveness.interval();
            self.tasks
                .values_mut()
                .for_each(|task| task.count_unconfirmed(self.liveness.interval()));
            if let Some(note) = self.liveness.tick() {
                self.report = Some((port.barrier(note), port.now));
                self.tasks.values_mut().for_each(|task| task.reported_input = task.last_input);
            }
        }
        self.tasks.retain(|&socket, task| {
            if task.barrier.take_if(|id| *id <= port.passed_barrier).is_some() {
                task.connection.barrier_passed();
                task.alarm.clone().wake();
            }
            if !task.alarm.0.swap(false, Ordering::Relaxed) {
                return true;
            }
            while task.round(socket, port, wires) {}
            let is_finished = task.connection.is_finished();
            let session =
                task.session.and_then(|id| self.service.read_tree(|it| it.session(id).copied()));
            let standing = session.map(|session| (session, port.snapshots_installed));
            if !is_finished {
                task.standing = task.standing.or(standing);
            } else {
                assert!(
                    task.standing.is_none()
                        || task.standing != standing
                        || task.is_overdue(port.now, self.confirmed),
                    "unseen failover: server {} closes a connection without cause",
                    wires.sockets[socket].server
                );
                wires.send(socket, Event::ToClient, None);
                self.closed.push(socket);
            }
            !is_finished
        });
    }

    pub fn digest(&self) -> u64 {
        self.service.read_tree(|tree| {
            let hashes = tree.sessions().map(|(id, session)| hash((id.0, session.timeout_ms)));
            let root = tree.get(b"/").expect("there is always a root");
            hashes.fold(digest_of(tree, root), u64::wrapping_add)
        })
    }
}

impl Task {
    fn count_unconfirmed(&mut self, tick: Duration) {
        let Some((session, _)) = self.standing else { return };
        assert!(
            tick * self.unconfirmed_ticks
                <= Duration::from_millis(session.timeout_ms.into()) / 3 + tick,
            "a connection outlives a third of its timeout with no word from a leader"
        );
        self.unconfirmed_ticks += 1;
    }

    /// Whether a connection whose session has neither moved nor ended may be closed.
    fn is_overdue(&self, now: Duration, confirmed: Duration) -> bool {
        let timeout_ms = self.standing.map_or(0, |(session, _)| session.timeout_ms);
        let timeout = Duration::from_millis(timeout_ms.into());
        let unconfirmed = now - confirmed.max(self.opened.unwrap_or_default());
        // The leader may expire a session of which it has had no news for its timeout.
        let unreported = now - self.confirmed_input.max(self.opened.unwrap_or_default());
        self.has_ended || unreported >= timeout || unconfirmed >= timeout / 3
    }

    /// Returns whether it did anything.
    fn round(&mut self, socket: usize, port: &mut Port, wires: &mut Wires) -> bool {
        let (connection, mut has_worked) = (&mut self.connection, false);
        self.opened.get_or_insert(port.now);
        connection.register(&Waker::from(self.alarm.clone()));
        if !self.unread.is_empty()
            && let Some(input) = connection.input()
        {
            input.extend_from_slice(&std::mem::take(&mut self.unread));
            self.last_input = port.now;
            has_worked = true;
        }
        if self.has_ended && self.unread.is_empty() {
            connection.end_input();
        }
        connection.process();
        if let Some(requests) = connection.take_requests() {
            port.requests.push(requests);
            has_worked = true;
        }
        if connection.take_barrier() {
            self.barrier = Some(port.barrier(Vec::new()));
        }
        let output = connection.output();
        if output.has_remaining() {
            let bytes = output.copy_to_bytes(output.remaining());
            self.session.get_or_insert_with(|| SessionId((&bytes[SESSION_ID_OFFSET..]).get_i64()));
            wires.send(socket, Event::ToClient, Some(bytes.into()));
            has_worked = true;
        }
        has_worked
    }
}

/// Siblings have no set order, so their hashes are added.
fn digest_of(tree: &Tree, node: &Znode) -> u64 {
    let children =
        tree.children(node).map(|child| digest_of(tree, child)).fold(0, u64::wrapping_add);
    let mut stat = Vec::with_capacity(68);
    node.stat().encode(&mut stat);
    hash((node.name(), node.data().map(crc32fast::hash), stat, children))
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
