//! Puts one server together: ports, stores, the replicating node and the services on top.

mod error;
mod ports;
mod stores;

use std::sync::Arc;

pub use error::ServerError;
use ports::Ports;
use stores::Stores;
use tokio::sync::watch;
use tokio::task::JoinSet;
use zab_core::{Backends, Node, Status};
use zab_election::FastLeaderElection;

use crate::admin::{self, Words};
use crate::backends;
use crate::clients::{Service, Settings};
use crate::config::Config;

/// A running server.
pub struct Server {
    node: Node<()>,
    /// One for each port other than the peers'.
    listeners: JoinSet<()>,
}

impl Server {
    /// Opens the ports, then the data, and starts looking for a leader.
    ///
    /// A taken port or a locked directory fails it before any data has been touched.
    pub async fn start(config: &Config) -> Result<Self, ServerError> {
        let ports = Ports::bind(config).await?;
        let owned = config.clone();
        let Stores { log, snapshots } =
            tokio::task::spawn_blocking(move || Stores::open(&owned)).await??;

        let metrics = backends::record_metrics();
        zab_core::describe_metrics();
        let (service, machine) = Service::new(client_settings(config));
        let backends = Backends { transport: ports.peers, log, snapshots };
        let election = FastLeaderElection::default();
        let node = Node::start(config.node(), backends, election, machine).await?;

        let mut listeners = JoinSet::new();
        for listener in ports.http {
            listeners.spawn(admin::http::serve(listener, node.status(), metrics));
        }
        let words = Words::new(config, service.clone(), node.status());
        let answer = Arc::new(move |word| words.answer(word));
        listeners.spawn(service.serve(ports.clients, node.clone(), answer));
        Ok(Self { node, listeners })
    }

    /// The server's role, and whether it serves clients.
    pub fn status(&self) -> watch::Receiver<Status> {
        self.node.status()
    }

    /// Serves until `stop` resolves, or until the server fails.
    pub async fn run_until(mut self, stop: impl Future) -> Result<(), ServerError> {
        tokio::select! {
            stopped = self.node.stopped() => Ok(stopped?),
            Some(Err(panicked)) = self.listeners.join_next() => Err(panicked.into()),
            // Clients stay connected meanwhile, to get the replies that are still to come.
            _ = stop => Ok(self.node.shutdown().await?),
        }
    }
}

fn client_settings(config: &Config) -> Settings {
    let clients = &config.clients;
    Settings {
        server_id: config.ensemble.id,
        min_session_timeout: clients.min_session_timeout,
        max_session_timeout: clients.max_session_timeout,
        peer_timeout: config.timing.peer_timeout,
        max_frame_bytes: clients.max_frame_bytes,
        max_connections_per_address: clients.max_connections_per_address,
        skip_acl: clients.skip_acl,
        super_digest: clients.super_digest.clone(),
    }
}
