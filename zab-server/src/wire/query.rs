//! Requests that the local tree answers.

use zab_core::Zxid;

use super::{Malformed, Paths, Reader, multi_entry, opcode};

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
    /// How many descendants it has.
    GetAllChildrenNumber { path: &'a [u8] },
    /// The paths of the session's ephemeral nodes that start with some text.
    GetEphemerals { prefix: &'a [u8] },
    /// Several reads of one state.
    MultiRead(MultiRead<'a>),
    /// Makes later reads see every write that was committed before.
    Sync { path: &'a [u8] },
    /// Restores the watches of an earlier connection.
    SetWatches(SetWatches<'a>),
    /// Sets a watch that outlasts its events.
    AddWatch { path: &'a [u8], kind: WatchKind },
    /// Fails unless the connection has a watch of that kind, or of any if none is named.
    CheckWatches { path: &'a [u8], kind: Option<WatchKind> },
    /// The same, and removes them.
    RemoveWatches { path: &'a [u8], kind: Option<WatchKind> },
    /// The connection's identities.
    WhoAmI,
    /// Keeps the session alive.
    Ping,
}

/// Which events a watch reports, and for how long.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum WatchKind {
    /// Once: the node is created, set or deleted.
    Data,
    /// Once: it gains or loses a child, or is deleted.
    Children,
    /// All of those, every time.
    Persistent,
    /// Every time that the node or a descendant is created, set or deleted.
    Recursive,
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
    /// Persistent watches.
    pub persistent: Paths<'a>,
    /// Recursive watches.
    pub recursive: Paths<'a>,
}

/// The reads of a multiRead, known to be well-formed.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct MultiRead<'a>(Reader<'a>);

/// One of them, with its path. It cannot set a watch.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Read<'a> {
    /// A node's data and stat.
    Data(&'a [u8]),
    /// Its children's names.
    Children(&'a [u8]),
}

impl<'a> Query<'a> {
    /// `None` if the opcode is not a query's.
    #[inline]
    pub(super) fn decode(opcode: i32, body: &mut Reader<'a>) -> Result<Option<Self>, Malformed> {
        use opcode::*;
        Ok(Some(match opcode {
            EXISTS => Self::Exists { path: body.path()?, watch: body.bool()? },
            GET_DATA => Self::GetData { path: body.path()?, watch: body.bool()? },
            GET_CHILDREN | GET_CHILDREN2 => Self::GetChildren {
                path: body.path()?,
                watch: body.bool()?,
                with_stat: opcode == GET_CHILDREN2,
            },
            GET_ACL => Self::GetAcl { path: body.path()? },
            GET_ALL_CHILDREN_NUMBER => Self::GetAllChildrenNumber { path: body.path()? },
            GET_EPHEMERALS => Self::GetEphemerals { prefix: body.buffer()? },
            MULTI_READ => Self::MultiRead(MultiRead::decode(body)?),
            SYNC => Self::Sync { path: body.buffer()? },
            SET_WATCHES | SET_WATCHES2 => Self::SetWatches(SetWatches::decode(opcode, body)?),
            ADD_WATCH => Self::AddWatch { path: body.path()?, kind: WatchKind::added(body)? },
            CHECK_WATCHES => {
                Self::CheckWatches { path: body.path()?, kind: WatchKind::sought(body)? }
            }
            REMOVE_WATCHES => {
                Self::RemoveWatches { path: body.path()?, kind: WatchKind::sought(body)? }
            }
            WHO_AM_I => Self::WhoAmI,
            PING => Self::Ping,
            _ => return Ok(None),
        }))
    }
}

impl WatchKind {
    /// Every kind.
    pub const ALL: [Self; 4] = [Self::Data, Self::Children, Self::Persistent, Self::Recursive];

    fn added(body: &mut Reader<'_>) -> Result<Self, Malformed> {
        match body.i32()? {
            0 => Ok(Self::Persistent),
            1 => Ok(Self::Recursive),
            _ => Err(Malformed),
        }
    }

    fn sought(body: &mut Reader<'_>) -> Result<Option<Self>, Malformed> {
        match body.i32()? {
            1 => Ok(Some(Self::Children)),
            2 => Ok(Some(Self::Data)),
            3 => Ok(None),
            4 => Ok(Some(Self::Persistent)),
            5 => Ok(Some(Self::Recursive)),
            _ => Err(Malformed),
        }
    }
}

impl<'a> SetWatches<'a> {
    fn decode(opcode: i32, body: &mut Reader<'a>) -> Result<Self, Malformed> {
        let lasting = |body: &mut Reader<'a>| match opcode {
            opcode::SET_WATCHES2 => Paths::decode(body),
            _ => Ok(Paths::default()),
        };
        Ok(Self {
            relative_zxid: Zxid::from(u64::try_from(body.i64()?).unwrap_or(0)),
            data: Paths::decode(body)?,
            exist: Paths::decode(body)?,
            child: Paths::decode(body)?,
            persistent: lasting(body)?,
            recursive: lasting(body)?,
        })
    }
}

impl<'a> MultiRead<'a> {
    /// The reads, in order.
    pub fn reads(self) -> impl Iterator<Item = Read<'a>> {
        self.0.elements(|entries| Self::next_entry(entries)?.ok_or(Malformed))
    }

    fn decode(body: &mut Reader<'a>) -> Result<Self, Malformed> {
        let multi = Self(*body);
        while Self::next_entry(body)?.is_some() {}
        Ok(multi)
    }

    fn next_entry(entries: &mut Reader<'a>) -> Result<Option<Read<'a>>, Malformed> {
        let Some(opcode) = multi_entry(entries)? else { return Ok(None) };
        let (path, _watch) = (entries.path()?, entries.bool()?);
        match opcode {
            opcode::GET_DATA => Ok(Some(Read::Data(path))),
            opcode::GET_CHILDREN => Ok(Some(Read::Children(path))),
            _ => Err(Malformed),
        }
    }
}
