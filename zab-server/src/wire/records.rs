//! Records that several requests and replies share.

use std::fmt;

use bytes::BufMut;
use zab_core::Zxid;

use super::{Malformed, Reader, put_buffer};

/// Names a session. No session is 0.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct SessionId(pub i64);

/// In hexadecimal, as ZooKeeper's tools show it.
impl fmt::Display for SessionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

/// A node's metadata, as clients see it.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct Stat {
    /// The change that created the node.
    pub czxid: Zxid,
    /// The change that last set its data.
    pub mzxid: Zxid,
    /// When it was created, in Unix milliseconds.
    pub ctime: i64,
    /// When its data was last set.
    pub mtime: i64,
    /// How often its data was set.
    pub version: i32,
    /// How often it gained or lost a child.
    pub cversion: i32,
    /// How often its ACL was set.
    pub aversion: i32,
    /// The session that owns it, or 0.
    pub ephemeral_owner: i64,
    /// The size of its data.
    pub data_length: i32,
    /// How many children it has.
    pub num_children: i32,
    /// The change by which it last gained or lost a child.
    pub pzxid: Zxid,
}

impl Stat {
    /// The encoded size.
    pub const BYTES: usize = 68;

    /// Appends the record.
    #[inline]
    pub fn encode(&self, out: &mut Vec<u8>) {
        // Staged on the stack, so that the vector's capacity is checked once.
        let mut bytes = [0; Self::BYTES];
        let mut fields = &mut bytes[..];
        fields.put_u64(self.czxid.into());
        fields.put_u64(self.mzxid.into());
        fields.put_i64(self.ctime);
        fields.put_i64(self.mtime);
        fields.put_i32(self.version);
        fields.put_i32(self.cversion);
        fields.put_i32(self.aversion);
        fields.put_i64(self.ephemeral_owner);
        fields.put_i32(self.data_length);
        fields.put_i32(self.num_children);
        fields.put_u64(self.pzxid.into());
        out.extend_from_slice(&bytes);
    }

    /// Reads the record.
    pub fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ok(Self {
            czxid: reader.u64()?.into(),
            mzxid: reader.u64()?.into(),
            ctime: reader.i64()?,
            mtime: reader.i64()?,
            version: reader.i32()?,
            cversion: reader.i32()?,
            aversion: reader.i32()?,
            ephemeral_owner: reader.i64()?,
            data_length: reader.i32()?,
            num_children: reader.i32()?,
            pzxid: reader.u64()?.into(),
        })
    }
}

/// A set of rights.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub struct Permissions(pub i32);

impl Permissions {
    /// To read a node's data and list its children.
    pub const READ: Self = Self(1);
    /// To set its data.
    pub const WRITE: Self = Self(2);
    /// To create its children.
    pub const CREATE: Self = Self(4);
    /// To delete its children.
    pub const DELETE: Self = Self(8);
    /// To set its ACL.
    pub const ADMIN: Self = Self(16);
    /// All five.
    pub const ALL: Self = Self(31);

    /// Whether the two sets share a right.
    pub fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

/// Grants rights to whoever matches an id.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub struct AclEntry<'a> {
    /// The rights.
    pub permissions: Permissions,
    /// How to read the id.
    pub scheme: &'a [u8],
    /// Who has them.
    pub id: &'a [u8],
}

impl<'a> AclEntry<'a> {
    /// Appends the record.
    pub fn encode(&self, out: &mut Vec<u8>) {
        out.put_i32(self.permissions.0);
        put_buffer(out, self.scheme);
        put_buffer(out, self.id);
    }

    fn decode(reader: &mut Reader<'a>) -> Result<Self, Malformed> {
        let permissions = Permissions(reader.i32()?);
        Ok(Self { permissions, scheme: reader.buffer()?, id: reader.buffer()? })
    }
}

/// Encoded ACL entries, back to back and without their count.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct AclList<'a>(pub &'a [u8]);

impl<'a> AclList<'a> {
    /// Every right for `world:anyone`.
    pub const OPEN: Self = Self(b"\0\0\0\x1f\0\0\0\x05world\0\0\0\x06anyone");

    /// Reads a vector of entries.
    pub fn decode(reader: &mut Reader<'a>) -> Result<Self, Malformed> {
        reader.vector(AclEntry::decode).map(Self)
    }

    /// The entries, in order.
    pub fn entries(self) -> impl Iterator<Item = AclEntry<'a>> {
        Reader::new(self.0).elements(AclEntry::decode)
    }
}

/// An encoded vector of paths.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct Paths<'a>(&'a [u8]);

impl<'a> Paths<'a> {
    /// Reads the vector.
    pub fn decode(reader: &mut Reader<'a>) -> Result<Self, Malformed> {
        reader.vector(Reader::path).map(Self)
    }

    /// The paths, in order.
    pub fn iter(self) -> impl Iterator<Item = &'a [u8]> {
        Reader::new(self.0).elements(Reader::path)
    }
}

/// Reads the header of an entry of a multi or multiRead. Returns its opcode, or `None` at the end.
pub(super) fn multi_entry(entries: &mut Reader<'_>) -> Result<Option<i32>, Malformed> {
    let (opcode, done, _error) = (entries.i32()?, entries.bool()?, entries.i32()?);
    Ok((!done).then_some(opcode))
}
