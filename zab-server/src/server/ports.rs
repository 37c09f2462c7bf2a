//! Every port that a server listens on.

use std::sync::Arc;

use tokio::net::TcpListener;
use zab_core::Transport;
use zab_net::MemoryNetwork;

use super::ServerError;
use crate::config::{Config, Endpoint};

pub(super) struct Ports {
    pub clients: TcpListener,
    pub http: Vec<TcpListener>,
    pub peers: Arc<dyn Transport>,
}

impl Ports {
    pub async fn bind(config: &Config) -> Result<Self, ServerError> {
        let id = config.ensemble.id;
        // First, since it may wait for a name, and a client should be refused meanwhile.
        let peers = match &config.ensemble.peer_ports {
            Some(address) => {
                let bound = config.transport.bind(address).await;
                let setting = format!("server.{id}");
                bound.map_err(|cause| ServerError::Listen { setting, cause })?
            }
            None => Arc::new(MemoryNetwork::new().join(id)),
        };
        let clients = listen("clientPort", &config.clients.endpoint).await?;

        let mut http = Vec::new();
        if let Some(admin) = &config.admin {
            http.push(listen("admin.serverPort", admin).await?);
        }
        if let Some(metrics) = &config.metrics
            && config.metrics != config.admin
        {
            http.push(listen("metricsProvider.httpPort", metrics).await?);
        }
        Ok(Self { clients, http, peers })
    }
}

async fn listen(setting: &str, at: &Endpoint) -> Result<TcpListener, ServerError> {
    let bound = zab_net::listen(&at.host, at.port).await;
    bound.map_err(|cause| ServerError::Listen { setting: setting.into(), cause })
}
