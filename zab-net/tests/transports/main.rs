//! Holds every transport of this crate to the one contract.

mod contract;

use zab_core::{PeerAddress, ServerId, Transport};
use zab_net::MemoryNetwork;

fn any_port_on(host: &str) -> PeerAddress {
    PeerAddress { host: host.into(), main_port: 0, side_port: 0 }
}

impl contract::Network for MemoryNetwork {
    async fn join(&self, id: ServerId) -> (impl Transport, PeerAddress) {
        (MemoryNetwork::join(self, id), any_port_on("unused"))
    }
}

#[tokio::test]
async fn memory_keeps_the_contract() {
    contract::check(&MemoryNetwork::new()).await;
}

#[cfg(feature = "tcp")]
#[tokio::test]
async fn tcp_keeps_the_contract() {
    /// Dials by name, so that resolving is covered too.
    struct Localhost;

    impl contract::Network for Localhost {
        async fn join(&self, _: ServerId) -> (impl Transport, PeerAddress) {
            let transport = zab_net::TcpTransport::bind(&any_port_on("localhost")).await.unwrap();
            let bound = transport.local_address().unwrap();
            (transport, PeerAddress { host: "localhost".into(), ..bound })
        }
    }

    contract::check(&Localhost).await;
}
