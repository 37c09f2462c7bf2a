//! Connections between nodes that share a process.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::io::DuplexStream;
use tokio::sync::mpsc;
use zab_core::{Connection, Lane, PeerAddress, ServerId, Transport};

/// How much a stream holds before its writer waits, like a socket's buffer.
const STREAM_BUFFER_BYTES: usize = 1 << 20;
/// How many connections may await `accept` before a dial waits.
const BACKLOG: usize = 128;

/// A network inside one process. Servers find each other by id, and addresses are ignored.
#[derive(Clone, Debug, Default)]
pub struct MemoryNetwork {
    listeners: Arc<Mutex<HashMap<ServerId, mpsc::Sender<Connection>>>>,
}

impl MemoryNetwork {
    /// A network that nobody has joined.
    pub fn new() -> Self {
        Self::default()
    }

    /// The transport of server `id`, which answers dials until it is dropped or `id` joins again.
    pub fn join(&self, id: ServerId) -> MemoryTransport {
        let (listener, incoming) = mpsc::channel(BACKLOG);
        self.listeners.lock().insert(id, listener);
        MemoryTransport { id, network: self.clone(), incoming: incoming.into() }
    }
}

/// One server's end of a [`MemoryNetwork`].
#[derive(Debug)]
pub struct MemoryTransport {
    id: ServerId,
    network: MemoryNetwork,
    incoming: tokio::sync::Mutex<mpsc::Receiver<Connection>>,
}

#[async_trait]
impl Transport for MemoryTransport {
    async fn dial(&self, to: ServerId, _: &PeerAddress, lane: Lane) -> io::Result<Connection> {
        let refused = io::ErrorKind::ConnectionRefused;
        let listener = self.network.listeners.lock().get(&to).cloned().ok_or(refused)?;
        let (near, far) = tokio::io::duplex(STREAM_BUFFER_BYTES);
        listener.send(connection(lane, self.id, far)).await.map_err(|_| refused)?;
        Ok(connection(lane, to, near))
    }

    async fn accept(&self) -> io::Result<Connection> {
        let accepted = self.incoming.lock().await.recv().await;
        accepted.ok_or_else(|| io::Error::other(format!("server {} joined again", self.id)))
    }
}

fn connection(lane: Lane, peer: ServerId, stream: DuplexStream) -> Connection {
    let remote = format!("memory:{peer}");
    Connection { lane, authenticated: Some(peer), remote, stream: Box::new(stream) }
}
