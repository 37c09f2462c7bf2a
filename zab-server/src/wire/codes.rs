//! The protocol's numbers.

use super::Malformed;

/// What a request asks for.
#[allow(missing_docs, reason = "these are ZooKeeper's own names")]
pub mod opcode {
    pub const CREATE: i32 = 1;
    pub const DELETE: i32 = 2;
    pub const EXISTS: i32 = 3;
    pub const GET_DATA: i32 = 4;
    pub const SET_DATA: i32 = 5;
    pub const GET_ACL: i32 = 6;
    pub const SET_ACL: i32 = 7;
    pub const GET_CHILDREN: i32 = 8;
    pub const SYNC: i32 = 9;
    pub const PING: i32 = 11;
    pub const GET_CHILDREN2: i32 = 12;
    pub const CHECK: i32 = 13;
    pub const MULTI: i32 = 14;
    pub const CREATE2: i32 = 15;
    pub const RECONFIG: i32 = 16;
    pub const CHECK_WATCHES: i32 = 17;
    pub const REMOVE_WATCHES: i32 = 18;
    pub const CREATE_CONTAINER: i32 = 19;
    pub const CREATE_TTL: i32 = 21;
    pub const MULTI_READ: i32 = 22;
    pub const AUTH: i32 = 100;
    pub const SET_WATCHES: i32 = 101;
    pub const SASL: i32 = 102;
    pub const GET_EPHEMERALS: i32 = 103;
    pub const GET_ALL_CHILDREN_NUMBER: i32 = 104;
    pub const SET_WATCHES2: i32 = 105;
    pub const ADD_WATCH: i32 = 106;
    pub const WHO_AM_I: i32 = 107;
    pub const CLOSE_SESSION: i32 = -11;
}

/// Why a request failed. Java's client throws on a code that ZooKeeper does not define.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct ErrorCode(pub i32);

impl ErrorCode {
    /// The step was not tried, because an earlier step of its multi failed.
    pub const RUNTIME_INCONSISTENCY: Self = Self(-2);
    /// The request's body is malformed.
    pub const MARSHALLING: Self = Self(-5);
    /// This server lacks the operation.
    pub const UNIMPLEMENTED: Self = Self(-6);
    /// A path or a flag is invalid.
    pub const BAD_ARGUMENTS: Self = Self(-8);
    /// Too few of the proposed members are connected and up to date.
    pub const NEW_CONFIG_NO_QUORUM: Self = Self(-13);
    /// Another change of membership is under way.
    pub const RECONFIG_IN_PROGRESS: Self = Self(-14);
    /// The node, or its parent, does not exist.
    pub const NO_NODE: Self = Self(-101);
    /// The ACL does not allow it.
    pub const NO_AUTH: Self = Self(-102);
    /// The node has another version.
    pub const BAD_VERSION: Self = Self(-103);
    /// The parent is ephemeral.
    pub const NO_CHILDREN_FOR_EPHEMERALS: Self = Self(-108);
    /// The node exists already.
    pub const NODE_EXISTS: Self = Self(-110);
    /// The node has children.
    pub const NOT_EMPTY: Self = Self(-111);
    /// The ACL is empty, or has an unknown scheme or an ill-formed id.
    pub const INVALID_ACL: Self = Self(-114);
    /// The credential was refused.
    pub const AUTH_FAILED: Self = Self(-115);
    /// The server is in read-only mode.
    pub const NOT_READ_ONLY: Self = Self(-119);
    /// The connection has no such watch.
    pub const NO_WATCHER: Self = Self(-121);
    /// `reconfigEnabled` is off.
    pub const RECONFIG_DISABLED: Self = Self(-123);
    /// The connection must authenticate first.
    pub const SESSION_CLOSED_REQUIRE_AUTH: Self = Self(-124);
    /// The write would pass a hard quota.
    pub const QUOTA_EXCEEDED: Self = Self(-125);
}

impl From<Malformed> for ErrorCode {
    fn from(_: Malformed) -> Self {
        Self::MARSHALLING
    }
}

/// What a watch event reports.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum EventKind {
    /// The node was created.
    Created = 1,
    /// The node was deleted.
    Deleted = 2,
    /// Its data was set.
    DataChanged = 3,
    /// It gained or lost a child.
    ChildrenChanged = 4,
}
