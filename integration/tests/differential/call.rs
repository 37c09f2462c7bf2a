//! Requests as data, so that they can be inspected, rewritten and printed.

use std::fmt::{self, Debug, Display, Formatter};

use integration::client::Request;

/// An opcode, known or not.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub struct Op(pub i32);

macro_rules! opcodes {
    ($($name:ident = $code:literal),* $(,)?) => {
        $(pub const $name: Op = Op($code);)*

        /// What ZooKeeper's newest release accepts from a client, alone or within a multi.
        pub const OPCODES: &[(Op, &str)] = &[$(($name, stringify!($name))),*];
    };
}

opcodes! {
    CREATE = 1, DELETE = 2, EXISTS = 3, GET_DATA = 4, SET_DATA = 5, GET_ACL = 6, SET_ACL = 7,
    GET_CHILDREN = 8, SYNC = 9, PING = 11, GET_CHILDREN2 = 12, CHECK = 13, MULTI = 14, CREATE2 = 15,
    RECONFIG = 16, CHECK_WATCHES = 17, REMOVE_WATCHES = 18, CREATE_CONTAINER = 19, CREATE_TTL = 21,
    MULTI_READ = 22, AUTH = 100, SET_WATCHES = 101, SASL = 102, GET_EPHEMERALS = 103,
    GET_ALL_CHILDREN_NUMBER = 104, SET_WATCHES2 = 105, ADD_WATCH = 106, WHO_AM_I = 107,
    CLOSE_SESSION = -11,
}

/// No release knows this opcode.
pub const UNKNOWN: Op = Op(999);

impl Op {
    pub fn name(self) -> Option<&'static str> {
        OPCODES.iter().find(|(op, _)| *op == self).map(|(_, name)| *name)
    }

    /// Whether a request, as opposed to a step of a multi, may have this opcode.
    pub fn is_known(self) -> bool {
        self.name().is_some() && self != CHECK
    }

    pub fn is_create(self) -> bool {
        matches!(self, CREATE | CREATE2 | CREATE_CONTAINER | CREATE_TTL)
    }

    pub fn is_write(self) -> bool {
        self.is_create() || matches!(self, DELETE | SET_DATA | SET_ACL | MULTI | RECONFIG)
    }
}

impl Debug for Op {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => f.write_str(name),
            None => write!(f, "OPCODE_{}", self.0),
        }
    }
}

/// A string or a buffer, which may be null.
#[derive(Clone, Eq, Ord, PartialEq, PartialOrd)]
pub struct Text(pub Option<Vec<u8>>);

impl Text {
    pub const NULL: Self = Self(None);

    pub fn bytes(&self) -> &[u8] {
        self.0.as_deref().unwrap_or_default()
    }
}

impl<T: AsRef<[u8]>> From<T> for Text {
    fn from(bytes: T) -> Self {
        Self(Some(bytes.as_ref().to_vec()))
    }
}

impl Debug for Text {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.0 {
            None => f.write_str("null"),
            Some(bytes) if bytes.len() > 200 => {
                write!(f, "\"{}\" of {} bytes", bytes[..8].escape_ascii(), bytes.len())
            }
            Some(bytes) => write!(f, "\"{}\"", bytes.escape_ascii()),
        }
    }
}

/// One entry of an ACL.
#[derive(Clone, Eq, Ord, PartialEq, PartialOrd)]
pub struct Grant {
    pub permissions: i32,
    pub scheme: Text,
    pub id: Text,
}

impl Debug for Grant {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}:{:?}:{}", self.scheme, self.id, self.permissions)
    }
}

#[derive(Clone, Debug)]
pub enum Field {
    Int(i32),
    Long(i64),
    Flag(bool),
    Text(Text),
    Paths(Option<Vec<Text>>),
    Acl(Option<Vec<Grant>>),
    Steps(Vec<Call>),
    /// The zxid that the server gave this many transactions ago.
    ZxidAgo(usize),
    /// The response of this user, with this password, to the server's SASL challenge.
    Proof(&'static str, &'static str),
}

/// What a request takes from the server that it goes to.
pub trait Recipient {
    fn zxid_ago(&self, transactions: usize) -> i64;
    fn proof(&mut self, user: &str, password: &str) -> Vec<u8>;
}

/// How the end of a request's body is spoilt.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Damage {
    /// It loses this many bytes, or all that it has.
    Cut(usize),
    /// It gains this many.
    Surplus(usize),
}

#[derive(Clone)]
pub struct Call {
    pub xid: i32,
    pub op: Op,
    pub fields: Vec<(&'static str, Field)>,
    pub damage: Option<Damage>,
}

impl Call {
    pub fn new(op: Op) -> Self {
        Self { xid: 1, op, fields: Vec::new(), damage: None }
    }

    pub fn at(op: Op, path: impl Into<Text>) -> Self {
        Self::new(op).text("path", path)
    }

    /// A read that sets no watch.
    pub fn read(op: Op, path: impl Into<Text>) -> Self {
        Self::at(op, path).with("watch", Field::Flag(false))
    }

    pub fn auth(scheme: impl Into<Text>, credential: impl Into<Text>) -> Self {
        Self::new(AUTH).int("type", 0).text("scheme", scheme).text("credential", credential)
    }

    pub fn with(mut self, name: &'static str, field: Field) -> Self {
        self.fields.push((name, field));
        self
    }

    pub fn int(self, name: &'static str, value: i32) -> Self {
        self.with(name, Field::Int(value))
    }

    pub fn text(self, name: &'static str, text: impl Into<Text>) -> Self {
        self.with(name, Field::Text(text.into()))
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|(other, _)| *other == name).map(|(_, field)| field)
    }

    pub fn number(&self, name: &str) -> Option<i64> {
        match *self.field(name)? {
            Field::Int(value) => Some(value.into()),
            Field::Long(value) => Some(value),
            Field::Flag(value) => Some(value.into()),
            _ => None,
        }
    }

    pub fn path(&self) -> &Text {
        match self.field("path") {
            Some(Field::Text(path)) => path,
            _ => &Text::NULL,
        }
    }

    /// The steps of a multi, or else just this call.
    pub fn steps(&self) -> &[Self] {
        match self.field("steps") {
            Some(Field::Steps(steps)) => steps,
            _ => std::slice::from_ref(self),
        }
    }

    pub fn is_cut(&self) -> bool {
        matches!(self.damage, Some(Damage::Cut(_)))
    }

    pub fn frame(&self, to: &mut impl Recipient) -> Vec<u8> {
        const LENGTH_AND_HEADER_BYTES: usize = 12;
        let frame = self.encode(Request::new(self.op.0), to).frame(self.xid);
        let length = match self.damage {
            None => return frame,
            Some(Damage::Cut(bytes)) => frame.len().saturating_sub(bytes),
            Some(Damage::Surplus(bytes)) => frame.len() + bytes,
        };
        resized(frame, length.max(LENGTH_AND_HEADER_BYTES))
    }

    /// Appends the fields.
    pub fn encode(&self, request: Request, to: &mut impl Recipient) -> Request {
        self.fields.iter().fold(request, |request, (_, field)| match field {
            Field::Int(value) => request.int(*value),
            Field::Long(value) => request.long(*value),
            Field::Flag(value) => request.flag(*value),
            Field::Text(text) => put_text(request, text),
            Field::Paths(None) | Field::Acl(None) => request.int(-1),
            Field::Paths(Some(paths)) => {
                paths.iter().fold(request.int(paths.len() as i32), put_text)
            }
            Field::Acl(Some(acl)) => acl.iter().fold(request.int(acl.len() as i32), |r, grant| {
                put_text(put_text(r.int(grant.permissions), &grant.scheme), &grant.id)
            }),
            Field::Steps(steps) => {
                let put = |r: Request, step: &Self| step.encode(put_header(r, step.op, false), to);
                put_header(steps.iter().fold(request, put), Op(-1), true)
            }
            Field::ZxidAgo(transactions) => request.long(to.zxid_ago(*transactions)),
            Field::Proof(user, password) => request.buffer(to.proof(user, password)),
        })
    }
}

fn put_text(request: Request, text: &Text) -> Request {
    match &text.0 {
        Some(bytes) => request.buffer(bytes),
        None => request.int(-1),
    }
}

fn put_header(request: Request, op: Op, done: bool) -> Request {
    request.int(op.0).flag(done).int(-1)
}

/// Cuts or pads a frame to `length` bytes in all, and corrects the length at its front.
pub fn resized(mut frame: Vec<u8>, length: usize) -> Vec<u8> {
    frame.resize(length, 0xff);
    frame[..4].copy_from_slice(&(length as i32 - 4).to_be_bytes());
    frame
}

impl Debug for Call {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.op)?;
        self.fields.iter().try_for_each(|(name, field)| write!(f, " {name}={field}"))?;
        self.damage.iter().try_for_each(|damage| write!(f, " {damage:?}"))
    }
}

impl Display for Field {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let value: &dyn Debug = match self {
            Self::Int(value) => value,
            Self::Long(value) => value,
            Self::Flag(value) => value,
            Self::Text(text) => text,
            Self::Paths(Some(paths)) => paths,
            Self::Acl(Some(acl)) => acl,
            Self::Steps(steps) => steps,
            Self::Paths(None) | Self::Acl(None) => &Text::NULL,
            Self::ZxidAgo(_) | Self::Proof(..) => self,
        };
        value.fmt(f)
    }
}
