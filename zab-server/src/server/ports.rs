//! The ports that the file asks for.

use std::sync::Arc;

use tokio::net::TcpListener;
use tokio::runtime::Handle;
use zab_core::{PeerAddress, Transport};

use super::client_ports::OpenPorts;
use super::{ServerError, peer_credentials};
use crate::config::{Config, Endpoint};

pub(super) struct Ports {
    pub clients: OpenPorts,
    pub admin: Option<TcpListener>,
    pub metrics: Option<TcpListener>,
    /// `None` if the file asks for no peer ports.
    pub peers: Option<Arc<dyn Transport>>,
}

impl Ports {
    pub async fn bind(config: &Config, node_thread: &Handle) -> Result<Self, ServerError> {
        // First, since it may wait for a name, and a client should be refused meanwhile.
        let peers = match &config.ensemble.peer_ports {
            Some(address) => Some(listen_for_peers(config, address, node_thread).await?),
            None => None,
        };
        let clients = OpenPorts::bind(&config.clients.ports).await?;
        let admin = match &config.admin {
            Some(at) => Some(listen("admin.serverPort", at).await?),
            None => None,
        };
        let metrics = match config.metrics.as_ref().filter(|_| config.metrics != config.admin) {
            Some(at) => Some(listen("metricsProvider.httpPort", at).await?),
            None => None,
        };
        Ok(Self { clients, admin, metrics, peers })
    }
}

pub(super) async fn listen_for_peers(
    config: &Config,
    at: &PeerAddress,
    node_thread: &Handle,
) -> Result<Arc<dyn Transport>, ServerError> {
    let setting = format!("server.{}", config.ensemble.id);
    let (policy, at) = (&config.ensemble.peer_policy, at.clone());
    let load = |keys| peer_credentials::load(&config.ensemble, keys, node_thread);
    let credentials = policy.keys.as_ref().map(load).transpose()?.map(|it| (it, policy.plain_text));
    let transport = policy.transport;
    let bound = node_thread.spawn(async move { transport.bind(&at, credentials).await }).await?;
    bound.map_err(|cause| ServerError::Listen { setting, cause })
}

pub(super) async fn listen(setting: &str, at: &Endpoint) -> Result<TcpListener, ServerError> {
    let bound = zab_net::listen(&at.host, at.port).await;
    bound.map_err(|cause| ServerError::Listen { setting: setting.into(), cause })
}
