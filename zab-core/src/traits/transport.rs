use std::io;

use async_trait::async_trait;
use tokio::io::{AsyncRead, AsyncWrite};

use crate::{PeerAddress, ServerId};

/// Connects servers with reliable, ordered streams of bytes. The node does the framing.
#[async_trait]
pub trait Transport: Send + Sync + 'static {
    /// Makes one attempt to connect to a server, resolving its name afresh.
    ///
    /// The node retries, and gives up on an attempt by dropping it.
    async fn dial(&self, to: ServerId, at: &PeerAddress, lane: Lane) -> io::Result<Connection>;

    /// The next connection that a peer dialled, on either lane. Cancel-safe.
    ///
    /// A peer that stalls while it connects must not hold up the others. An error does not end
    /// listening: the node calls again a little later.
    async fn accept(&self) -> io::Result<Connection>;
}

/// What a connection is for. Data on one lane must never delay the other.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum Lane {
    /// The link between a leader and a follower.
    Main,
    /// Votes and liveness beats.
    Side,
}

/// An open connection to a peer, which may outlive its transport.
///
/// Shutting its stream down ends one direction, after all that was written. Dropping it closes it;
/// flushed bytes still arrive at a peer that keeps reading, unless input was left unread.
pub struct Connection {
    /// The lane that it was dialled on.
    pub lane: Lane,
    /// The server that the other end proved to be, if the transport authenticates. Both ends must
    /// then set it: the node refuses a peer that claims another id, and believes any claim without it.
    pub authenticated: Option<ServerId>,
    /// The other end's address, for logs.
    pub remote: String,
    /// Bytes arrive in order or not at all, and are sent without delay once flushed.
    pub stream: Box<dyn ByteStream>,
}

/// Any two-way stream. Polled reads are cancel-safe by construction.
pub trait ByteStream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> ByteStream for T {}
