//! The production ZooKeeper service on every simulated server, and clients that check it.

mod client;
mod environment;
mod expectations;
mod overdue;
mod server;

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use zab_core::ServerId;
use zab_server::clients::{Machine, Settings};

use super::agenda::{Agenda, up_to};
use super::{Application, Coverage, Port};
use client::Client;
use expectations::Ledger;
use server::Server;

const MAX_LATENCY: Duration = Duration::from_millis(2);

/// What the clients of one run do.
#[derive(Clone, Debug)]
pub struct Workload {
    pub clients: usize,
    /// The longest that a client waits between actions.
    pub think_time: Duration,
    pub session_timeout: Duration,
    pub max_value_bytes: usize,
}

pub struct ZooKeeper {
    peer_timeout: Duration,
    servers: BTreeMap<ServerId, Server>,
    clients: Vec<Client>,
    wires: Wires,
    ledger: Ledger,
}

/// The network between clients and servers.
struct Wires {
    rng: Rng,
    now: Duration,
    agenda: Agenda<Event>,
    sockets: Vec<Socket>,
    /// The servers that clients know of.
    addresses: Vec<ServerId>,
    is_traced: bool,
}

struct Socket {
    client: usize,
    server: ServerId,
    /// Nothing more passes in either direction, and neither end is told.
    is_dead: bool,
    last_due: Duration,
    /// Until when the answers on it have told its client that the session lives.
    trusted_until: Duration,
}

enum Event {
    Wake(usize),
    /// `None` closes the socket.
    ToServer(usize, Option<Vec<u8>>),
    ToClient(usize, Option<Vec<u8>>),
}

impl Wires {
    fn open(&mut self, client: usize) -> usize {
        let server = self.addresses[self.rng.usize(..self.addresses.len())];
        let (last_due, trusted_until) = (self.now, Duration::ZERO);
        self.sockets.push(Socket { client, server, is_dead: false, last_due, trusted_until });
        self.sockets.len() - 1
    }

    fn send(
        &mut self,
        number: usize,
        event: fn(usize, Option<Vec<u8>>) -> Event,
        bytes: Option<Vec<u8>>,
    ) {
        let socket = &mut self.sockets[number];
        socket.last_due = socket.last_due.max(self.now + up_to(&mut self.rng, MAX_LATENCY));
        self.agenda.at(socket.last_due, event(number, bytes));
    }

    fn trace(&self, client: usize, what: std::fmt::Arguments<'_>) {
        if self.is_traced {
            println!("{:>10.6}  client {client} {what}", self.now.as_secs_f64());
        }
    }
}

impl ZooKeeper {
    pub fn new(seed: u64, workload: &Workload, peer_timeout: Duration, is_traced: bool) -> Self {
        let mut agenda = Agenda::default();
        (0..workload.clients).for_each(|client| agenda.at(Duration::ZERO, Event::Wake(client)));
        let (rng, now) = (Rng::with_seed(seed), Duration::ZERO);
        Self {
            peer_timeout,
            servers: BTreeMap::new(),
            clients: (0..workload.clients).map(|index| Client::new(index, workload)).collect(),
            wires: Wires {
                rng,
                now,
                agenda,
                sockets: Vec::new(),
                addresses: Vec::new(),
                is_traced,
            },
            ledger: Ledger::new(workload.clients),
        }
    }

    /// Breaks some client's connection: with a reset, or in silence.
    pub fn break_a_connection(&mut self, now: Duration) {
        let wires = &mut self.wires;
        let client = wires.rng.usize(..self.clients.len());
        let Some(socket) = self.clients[client].socket() else { return };
        wires.now = now;
        if wires.rng.bool() {
            wires.trace(client, format_args!("** its connection is reset"));
            wires.send(socket, Event::ToClient, None);
        } else {
            wires.trace(client, format_args!("** its connection goes dead"));
            wires.sockets[socket].is_dead = true;
        }
    }

    /// Has the lock's holder, or some client, vanish without a word, for long enough that its session may expire.
    pub fn strand_a_client(&mut self, now: Duration) {
        self.wires.now = now;
        let any = self.wires.rng.usize(..self.clients.len());
        let client = self.ledger.last_holder.unwrap_or(any);
        self.clients[client].strand(&mut self.wires, &mut self.ledger);
    }

    /// Where the last client to take the lock is connected.
    pub fn server_of_lock_holder(&self) -> Option<ServerId> {
        Some(self.wires.sockets[self.clients[self.ledger.last_holder?].socket()?].server)
    }

    /// Sets a server's wall clock forward or back.
    pub fn jump_clock(&mut self, server: ServerId, milliseconds: i64) {
        self.servers.get(&server).into_iter().for_each(|server| server.jump_clock(milliseconds));
    }

    /// Has every client write once more, and read all that it can check.
    pub fn begin_audit(&mut self) {
        self.clients.iter_mut().for_each(Client::begin_audit);
    }

    pub fn is_audit_done(&self) -> bool {
        self.clients.iter().all(Client::is_audit_done)
    }
}

impl Application for ZooKeeper {
    type Machine = Machine;

    fn start(&mut self, id: ServerId, now: Duration) -> Machine {
        let settings = Settings {
            server_id: id,
            min_session_timeout: Duration::from_secs(1),
            max_session_timeout: Duration::from_secs(40),
            peer_timeout: self.peer_timeout,
            max_frame_bytes: 1 << 20,
            max_connections_per_address: 0,
            admission: Default::default(),
            access: Default::default(),
        };
        let (server, machine) = Server::start(settings, self.wires.rng.u64(..), now);
        self.servers.insert(id, server);
        if !self.wires.addresses.contains(&id) {
            self.wires.addresses.push(id);
        }
        machine
    }

    fn stop(&mut self, id: ServerId, is_noticed: bool, now: Duration) {
        self.wires.now = now;
        for socket in self.servers.remove(&id).into_iter().flat_map(Server::into_sockets) {
            self.wires.sockets[socket].is_dead |= !is_noticed;
            self.wires.send(socket, Event::ToClient, None);
        }
    }

    fn digest(&self, id: ServerId, _: &Machine) -> u64 {
        self.servers[&id].digest()
    }

    fn serve(&mut self, id: ServerId, port: &mut Port) {
        self.wires.now = port.now;
        self.servers.get_mut(&id).expect("the server is running").serve(port, &mut self.wires);
    }

    fn next_time(&self) -> Option<Duration> {
        self.wires.agenda.next_time()
    }

    fn step(&mut self, now: Duration, coverage: &mut Coverage) -> Option<ServerId> {
        let Self { wires, ledger, clients, .. } = self;
        wires.now = now;
        match wires.agenda.pop()? {
            Event::Wake(client) => clients[client].wake(wires, ledger),
            Event::ToServer(socket, _) | Event::ToClient(socket, _)
                if wires.sockets[socket].is_dead => {}
            Event::ToClient(socket, bytes) => {
                clients[wires.sockets[socket].client]
                    .receive(socket, bytes, wires, ledger, coverage);
            }
            Event::ToServer(socket, bytes) => {
                let id = wires.sockets[socket].server;
                if self.servers.get_mut(&id).is_some_and(|server| server.receive(socket, bytes)) {
                    return Some(id);
                }
                wires.send(socket, Event::ToClient, None);
            }
        }
        None
    }
}
