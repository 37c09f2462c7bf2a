//! Peer ports for a server whose file asks for none, because it is alone in the list or not in it.
//!
//! Until such an edit commits, the stored members still need each other. Only the node knows them,
//! and it dials all that it knows, so its first dial opens the ports. A server that has been left
//! alone never opens them again, wherever it has moved since.

use std::io;
use std::sync::Arc;

use async_trait::async_trait;
use tokio::runtime::Handle;
use tokio::sync::{Notify, SetOnce};
use tokio::task::JoinSet;
use zab_core::{Connection, Lane, LogStore, PeerAddress, ServerId, Transport};
use zab_net::MemoryNetwork;

use super::ServerError;
use super::ports::listen_for_peers;
use crate::config::{Config, ConfigError};

#[derive(Default)]
struct OnDemand {
    wanted: Notify,
    opened: SetOnce<Arc<dyn Transport>>,
}

/// The task that opens the ports, and fails if it cannot, goes into `tasks`.
pub(super) async fn on_demand(
    config: &Config,
    log: &dyn LogStore,
    node_thread: &Handle,
    tasks: &mut JoinSet<Result<(), ServerError>>,
) -> Result<Arc<dyn Transport>, ServerError> {
    let Some(address) = own_address(config, log).await? else {
        return Ok(Arc::new(MemoryNetwork::new().join(config.ensemble.id)));
    };
    let (transport, config) = (Arc::<OnDemand>::default(), config.clone());
    tasks.spawn_on(transport.clone().open_when_wanted(config, address), node_thread);
    Ok(transport)
}

/// `None` for a standalone server that never had peers.
async fn own_address(
    config: &Config,
    log: &dyn LogStore,
) -> Result<Option<PeerAddress>, ServerError> {
    let (ensemble, id) = (&config.ensemble, config.ensemble.id);
    if let Some(line) = ensemble.servers.get(&id) {
        return Ok(Some(line.address.clone()));
    }
    // Damage is for the node to report.
    let record = log.record().await.ok().flatten();
    let remembered =
        record.filter(|it| it.founding.is_some()).and_then(|mut it| it.addresses.remove(&id));
    if remembered.is_none() && ensemble.omits_this_server() {
        let problem = format!(
            "says {id}, but there is no server.{id} line, and no intact data of a member that is \
             being removed; add the line, or correct the id"
        );
        let subject = config.data_dir.join("myid").display().to_string();
        return Err(ConfigError { subject, problem }.into());
    }
    Ok(remembered)
}

impl OnDemand {
    async fn open_when_wanted(
        self: Arc<Self>,
        config: Config,
        address: PeerAddress,
    ) -> Result<(), ServerError> {
        self.wanted.notified().await;
        let source =
            format!("the last server.{} line, kept for the other members", config.ensemble.id);
        let ports = config.ensemble.peer_policy.ports_for(&address, source)?;
        let transport = listen_for_peers(&config, &ports, &Handle::current()).await?;
        let _set_only_here = self.opened.set(transport);
        let PeerAddress { host, main_port, side_port } = ports;
        tracing::info!("the members still need peer ports {main_port} and {side_port} on {host}");
        Ok(())
    }
}

#[async_trait]
impl Transport for OnDemand {
    async fn dial(&self, to: ServerId, at: &PeerAddress, lane: Lane) -> io::Result<Connection> {
        self.wanted.notify_one();
        self.opened.wait().await.dial(to, at, lane).await
    }

    async fn accept(&self) -> io::Result<Connection> {
        self.opened.wait().await.accept().await
    }
}
