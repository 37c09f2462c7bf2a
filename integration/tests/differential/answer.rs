//! What a server sends, in a form that is equal for servers that behave alike.

use integration::client::{Error, Fields, Result, Stat};

use crate::call::*;
use crate::names::Names;

pub mod code {
    pub use integration::client::code::*;

    pub const OK: i32 = 0;
    pub const RUNTIME_INCONSISTENCY: i32 = -2;
    pub const BAD_ARGUMENTS: i32 = -8;
    pub const NO_AUTH: i32 = -102;
    pub const NO_CHILDREN_FOR_EPHEMERALS: i32 = -108;
    pub const NOT_EMPTY: i32 = -111;
    pub const INVALID_ACL: i32 = -114;
    pub const AUTH_FAILED: i32 = -115;
    pub const NO_WATCHER: i32 = -121;
    pub const RECONFIG_DISABLED: i32 = -123;
    pub const QUOTA_EXCEEDED: i32 = -125;
}

/// All that arrives up to a request's reply.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Answer {
    pub events: Vec<Event>,
    /// `None` if the server closed the connection instead.
    pub reply: Option<Reply>,
}

impl Answer {
    pub fn error(&self) -> Option<i32> {
        self.reply.as_ref().map(|reply| reply.error)
    }

    pub fn parts(&self) -> &[Part] {
        self.reply.as_ref().map_or(&[], |reply| &reply.parts)
    }
}

#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub struct Event {
    pub path: Text,
    pub kind: i32,
    pub state: i32,
    pub error: i32,
    pub zxid: i64,
}

#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Reply {
    pub xid: i32,
    pub zxid: i64,
    pub error: i32,
    pub parts: Vec<Part>,
}

#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Part {
    Number(i32),
    Text(Text),
    Stat(Stat),
    /// Sorted, because ZooKeeper promises no order.
    Set(Vec<Text>),
    /// Schemes and users, sorted likewise.
    Identities(Vec<(Text, Text)>),
    Acl(Vec<Grant>),
    /// One result of a multi: its opcode, error and body.
    Step(Op, i32, Vec<Part>),
}

/// The opcode of a step that failed.
pub const ERROR: Op = Op(-1);

/// Reads a reply's body, to its last byte.
pub fn decode_body(op: Op, error: i32, mut body: Fields, names: &mut Names) -> Result<Vec<Part>> {
    let has_body = error == code::OK || op == SASL;
    let parts = if has_body { decode_parts(op, &mut body, names)? } else { Vec::new() };
    expect_end(&body).map(|()| parts)
}

pub fn expect_end(frame: &Fields) -> Result<()> {
    if frame.is_empty() { Ok(()) } else { Err(Error::Protocol(format!("surplus {frame:?}"))) }
}

fn decode_parts(op: Op, body: &mut Fields, names: &mut Names) -> Result<Vec<Part>> {
    let mut parts = match op {
        CREATE | CREATE2 | CREATE_CONTAINER | CREATE_TTL | GET_DATA | RECONFIG | SYNC | SASL => {
            vec![Part::Text(text(body)?)]
        }
        GET_CHILDREN | GET_CHILDREN2 | GET_EPHEMERALS => vec![Part::Set(sorted(body, text)?)],
        GET_ALL_CHILDREN_NUMBER | ADD_WATCH | ERROR => vec![Part::Number(body.int()?)],
        WHO_AM_I => vec![Part::Identities(sorted(body, |body| Ok((text(body)?, text(body)?)))?)],
        GET_ACL => vec![Part::Acl(vector(body, |body| {
            Ok(Grant { permissions: body.int()?, scheme: text(body)?, id: text(body)? })
        })?)],
        MULTI | MULTI_READ => decode_steps(body, names)?,
        _ => Vec::new(),
    };
    let ends_with_stat = (op.is_create() && op != CREATE)
        || matches!(
            op,
            EXISTS | GET_DATA | SET_DATA | GET_ACL | SET_ACL | GET_CHILDREN2 | RECONFIG
        );
    if ends_with_stat {
        parts.push(Part::Stat(names.stat(body.stat()?)?));
    }
    Ok(parts)
}

fn decode_steps(body: &mut Fields, names: &mut Names) -> Result<Vec<Part>> {
    let mut steps = Vec::new();
    loop {
        match (Op(body.int()?), body.flag()?, body.int()?) {
            (ERROR, true, -1) => return Ok(steps),
            (op, false, error) => steps.push(Part::Step(op, error, decode_parts(op, body, names)?)),
            header => return Err(Error::Protocol(format!("a multi ends with {header:?}"))),
        }
    }
}

pub fn text(body: &mut Fields) -> Result<Text> {
    body.nullable().map(Text)
}

fn vector<T>(body: &mut Fields, element: fn(&mut Fields) -> Result<T>) -> Result<Vec<T>> {
    match body.int()? {
        ..0 => Err(Error::Protocol("a null vector".into())),
        count => (0..count).map(|_| element(body)).collect(),
    }
}

fn sorted<T: Ord>(body: &mut Fields, element: fn(&mut Fields) -> Result<T>) -> Result<Vec<T>> {
    let mut elements = vector(body, element)?;
    elements.sort();
    Ok(elements)
}
