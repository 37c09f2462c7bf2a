use std::io;
use std::sync::Arc;

use zab_core::{Connection, Lane, PeerAddress, ServerId, Transport};
use zab_net::{ClusterSecret, Credentials, Keys, QuicTransport, TlsTransport};

/// By name, so that resolving is covered too.
pub fn any_ports() -> PeerAddress {
    PeerAddress { host: "localhost".into(), main_port: 0, side_port: 0 }
}

pub fn by_name(bound: io::Result<PeerAddress>) -> PeerAddress {
    PeerAddress { host: "localhost".into(), ..bound.unwrap() }
}

pub fn holder(id: u64, secret: &ClusterSecret) -> Credentials {
    Credentials::new(ServerId(id), Keys::Secret(secret.clone())).unwrap()
}

pub async fn tls(credentials: Credentials) -> (TlsTransport, PeerAddress) {
    let transport = TlsTransport::bind(&any_ports(), credentials).await.unwrap();
    let address = by_name(transport.local_address());
    (transport, address)
}

pub async fn quic(credentials: Credentials) -> (QuicTransport, PeerAddress) {
    let transport = QuicTransport::bind(&any_ports(), credentials).await.unwrap();
    let address = by_name(transport.local_address());
    (transport, address)
}

pub struct Server {
    pub id: ServerId,
    pub transport: Arc<dyn Transport>,
    pub address: PeerAddress,
}

impl Server {
    pub fn new(id: ServerId, (transport, address): (impl Transport, PeerAddress)) -> Self {
        Self { id, transport: Arc::new(transport), address }
    }

    /// The dialler's end and the listener's, or why the dial failed.
    pub async fn connect(&self, to: &Self) -> Result<(Connection, Connection), String> {
        let dial = self.transport.dial(to.id, &to.address, Lane::Main);
        tokio::try_join!(dial, to.transport.accept()).map_err(|error| error.to_string())
    }

    pub async fn assert_is_refused(&self, by: &Self, why: &str) {
        tokio::select! {
            dialled = self.transport.dial(by.id, &by.address, Lane::Main) => {
                let error = dialled.err().expect("the dial succeeded").to_string();
                assert!(error.contains(why), "{error}");
            }
            _ = by.transport.accept() => panic!("the listener accepted"),
        }
    }
}
