//! What a client sends after the handshake.

use super::{ErrorCode, Malformed, Query, Reader, Write, opcode};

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
    /// One step of a SASL exchange.
    Sasl {
        /// What the client's mechanism produced, with null read as empty.
        token: &'a [u8],
    },
    /// Changes the ensemble's members.
    Reconfig(Reconfig<'a>),
    /// No release of ZooKeeper accepts this opcode from a client.
    Unknown,
}

/// A change of membership. Each list is comma-separated, and may be null.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Reconfig<'a> {
    /// The server lines to add.
    pub joining: Option<&'a [u8]>,
    /// The ids to remove.
    pub leaving: Option<&'a [u8]>,
    /// The server lines of the whole new ensemble, in place of the other two.
    pub new_members: Option<&'a [u8]>,
    /// The version that the membership must have, or -1 for any.
    pub from_version: i64,
}

impl<'a> Request<'a> {
    /// Decodes a body, ignoring surplus bytes as ZooKeeper does. An error is the reply to give.
    #[inline]
    pub fn decode(opcode: i32, body: &'a [u8]) -> Result<Self, ErrorCode> {
        use opcode::*;
        let body = &mut Reader::new(body);
        Ok(match opcode {
            CREATE | CREATE2 | CREATE_CONTAINER | CREATE_TTL | DELETE | SET_DATA | SET_ACL
            | MULTI | CLOSE_SESSION => Self::Write(Write::decode(opcode, body)?),
            AUTH => {
                let _kind = body.i32()?;
                Self::Auth { scheme: body.buffer()?, credential: body.buffer()? }
            }
            SASL => Self::Sasl { token: body.buffer()? },
            RECONFIG => Self::Reconfig(Reconfig {
                joining: body.nullable()?,
                leaving: body.nullable()?,
                new_members: body.nullable()?,
                from_version: body.i64()?,
            }),
            _ => Query::decode(opcode, body)?.map_or(Self::Unknown, Self::Query),
        })
    }
}
