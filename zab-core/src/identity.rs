//! Who a server is, and which cluster it belongs to.

use std::fmt;

use minicbor::{Decode, Encode};

/// A server's number within its ensemble: ZooKeeper's `myid`.
#[derive(Clone, Copy, Debug, Decode, Encode, Eq, Hash, Ord, PartialEq, PartialOrd)]
#[cbor(transparent)]
pub struct ServerId(pub u64);

impl fmt::Display for ServerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Names one life of a server's storage, and is drawn at random whenever that is empty.
///
/// A server that lost its disk has forgotten what it acknowledged and promised, so it must not
/// count as the voter that it was.
#[derive(Clone, Copy, Debug, Decode, Encode, Eq, Hash, Ord, PartialEq, PartialOrd)]
#[cbor(transparent)]
pub struct Incarnation(pub u64);

/// A server in one incarnation: what quorums are made of.
#[derive(Clone, Copy, Debug, Decode, Encode, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Peer {
    /// Which server.
    #[n(0)]
    pub id: ServerId,
    /// Which life of its storage.
    #[n(1)]
    pub incarnation: Incarnation,
}

/// Names one run of a server's process, and is drawn at random at each start.
#[derive(Clone, Copy, Debug, Decode, Encode, Eq, Hash, Ord, PartialEq, PartialOrd)]
#[cbor(transparent)]
pub struct Boot(pub u64);

/// Names one history, fixed at founding. Zxids of different clusters are never compared.
#[derive(Clone, Copy, Decode, Encode, Eq, Hash, Ord, PartialEq, PartialOrd)]
#[cbor(transparent)]
pub struct ClusterId(#[cbor(with = "minicbor::bytes")] pub [u8; 16]);

impl fmt::Display for ClusterId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", u128::from_be_bytes(self.0))
    }
}

impl fmt::Debug for ClusterId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
