//! A client that keeps its session as ZooKeeper's own do, and acts at random.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::{Buf, BytesMut};

use super::expectations::{Knowledge, LOCK, Ledger, Purpose, counter};
use super::{Event, Wires, Workload};
use crate::client::{ANY_VERSION, CreateMode, Fields, Reply, Request, Session, code};
use crate::sim::agenda::up_to;
use crate::sim::{Coverage, Path};

const SET_WATCHES: i32 = 101;
const MAX_PENDING: usize = 24;

pub struct Client {
    workload: Workload,
    session: Session,
    link: Option<Link>,
    knowledge: Knowledge,
    stranded_until: Duration,
    audit: Audit,
}

struct Link {
    socket: usize,
    stage: Stage,
    input: BytesMut,
    next_xid: i32,
    pending: VecDeque<Pending>,
    last_sent: Duration,
    /// When the last request that has been answered was sent. The session was alive after that.
    confirmed: Duration,
}

#[derive(Clone, Copy, Eq, PartialEq)]
enum Stage {
    Greeting,
    Recounting,
    Ready,
}

struct Pending {
    xid: i32,
    purpose: Purpose,
    sent_at: Duration,
    /// The newest epoch that the client had seen then.
    epoch: i64,
}

#[derive(Clone, Copy, Eq, PartialEq)]
enum Audit {
    NotBegun,
    Due,
    Sent,
    Done,
}

impl Client {
    pub fn new(index: usize, workload: &Workload) -> Self {
        Self {
            workload: workload.clone(),
            session: Session::new(workload.session_timeout),
            link: None,
            knowledge: Knowledge::new(index, workload.clients),
            stranded_until: Duration::ZERO,
            audit: Audit::NotBegun,
        }
    }

    pub fn socket(&self) -> Option<usize> {
        self.link.as_ref().map(|link| link.socket)
    }

    pub fn begin_audit(&mut self) {
        (self.audit, self.stranded_until) = (Audit::Due, Duration::ZERO);
    }

    pub fn is_audit_done(&self) -> bool {
        self.audit == Audit::Done
    }

    pub fn strand(&mut self, wires: &mut Wires, ledger: &mut Ledger) {
        wires.trace(self.knowledge.me, format_args!("** vanishes"));
        self.socket().into_iter().for_each(|socket| wires.sockets[socket].is_dead = true);
        self.disconnect(wires, ledger);
        self.stranded_until = wires.now + self.session.timeout * wires.rng.u32(1..4);
    }

    /// A client doubts its connection, and its locks, after this long without an answer.
    fn patience(&self) -> Duration {
        self.session.timeout * 2 / 3
    }

    pub fn wake(&mut self, wires: &mut Wires, ledger: &mut Ledger) {
        let (now, me) = (wires.now, self.knowledge.me);
        let delay = Duration::from_millis(1) + up_to(&mut wires.rng, self.workload.think_time);
        wires.agenda.at(now + delay, Event::Wake(me));
        match &self.link {
            None if now >= self.stranded_until => self.connect(wires),
            None => {}
            Some(link) if now >= link.confirmed + self.patience() => self.disconnect(wires, ledger),
            Some(link) if link.stage != Stage::Ready || link.pending.len() > MAX_PENDING => {}
            Some(_) if self.audit == Audit::Due => self.send_audit(wires, ledger),
            Some(link) => {
                // A lock's holder is mostly silent, which leaves its session the least to spare.
                let is_resting = self.knowledge.holds_lock && wires.rng.u8(..32) > 0;
                if self.audit == Audit::NotBegun && !is_resting {
                    (0..wires.rng.u8(1..=4)).for_each(|_| self.act(wires, ledger));
                } else if now >= link.last_sent + self.session.timeout / 3
                    || wires.rng.u8(..16) == 0
                {
                    self.send(wires, Request::ping(), Purpose::Nothing);
                }
            }
        }
    }

    fn act(&mut self, wires: &mut Wires, ledger: &mut Ledger) {
        let (me, other) = (self.knowledge.me, wires.rng.usize(..self.workload.clients));
        match wires.rng.u8(..12) {
            _ if self.knowledge.holds_lock => {
                (self.knowledge.holds_lock, ledger.lock_beliefs[me]) = (false, None);
                ledger.last_holder.take_if(|holder| *holder == me);
                self.send(wires, Request::delete(LOCK, ANY_VERSION), Purpose::ReleaseLock);
            }
            0..5 => self.increment(wires),
            5..7 => {
                let purpose = Purpose::Own { version: self.knowledge.sent, is_write: false };
                self.send(wires, Request::get_data(&counter(me), false), purpose);
            }
            7..9 => {
                let purpose = Purpose::Read { of: other, at_least: -1, watch: true };
                self.send(wires, Request::get_data(&counter(other), true), purpose);
            }
            9 => self.read_latest(wires, ledger, other),
            10 => self.send(
                wires,
                Request::create(LOCK, b"", CreateMode::Ephemeral),
                Purpose::TakeLock,
            ),
            _ => {
                // Either both steps happen or neither, and the replicas' digests must agree.
                let (old, new) =
                    (format!("/spare-{other}"), format!("/spare-{}", wires.rng.u8(..4)));
                let create = Request::create(&new, b"", CreateMode::Ephemeral);
                let steps = [create, Request::delete(&old, ANY_VERSION)];
                let count = wires.rng.usize(1..=2);
                self.send(wires, Request::multi(&steps[..count]), Purpose::Nothing);
            }
        }
    }

    fn increment(&mut self, wires: &mut Wires) {
        let checked = if wires.rng.bool() { self.knowledge.sent } else { ANY_VERSION };
        self.knowledge.sent += 1;
        let length = wires.rng.usize(..=self.workload.max_value_bytes) >> wires.rng.u32(..8);
        let value = vec![self.knowledge.sent as u8; length];
        let request = Request::set_data(&counter(self.knowledge.me), &value, checked);
        self.send(wires, request, Purpose::Own { version: self.knowledge.sent, is_write: true });
    }

    fn read_latest(&mut self, wires: &mut Wires, ledger: &Ledger, of: usize) {
        let purpose = Purpose::Read { of, at_least: ledger.seen[of], watch: false };
        self.send(wires, Request::sync("/"), Purpose::Nothing);
        self.send(wires, Request::get_data(&counter(of), false), purpose);
    }

    fn send_audit(&mut self, wires: &mut Wires, ledger: &Ledger) {
        self.increment(wires);
        (0..self.workload.clients).for_each(|of| self.read_latest(wires, ledger, of));
        self.audit = Audit::Sent;
    }

    fn send(&mut self, wires: &mut Wires, request: Request, purpose: Purpose) {
        let link = self.link.as_mut().expect("the client is connected");
        link.next_xid += 1;
        let (xid, epoch) = (link.next_xid, self.session.last_zxid >> 32);
        link.pending.push_back(Pending { xid, purpose, sent_at: wires.now, epoch });
        link.last_sent = wires.now;
        wires.send(link.socket, Event::ToServer, Some(request.frame(xid)));
    }

    fn connect(&mut self, wires: &mut Wires) {
        let (socket, now) = (wires.open(self.knowledge.me), wires.now);
        let server = wires.sockets[socket].server;
        wires.trace(self.knowledge.me, format_args!("dials server {server}"));
        wires.send(socket, Event::ToServer, Some(self.session.handshake()));
        let (stage, input, pending) = (Stage::Greeting, BytesMut::new(), VecDeque::new());
        self.link = Some(Link {
            socket,
            stage,
            input,
            next_xid: 0,
            pending,
            last_sent: now,
            confirmed: now,
        });
    }

    fn disconnect(&mut self, wires: &mut Wires, ledger: &mut Ledger) {
        let Some(link) = self.link.take() else { return };
        wires.trace(self.knowledge.me, format_args!("is disconnected"));
        wires.send(link.socket, Event::ToServer, None);
        (self.knowledge.holds_lock, ledger.lock_beliefs[self.knowledge.me]) = (false, None);
        if self.audit == Audit::Sent {
            self.audit = Audit::Due;
        }
    }

    pub fn receive(
        &mut self,
        socket: usize,
        bytes: Option<Vec<u8>>,
        wires: &mut Wires,
        ledger: &mut Ledger,
        coverage: &mut Coverage,
    ) {
        let Some(link) = self.link.as_mut().filter(|link| link.socket == socket) else { return };
        let Some(bytes) = bytes else { return self.disconnect(wires, ledger) };
        link.input.extend_from_slice(&bytes);
        while let Some(link) = &mut self.link
            && let Some(length) =
                link.input.first_chunk().map(|it| u32::from_be_bytes(*it) as usize)
            && link.input.len() >= 4 + length
        {
            link.input.advance(4);
            let frame = Fields(link.input.split_to(length).freeze());
            match link.stage {
                Stage::Greeting => self.on_handshake(frame, wires, ledger, coverage),
                _ => self.on_frame(frame, wires, ledger, coverage),
            }
        }
    }

    fn on_handshake(
        &mut self,
        frame: Fields,
        wires: &mut Wires,
        ledger: &mut Ledger,
        coverage: &mut Coverage,
    ) {
        let me = self.knowledge.me;
        let Ok(session) = self.session.granted(frame) else {
            wires.trace(me, format_args!("has lost its session"));
            coverage.reach(Path::SessionExpired);
            self.session = Session::new(self.workload.session_timeout);
            self.knowledge.watches.fill(None);
            return self.disconnect(wires, ledger);
        };
        if self.session.id != 0 {
            coverage.reach(Path::SessionMoved);
        }
        wires.trace(me, format_args!("has session {:#x}", session.id));
        self.session = session;
        self.link.as_mut().expect("it has just answered").stage = Stage::Recounting;

        let watched = self.knowledge.watches.iter().enumerate().filter(|(_, it)| it.is_some());
        let paths: Vec<_> = watched.map(|(of, _)| counter(of)).collect();
        let request =
            Request::new(SET_WATCHES).long(self.session.last_zxid).int(paths.len() as i32);
        self.send(
            wires,
            paths.iter().fold(request, Request::buffer).int(0).int(0),
            Purpose::Nothing,
        );
        self.send(
            wires,
            Request::create(&counter(me), b"", CreateMode::Persistent),
            Purpose::Nothing,
        );
        self.send(wires, Request::exists(LOCK, false), Purpose::CheckLock);
        self.send(wires, Request::get_data(&counter(me), false), Purpose::Recount);
    }

    fn on_frame(
        &mut self,
        frame: Fields,
        wires: &mut Wires,
        ledger: &mut Ledger,
        coverage: &mut Coverage,
    ) {
        let (me, patience) = (self.knowledge.me, self.patience());
        let reply = Reply::decode(frame).expect("a frame has a header");
        if let Some(event) = reply.event().expect("an event is well formed") {
            return self.knowledge.on_event(event, coverage);
        }
        let link = self.link.as_mut().expect("it has just answered");
        let oldest = link.pending.pop_front().filter(|it| it.xid == reply.xid || reply.xid == -2);
        let Some(Pending { purpose, sent_at, epoch, .. }) = oldest else {
            panic!("session order: client {me} gets {reply:?} out of turn")
        };
        wires.trace(
            me,
            format_args!("gets error {} at {:#x} for {purpose:?}", reply.error, reply.zxid),
        );
        if reply.error == code::SESSION_EXPIRED {
            return self.disconnect(wires, ledger);
        }
        assert!(
            reply.zxid >= self.session.last_zxid,
            "client {me} sees the zxid go back: {reply:?}"
        );
        if matches!(purpose, Purpose::Own { is_write: true, .. }) && reply.zxid >> 32 > epoch {
            coverage.reach(Path::KeptConnection);
        }
        (self.session.last_zxid, link.confirmed) = (reply.zxid, sent_at);
        wires.sockets[link.socket].trusted_until = sent_at + patience;
        if let Purpose::Recount = purpose {
            link.stage = Stage::Ready;
        }
        if self.audit == Audit::Sent && link.pending.is_empty() {
            self.audit = Audit::Done;
        }
        self.knowledge.on_reply(purpose, reply, self.session.id, ledger);
        self.knowledge.believe(wires.now, sent_at + patience, ledger, coverage);
    }
}
