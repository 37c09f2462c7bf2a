//! Requests, as a client encodes them.

use bytes::BufMut;
use zab_server::wire::{opcode, put_buffer, put_nullable};

pub const PERSISTENT: i32 = 0;
pub const EPHEMERAL: i32 = 1;
pub const SEQUENTIAL: i32 = 2;
pub const CONTAINER: i32 = 4;
pub const TTL: i32 = 5;
pub const SEQUENTIAL_TTL: i32 = 6;

pub type Acl<'a> = &'a [(i32, &'a str, &'a str)];
pub const OPEN: Acl<'_> = &[(31, "world", "anyone")];

#[derive(Clone, Debug)]
pub struct Request {
    pub opcode: i32,
    pub body: Vec<u8>,
}

impl Request {
    pub fn new(opcode: i32) -> Self {
        Self { opcode, body: Vec::new() }
    }

    pub fn text(mut self, text: &str) -> Self {
        put_buffer(&mut self.body, text.as_bytes());
        self
    }

    pub fn data(mut self, data: Option<&str>) -> Self {
        put_nullable(&mut self.body, data.map(str::as_bytes));
        self
    }

    pub fn int(mut self, value: i32) -> Self {
        self.body.put_i32(value);
        self
    }

    pub fn long(mut self, value: i64) -> Self {
        self.body.put_i64(value);
        self
    }

    pub fn flag(mut self, value: bool) -> Self {
        self.body.put_u8(value.into());
        self
    }

    pub fn acl(self, acl: Acl<'_>) -> Self {
        let list = self.int(acl.len() as i32);
        acl.iter().fold(list, |list, &(rights, scheme, id)| list.int(rights).text(scheme).text(id))
    }

    pub fn paths(self, paths: &[&str]) -> Self {
        paths.iter().fold(self.int(paths.len() as i32), |list, path| list.text(path))
    }
}

pub fn create(path: &str) -> Request {
    create_as(path, PERSISTENT, OPEN)
}

pub fn create_as(path: &str, flags: i32, acl: Acl<'_>) -> Request {
    Request::new(opcode::CREATE).text(path).text("").acl(acl).int(flags)
}

pub fn create2(path: &str, data: Option<&str>) -> Request {
    Request::new(opcode::CREATE2).text(path).data(data).acl(OPEN).int(PERSISTENT)
}

pub fn container(path: &str) -> Request {
    Request { opcode: opcode::CREATE_CONTAINER, ..create_as(path, CONTAINER, OPEN) }
}

pub fn create_ttl(path: &str, flags: i32, ttl_ms: i64) -> Request {
    Request { opcode: opcode::CREATE_TTL, ..create_as(path, flags, OPEN).long(ttl_ms) }
}

pub fn delete(path: &str, version: i32) -> Request {
    Request::new(opcode::DELETE).text(path).int(version)
}

pub fn set(path: &str, data: &str, version: i32) -> Request {
    Request::new(opcode::SET_DATA).text(path).text(data).int(version)
}

pub fn set_acl(path: &str, acl: Acl<'_>, version: i32) -> Request {
    Request::new(opcode::SET_ACL).text(path).acl(acl).int(version)
}

pub fn check(path: &str, version: i32) -> Request {
    Request::new(opcode::CHECK).text(path).int(version)
}

pub fn multi(steps: impl IntoIterator<Item = Request>) -> Request {
    let mut multi = Request::new(opcode::MULTI);
    for step in steps {
        multi = multi.int(step.opcode).flag(false).int(-1);
        multi.body.extend(step.body);
    }
    multi.int(-1).flag(true).int(-1)
}

pub fn exists(path: &str, watch: bool) -> Request {
    Request::new(opcode::EXISTS).text(path).flag(watch)
}

pub fn get(path: &str, watch: bool) -> Request {
    Request::new(opcode::GET_DATA).text(path).flag(watch)
}

pub fn children(path: &str, watch: bool) -> Request {
    Request::new(opcode::GET_CHILDREN).text(path).flag(watch)
}

pub fn get_acl(path: &str) -> Request {
    Request::new(opcode::GET_ACL).text(path)
}

pub fn sync() -> Request {
    Request::new(opcode::SYNC).text("/")
}

pub fn ping() -> Request {
    Request::new(opcode::PING)
}

pub fn close() -> Request {
    Request::new(opcode::CLOSE_SESSION)
}

pub fn auth(scheme: &str, credential: &str) -> Request {
    Request::new(opcode::AUTH).int(0).text(scheme).text(credential)
}
