//! Requests that change the tree.

use super::{AclList, Malformed, Reader, multi_entry, opcode};

/// A request that becomes one entry of the log.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Write<'a> {
    /// One operation.
    Single(Operation<'a>),
    /// Several, of which all take effect or none.
    Multi(Multi<'a>),
    /// Ends the session and deletes its ephemeral nodes.
    CloseSession,
}

/// One step of a write. A version of -1 matches any.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[allow(missing_docs, reason = "the fields are those of ZooKeeper's records")]
pub enum Operation<'a> {
    /// Creates a node.
    Create(Create<'a>),
    /// Deletes a node.
    Delete { path: &'a [u8], version: i32 },
    /// Replaces its data.
    SetData { path: &'a [u8], data: Option<&'a [u8]>, version: i32 },
    /// Replaces its ACL. The version is the ACL's.
    SetAcl { path: &'a [u8], acl: AclList<'a>, version: i32 },
    /// Within a multi, requires a version.
    Check { path: &'a [u8], version: i32 },
}

/// Any request of the create family.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Create<'a> {
    /// The path, before any sequence number.
    pub path: &'a [u8],
    /// Null and empty data differ.
    pub data: Option<&'a [u8]>,
    /// The ACL, not yet validated.
    pub acl: AclList<'a>,
    /// `None` if the flags name no mode, or one that the opcode contradicts.
    pub mode: Option<CreateMode>,
    /// Whether the reply includes the new node's stat.
    pub with_stat: bool,
}

/// What kind of node to create.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct CreateMode {
    /// How long it lives.
    pub lifetime: Lifetime,
    /// Whether its name gets a sequence number.
    pub sequential: bool,
}

/// How long a node lives, unless it is deleted.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Lifetime {
    /// For ever.
    Persistent,
    /// As long as its session.
    Ephemeral,
    /// Until its last child goes.
    Container,
    /// Until it has been left alone for these milliseconds, which are not yet validated.
    Ttl(i64),
}

/// The operations of a multi, known to be well-formed.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Multi<'a> {
    entries: Reader<'a>,
    count: u32,
}

impl<'a> Write<'a> {
    #[inline]
    pub(super) fn decode(opcode: i32, body: &mut Reader<'a>) -> Result<Self, Malformed> {
        match opcode {
            opcode::CLOSE_SESSION => Ok(Self::CloseSession),
            opcode::MULTI => Multi::decode(body).map(Self::Multi),
            _ => Operation::decode(opcode, false, body).map(Self::Single),
        }
    }
}

impl<'a> Operation<'a> {
    #[inline]
    fn decode(opcode: i32, in_multi: bool, body: &mut Reader<'a>) -> Result<Self, Malformed> {
        use opcode::*;
        // To ZooKeeper, a null path here is just an invalid one.
        let may_be_null = matches!(opcode, SET_DATA | SET_ACL) && !in_multi;
        let path = if may_be_null { body.buffer()? } else { body.path()? };
        Ok(match opcode {
            CREATE | CREATE2 | CREATE_CONTAINER | CREATE_TTL => {
                let (data, acl, flags) = (body.nullable()?, AclList::decode(body)?, body.i32()?);
                let ttl_ms = if opcode == CREATE_TTL { body.i64()? } else { -1 };
                // Within a multi, ZooKeeper lets the flags overrule the opcode. It checks them as it
                // reads the request, except those of a createTTL.
                let opcode = match (opcode, flags) {
                    (CREATE | CREATE2 | CREATE_CONTAINER, ..0 | 5..) if in_multi => {
                        return Err(Malformed);
                    }
                    (_, 4) if in_multi => CREATE_CONTAINER,
                    (CREATE_TTL, 0..4) if in_multi => CREATE,
                    _ => opcode,
                };
                let mode = CreateMode::new(opcode, flags, ttl_ms);
                Self::Create(Create { path, data, acl, mode, with_stat: opcode != CREATE })
            }
            DELETE => Self::Delete { path, version: body.i32()? },
            SET_DATA => Self::SetData { path, data: body.nullable()?, version: body.i32()? },
            SET_ACL => Self::SetAcl { path, acl: AclList::decode(body)?, version: body.i32()? },
            CHECK => Self::Check { path, version: body.i32()? },
            _ => return Err(Malformed),
        })
    }
}

impl CreateMode {
    /// The flags are an enumeration, although the first four look like two bits.
    fn new(opcode: i32, flags: i32, ttl_ms: i64) -> Option<Self> {
        let lifetime = match (opcode, flags) {
            (_, 5 | 6) => Lifetime::Ttl(ttl_ms),
            (opcode::CREATE_TTL, _) => return None,
            (opcode::CREATE_CONTAINER, 0..=4) => Lifetime::Container,
            (_, 0 | 2 | 4) => Lifetime::Persistent,
            (_, 1 | 3) => Lifetime::Ephemeral,
            _ => return None,
        };
        Some(Self { lifetime, sequential: matches!(flags, 2 | 3 | 6) })
    }
}

impl<'a> Multi<'a> {
    /// How many operations there are.
    pub fn count(&self) -> u32 {
        self.count
    }

    /// The operations, in order.
    pub fn operations(&self) -> impl Iterator<Item = Operation<'a>> {
        self.entries.elements(|entries| Self::next_entry(entries)?.ok_or(Malformed))
    }

    fn decode(body: &mut Reader<'a>) -> Result<Self, Malformed> {
        let mut multi = Self { entries: *body, count: 0 };
        while Self::next_entry(body)?.is_some() {
            multi.count += 1;
        }
        Ok(multi)
    }

    fn next_entry(entries: &mut Reader<'a>) -> Result<Option<Operation<'a>>, Malformed> {
        let Some(opcode) = multi_entry(entries)? else { return Ok(None) };
        match Operation::decode(opcode, true, entries)? {
            Operation::SetAcl { .. } => Err(Malformed),
            operation => Ok(Some(operation)),
        }
    }
}
