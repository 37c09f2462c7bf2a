//! What a client sends after the handshake.

use zab_core::Zxid;

use super::{ErrorCode, Malformed, Paths, Reader, Write, opcode};

/// A request whose body has not been decoded yet.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Frame<'a> {
    /// The client's number for the request, which the reply echoes.
    pub xid: i32,
    /// One of [`opcode`], if the client is well-behaved.
    pub opcode: i32,
    /// All that follows the header.
    pub body: &'a [u8],
}

impl<'a> Frame<'a> {
    /// Splits a frame's payload.
    #[inline]
    pub fn decode(payload: &'a [u8]) -> Result<Self, Malformed> {
        let mut reader = Reader::new(payload);
        Ok(Self { xid: reader.i32()?, opcode: reader.i32()?, body: reader.rest() })
    }
}

/// A request, sorted by who answers it.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Request<'a> {
    /// The leader decides.
    Write(Write<'a>),
    /// The local tree answers.
    Query(Query<'a>),
    /// Adds an identity to the connection.
    Auth {
        /// How to read the credential.
        scheme: &'a [u8],
        /// For `digest`, `user:password`.
        credential: &'a [u8],
    },
    /// No release of ZooKeeper accepts this opcode from a client.
    Unknown,
}

/// A request that changes nothing but its connection's watches.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[allow(missing_docs, reason = "the fields are those of ZooKeeper's records")]
pub enum Query<'a> {
    /// A node's stat.
    Exists { path: &'a [u8], watch: bool },
    /// Its data and stat.
    GetData { path: &'a [u8], watch: bool },
    /// Its children's names.
    GetChildren { path: &'a [u8], watch: bool, with_stat: bool },
    /// Its ACL and stat.
    GetAcl { path: &'a [u8] },
    /// Makes later reads see every write that was committed before.
    Sync { path: &'a [u8] },
    /// Restores the watches of an earlier connection.
    SetWatches(SetWatches<'a>),
    /// Keeps the session alive.
    Ping,
}

/// The watches that a client held when it last saw `relative_zxid`.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct SetWatches<'a> {
    /// Later changes were missed.
    pub relative_zxid: Zxid,
    /// Data watches on nodes that existed.
    pub data: Paths<'a>,
    /// Data watches on nodes that did not.
    pub exist: Paths<'a>,
    /// Child watches.
    pub child: Paths<'a>,
}

impl<'a> Request<'a> {
    /// Decodes a body, ignoring surplus bytes as ZooKeeper does. An error is the reply to give.
    #[inline]
    pub fn decode(opcode: i32, body: &'a [u8]) -> Result<Self, ErrorCode> {
        use opcode::*;
        let body = &mut Reader::new(body);
        let query = match opcode {
            EXISTS => Query::Exists { path: body.path()?, watch: body.bool()? },
            GET_DATA => Query::GetData { path: body.path()?, watch: body.bool()? },
            GET_CHILDREN | GET_CHILDREN2 => Query::GetChildren {
                path: body.path()?,
                watch: body.bool()?,
                with_stat: opcode == GET_CHILDREN2,
            },
            GET_ACL => Query::GetAcl { path: body.path()? },
            SYNC => Query::Sync { path: body.buffer()? },
            PING => Query::Ping,
            SET_WATCHES => Query::SetWatches(SetWatches::decode(body)?),
            SET_WATCHES2 => {
                let one_shot = SetWatches::decode(body)?;
                let (persistent, recursive) = (Paths::decode(body)?, Paths::decode(body)?);
                if !persistent.is_empty() || !recursive.is_empty() {
                    return Err(ErrorCode::UNIMPLEMENTED);
                }
                Query::SetWatches(one_shot)
            }
            CREATE | CREATE2 | CREATE_CONTAINER | CREATE_TTL | DELETE | SET_DATA | SET_ACL
            | MULTI | CLOSE_SESSION => return Ok(Self::Write(Write::decode(opcode, body)?)),
            AUTH => {
                let _kind = body.i32()?;
                return Ok(Self::Auth { scheme: body.buffer()?, credential: body.buffer()? });
            }
            RECONFIG | MULTI_READ | SASL | WHO_AM_I => return Err(ErrorCode::UNIMPLEMENTED),
            ADD_WATCH | CHECK_WATCHES | REMOVE_WATCHES => return Err(ErrorCode::UNIMPLEMENTED),
            GET_EPHEMERALS | GET_ALL_CHILDREN_NUMBER => return Err(ErrorCode::UNIMPLEMENTED),
            _ => return Ok(Self::Unknown),
        };
        Ok(Self::Query(query))
    }
}

impl<'a> SetWatches<'a> {
    fn decode(body: &mut Reader<'a>) -> Result<Self, Malformed> {
        Ok(Self {
            relative_zxid: Zxid::from(u64::try_from(body.i64()?).unwrap_or(0)),
            data: Paths::decode(body)?,
            exist: Paths::decode(body)?,
            child: Paths::decode(body)?,
        })
    }
}
