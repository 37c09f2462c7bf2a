//! One of the two services being compared, and the test's connections to it.

use std::net::{Shutdown, SocketAddr};
use std::time::Duration;

use integration::client::{Client, Error, Fields, Result, Session};
use integration::process::Ensemble;

use crate::answer::{Answer, Event, Part, Reply, decode_body, expect_end, text};
use crate::call::{Call, Recipient, SASL, resized};
use crate::differences::{self, Planned};
use crate::names::{Names, now_ms};
use crate::sasl::Exchange;

/// The clients that take turns. Each has one session and one connection at a time.
pub const CLIENTS: usize = 4;

const EVENT_XID: i32 = -1;

/// The first frame of a connection.
#[derive(Clone, Copy, Debug)]
pub struct Handshake {
    pub intent: Intent,
    pub timeout_s: u64,
    pub has_read_only_flag: bool,
    /// Picks the server, if there are several.
    pub server: usize,
}

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Intent {
    Open,
    Resume,
    ResumeWithWrongPassword,
    ResumeWithShortPassword,
    /// Claims to have seen a zxid that no server has.
    OpenFromTheFuture,
}

/// The answer to a [`Handshake`].
#[derive(Debug, Eq, PartialEq)]
pub struct Welcome {
    version: i32,
    timeout_ms: i32,
    pub session: i64,
    password_bytes: usize,
    password_is_echoed: bool,
    password_is_zero: bool,
    read_only: Option<bool>,
}

pub struct Side {
    /// Whether this is Debian's ZooKeeper.
    pub is_old: bool,
    servers: Vec<SocketAddr>,
    names: Names,
    clients: [Seat; CLIENTS],
    /// Of the writes in flight.
    earliest_ms: i64,
    _ensemble: Ensemble,
}

#[derive(Default)]
struct Seat {
    connection: Option<Client>,
    session: Option<Session>,
    sasl: Exchange,
}

impl Recipient for (&Names, &mut Exchange) {
    fn zxid_ago(&self, transactions: usize) -> i64 {
        self.0.zxid_ago(transactions)
    }

    fn proof(&mut self, user: &str, password: &str) -> Vec<u8> {
        self.1.proof(user, password)
    }
}

impl Side {
    pub fn new(ensemble: Ensemble, is_old: bool) -> Self {
        let (servers, names, clients) =
            (ensemble.client_addresses(), <_>::default(), <_>::default());
        Self { is_old, servers, names, clients, earliest_ms: 0, _ensemble: ensemble }
    }

    pub fn first_server(&self) -> SocketAddr {
        self.servers[0]
    }

    pub fn is_standalone(&self) -> bool {
        self.servers.len() == 1
    }

    /// `None` if the server closes the connection without an answer.
    pub fn connect(&mut self, client: usize, handshake: Handshake) -> Result<Option<Welcome>> {
        let seat = &mut self.clients[client];
        let mut asked = Session::new(Duration::from_secs(handshake.timeout_s));
        asked.last_zxid = self.names.latest_zxid();
        if !matches!(handshake.intent, Intent::Open | Intent::OpenFromTheFuture) {
            let held = seat.session.clone().expect("a client resumes only what it has opened");
            (asked.id, asked.password) = (held.id, held.password);
        }
        match handshake.intent {
            Intent::Open | Intent::Resume => {}
            Intent::ResumeWithWrongPassword => asked.password[15] ^= 1,
            Intent::ResumeWithShortPassword => asked.password.truncate(15),
            Intent::OpenFromTheFuture => asked.last_zxid += 1 << 40,
        }
        let frame = asked.handshake();
        let length = frame.len() - usize::from(!handshake.has_read_only_flag);
        let server = self.servers[handshake.server % self.servers.len()];
        let mut connection = Client::without_handshake(server)?;
        connection.send_bytes(&resized(frame, length))?;
        let Some(mut answer) = next_frame(&mut connection)? else { return Ok(None) };

        let (version, timeout_ms, id) = (answer.int()?, answer.int()?, answer.long()?);
        let password = answer.buffer()?;
        let read_only = (!answer.is_empty()).then(|| answer.flag()).transpose()?;
        expect_end(&answer)?;
        let welcome = Welcome {
            version,
            timeout_ms,
            session: self.names.session(id),
            password_bytes: password.len(),
            password_is_echoed: password == asked.password,
            password_is_zero: password.iter().all(|&byte| byte == 0),
            read_only,
        };
        if id == 0 {
            connection.await_close()?;
        } else {
            (seat.session, seat.sasl) = (Some(Session { id, password, ..asked }), <_>::default());
            if let Some(mut replaced) = seat.connection.replace(connection) {
                replaced.await_close()?;
            }
        }
        Ok(Some(welcome))
    }

    /// Sends a last few bytes, or else the end of the stream. The server must close in silence.
    pub fn hang_up(&mut self, client: usize, last_bytes: &[u8]) -> Result<()> {
        let connection = self.clients[client].connection();
        match last_bytes {
            [] => connection.socket().shutdown(Shutdown::Write)?,
            bytes => connection.send_bytes(bytes)?,
        }
        self.await_close(client)
    }

    pub fn await_close(&mut self, client: usize) -> Result<()> {
        self.clients[client].connection.take().expect("the client is connected").await_close()
    }

    /// Sends all these requests in one write.
    pub fn send(&mut self, client: usize, flight: &[Planned]) -> Result<()> {
        let seat = &mut self.clients[client];
        let recipient = &mut (&self.names, &mut seat.sasl);
        let frames = flight.iter().map(|planned| planned.call_for(self.is_old).frame(recipient));
        let bytes = frames.collect::<Vec<_>>().concat();
        self.earliest_ms = differences::earliest_time(now_ms(), self.servers.len() == 1);
        seat.connection().send_bytes(&bytes)
    }

    pub fn receive(&mut self, client: usize, planned: &Planned) -> Result<Answer> {
        let Call { op, .. } = planned.call;
        let seat = &mut self.clients[client];
        let mut answer = Answer::default();
        while let Some(mut frame) = next_frame(seat.connection())? {
            let (xid, zxid, error) = (frame.int()?, frame.long()?, frame.int()?);
            if xid == EVENT_XID {
                let (kind, state, path) = (frame.int()?, frame.int()?, text(&mut frame)?);
                expect_end(&frame)?;
                answer.events.push(Event { path, kind, state, error, zxid });
                continue;
            }
            let zxid =
                self.names.header(zxid, self.earliest_ms, differences::counts(planned, error))?;
            let mut parts = decode_body(op, error, frame, &mut self.names)?;
            if let (SASL, [Part::Text(token)]) = (op, &mut parts[..]) {
                seat.sasl.normalise(token);
            }
            answer.reply = Some(Reply { xid, zxid, error, parts });
            break;
        }
        for event in &mut answer.events {
            event.zxid = self.names.zxid(event.zxid)?;
        }
        Ok(answer)
    }
}

impl Seat {
    fn connection(&mut self) -> &mut Client {
        self.connection.as_mut().expect("the client is connected")
    }
}

fn next_frame(connection: &mut Client) -> Result<Option<Fields>> {
    match connection.receive_frame() {
        Err(Error::Closed) => Ok(None),
        frame => frame.map(Some),
    }
}
