//! A client on one connection.

use bytes::{Buf, BufMut};
use zab_server::clients::Connection;
use zab_server::wire::{Reader, Stat, put_buffer, put_sized};

use crate::ensemble::Ensemble;
use crate::requests::Request;

/// A handshake, or its answer.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Session {
    pub timeout_ms: i32,
    pub id: i64,
    pub password: Vec<u8>,
}

#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Reply {
    pub xid: i32,
    pub zxid: i64,
    pub error: i32,
    pub body: Vec<u8>,
}

impl Reply {
    /// The stat that the body ends with.
    pub fn stat(&self) -> Stat {
        Stat::decode(&mut Reader::new(&self.body[self.body.len() - Stat::BYTES..])).unwrap()
    }

    /// The path or data that it starts with.
    pub fn text(&self) -> Option<&str> {
        Reader::new(&self.body).nullable().unwrap().map(|bytes| str::from_utf8(bytes).unwrap())
    }

    pub fn names(&self) -> Vec<&str> {
        let names = Reader::new(Reader::new(&self.body).vector(Reader::path).unwrap());
        names.elements(Reader::path).map(|name| str::from_utf8(name).unwrap()).collect()
    }

    /// Such as `deleted /a` for an event, and `reply 3` or `error -101` otherwise.
    pub fn summary(&self) -> String {
        if self.error != 0 {
            return format!("error {}", self.error);
        } else if self.xid != -1 {
            return format!("reply {}", self.xid);
        }
        let mut body = Reader::new(&self.body);
        let kind = ["created", "deleted", "changed", "children"][body.i32().unwrap() as usize - 1];
        assert_eq!(body.i32(), Ok(3));
        format!("{kind} {}", str::from_utf8(body.path().unwrap()).unwrap())
    }
}

pub struct Client {
    pub connection: Connection,
    pub session: Session,
    ensemble: Ensemble,
    server: usize,
    unsent: Vec<u8>,
    last_xid: i32,
}

impl Client {
    pub fn new(ensemble: &Ensemble, server: usize) -> Self {
        let connection = ensemble.service(server).connect(([10, 0, 0, 7], 1).into()).unwrap();
        let (ensemble, session) = (ensemble.clone(), Session::default());
        Self { connection, session, ensemble, server, unsent: Vec::new(), last_xid: 0 }
    }

    pub fn greet(&mut self, session: &Session, last_zxid_seen: i64, read_only_flag: bool) {
        put_sized(&mut self.unsent, |out| {
            out.put_i32(0);
            out.put_i64(last_zxid_seen);
            out.put_i32(session.timeout_ms);
            out.put_i64(session.id);
            put_buffer(out, &session.password);
            out.extend(read_only_flag.then_some(0));
        });
        self.pump();
    }

    pub fn read_greeting(&mut self) {
        let bytes = self.read_bytes();
        let mut answer = Reader::new(&bytes[8..]);
        let (timeout_ms, id) = (answer.i32().unwrap(), answer.i64().unwrap());
        self.session = Session { timeout_ms, id, password: answer.buffer().unwrap().to_vec() };
    }

    /// Sends requests in one piece. Xids count from 1.
    pub fn send(&mut self, requests: impl IntoIterator<Item = Request>) {
        for request in requests {
            self.last_xid += 1;
            put_sized(&mut self.unsent, |out| {
                out.put_i32(self.last_xid);
                out.put_i32(request.opcode);
                out.extend(request.body);
            });
        }
        self.pump();
    }

    pub fn send_bytes(&mut self, bytes: &[u8]) {
        self.unsent.extend(bytes);
        self.pump();
    }

    /// How much the server has declined to read.
    pub fn unsent(&self) -> usize {
        self.unsent.len()
    }

    /// Does what a connection's driver does, short of barriers and output.
    pub fn pump(&mut self) {
        loop {
            let input = self.connection.input();
            let count = input.as_ref().map_or(0, |_| self.unsent.len().min(16 << 10));
            input.into_iter().for_each(|input| input.extend(self.unsent.drain(..count)));
            self.connection.process();
            if let Some(requests) = self.connection.take_requests() {
                self.ensemble.prepare(Some(self.server), &requests);
            }
            if count == 0 {
                return;
            }
        }
    }

    pub fn read_bytes(&mut self) -> Vec<u8> {
        let mut bytes = Vec::new();
        loop {
            self.pump();
            let output = self.connection.output();
            if !output.has_remaining() {
                return bytes;
            }
            bytes.put(output);
        }
    }

    pub fn replies(&mut self) -> Vec<Reply> {
        let bytes = self.read_bytes();
        let frames = Reader::new(&bytes).elements(Reader::path).map(|mut frame| Reply {
            xid: frame.get_i32(),
            zxid: frame.get_i64(),
            error: frame.get_i32(),
            body: frame.to_vec(),
        });
        frames.collect()
    }

    pub fn summaries(&mut self) -> Vec<String> {
        self.replies().iter().map(Reply::summary).collect()
    }

    /// Sends one request, commits everything, and expects one reply.
    #[track_caller]
    pub fn call(&mut self, request: Request) -> Reply {
        self.send([request]);
        self.ensemble.commit();
        let [reply] = self.replies().try_into().unwrap();
        reply
    }

    #[track_caller]
    pub fn ok(&mut self, request: Request) -> Reply {
        let reply = self.call(request);
        assert_eq!(reply.error, 0);
        reply
    }

    #[track_caller]
    pub fn expect_errors<const N: usize>(&mut self, cases: [(Request, i32); N]) {
        for (number, (request, error)) in cases.into_iter().enumerate() {
            assert_eq!(self.call(request).error, error, "case {number}");
        }
    }

    pub fn is_closed(&self) -> bool {
        self.connection.is_finished()
    }
}
