//! Every transport keeps the one contract, and the suite catches one that does not.

use std::io;

use async_trait::async_trait;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use zab_core::{Connection, Lane, PeerAddress, ServerId, Transport};
use zab_net::conformance::check_transport;
use zab_net::{ClusterSecret, MemoryNetwork, MemoryTransport, TcpTransport};

use crate::support::{any_ports, by_name, holder, quic, tls};

#[tokio::test]
async fn memory_conforms() {
    let network = MemoryNetwork::new();
    check_transport(async |id| (network.join(id), any_ports())).await;
}

#[tokio::test]
async fn tcp_conforms() {
    check_transport(async |_| {
        let transport = TcpTransport::bind(&any_ports()).await.unwrap();
        let address = by_name(transport.local_address());
        (transport, address)
    })
    .await;
}

#[tokio::test]
async fn tls_conforms() {
    let secret = ClusterSecret::generate();
    check_transport(async |id| tls(holder(id.0, &secret)).await).await;
}

#[tokio::test]
async fn quic_conforms() {
    let secret = ClusterSecret::generate();
    check_transport(async |id| quic(holder(id.0, &secret)).await).await;
}

/// Spoils each connection that it dials.
struct Faulty(MemoryTransport, fn(Connection) -> Connection);

#[async_trait]
impl Transport for Faulty {
    async fn dial(&self, to: ServerId, at: &PeerAddress, lane: Lane) -> io::Result<Connection> {
        self.0.dial(to, at, lane).await.map(self.1)
    }

    async fn accept(&self) -> io::Result<Connection> {
        self.0.accept().await
    }
}

async fn check_with(fault: fn(Connection) -> Connection) {
    let network = MemoryNetwork::new();
    check_transport(async |id| (Faulty(network.join(id), fault), any_ports())).await;
}

#[tokio::test]
#[should_panic(expected = "must know who the other is")]
async fn a_wrong_identity_is_caught() {
    check_with(|connection| Connection { authenticated: Some(ServerId(9)), ..connection }).await;
}

#[tokio::test]
#[should_panic(expected = "must know who the other is")]
async fn an_identity_that_only_one_end_learns_is_caught() {
    check_with(|connection| Connection { authenticated: None, ..connection }).await;
}

#[tokio::test]
#[should_panic(expected = "the bytes changed")]
async fn a_stray_byte_is_caught() {
    check_with(|Connection { lane, authenticated, remote, mut stream }| {
        let (near, mut far) = tokio::io::duplex(1 << 16);
        tokio::spawn(async move {
            far.write_u8(1).await?;
            tokio::io::copy_bidirectional(&mut far, &mut stream).await
        });
        Connection { lane, authenticated, remote, stream: Box::new(near) }
    })
    .await;
}

/// Completes each handshake inside `accept`, one after the other.
struct Serial(MemoryTransport, tokio::sync::Mutex<Option<Connection>>);

#[async_trait]
impl Transport for Serial {
    async fn dial(&self, to: ServerId, at: &PeerAddress, lane: Lane) -> io::Result<Connection> {
        let mut connection = self.0.dial(to, at, lane).await?;
        tokio::task::yield_now().await;
        connection.stream.write_u8(1).await.map(|()| connection)
    }

    async fn accept(&self) -> io::Result<Connection> {
        let mut opening = self.1.lock().await;
        if opening.is_none() {
            *opening = Some(self.0.accept().await?);
        }
        opening.as_mut().unwrap().stream.read_u8().await?;
        Ok(opening.take().unwrap())
    }
}

#[tokio::test(start_paused = true)]
#[should_panic(expected = "does_not_hold_up_the_next hung")]
async fn a_listener_that_waits_for_one_handshake_is_caught() {
    let network = MemoryNetwork::new();
    check_transport(async |id| (Serial(network.join(id), None.into()), any_ports())).await;
}
