//! An in-process transport that tests can watch and disturb.

use std::io;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::io::{DuplexStream, copy, duplex, split};
use tokio::sync::watch;
use zab_core::{ByteStream, Connection, Lane, PeerAddress, ServerId, Transport};
use zab_net::MemoryTransport;

/// What a test holds of one server's transport.
#[derive(Default)]
pub struct Tap {
    /// Whom the server has dialled, and at which host.
    pub dials: Mutex<Vec<(ServerId, String)>>,
    /// While this is set, the server hears nothing from its leader. Clearing it resets the link.
    pub is_deaf: watch::Sender<bool>,
}

pub struct TappedTransport(pub MemoryTransport, pub Arc<Tap>);

#[async_trait]
impl Transport for TappedTransport {
    async fn dial(&self, to: ServerId, at: &PeerAddress, lane: Lane) -> io::Result<Connection> {
        let Self(transport, tap) = self;
        tap.dials.lock().push((to, at.host.clone()));
        let mut connection = transport.dial(to, at, lane).await?;
        if lane == Lane::Main {
            let (ours, relayed) = duplex(1 << 20);
            let leader = std::mem::replace(&mut connection.stream, Box::new(ours));
            tokio::spawn(relay(relayed, leader, tap.is_deaf.subscribe()));
        }
        Ok(connection)
    }

    async fn accept(&self) -> io::Result<Connection> {
        self.0.accept().await
    }
}

async fn relay(
    learner: DuplexStream,
    leader: Box<dyn ByteStream>,
    mut is_deaf: watch::Receiver<bool>,
) {
    let ((mut from_learner, mut to_learner), (mut from_leader, mut to_leader)) =
        (split(learner), split(leader));
    let inbound = async {
        tokio::select! {
            biased;
            _ = is_deaf.wait_for(|is_deaf| *is_deaf) => {}
            _ = copy(&mut from_leader, &mut to_learner) => return,
        }
        is_deaf.wait_for(|is_deaf| !is_deaf).await.ok();
    };
    tokio::select! {
        () = inbound => {}
        _ = copy(&mut from_learner, &mut to_leader) => {}
    }
}
