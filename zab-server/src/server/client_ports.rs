//! The ports for clients, with the keys that they use.

use std::io;
use std::sync::Arc;

use socket2::SockRef;
use tokio::net::TcpListener;

use super::ServerError;
use super::ports::listen;
use crate::clients::{Encryption, Port};
use crate::config::{ClientPorts, ClientTls, ConfigError};
use crate::tls::{self, Credentials};

/// Ports that stay open while nothing accepts from them.
pub(super) struct OpenPorts(Vec<(std::net::TcpListener, Option<Encryption>)>);

impl OpenPorts {
    pub async fn bind(config: &ClientPorts) -> Result<Self, ServerError> {
        let required = config.tls.as_ref().map(load_keys).transpose()?;
        let optional = required.clone().filter(|_| config.is_unified);
        let optional = optional.map(|required| Encryption { is_optional: true, ..required });
        let mut ports = Vec::new();
        for (setting, at, encryption) in [
            ("clientPort", &config.plain, optional),
            ("secureClientPort", &config.secure, required),
        ] {
            let Some(at) = at else { continue };
            let listener = listen(setting, at).await?;
            if let Some(backlog) = config.backlog {
                SockRef::from(&listener).listen(backlog).map_err(ServerError::ClientPort)?;
            }
            ports.push((listener.into_std().map_err(ServerError::ClientPort)?, encryption));
        }
        Ok(Self(ports))
    }

    /// Handles to accept from.
    pub fn lend(&self) -> io::Result<Vec<Port>> {
        let ports = self.0.iter().map(|(listener, encryption)| {
            let listener = TcpListener::from_std(listener.try_clone()?)?;
            Ok(Port { listener, encryption: encryption.clone() })
        });
        ports.collect()
    }
}

fn load_keys(tls: &ClientTls) -> Result<Encryption, ConfigError> {
    let settings = tls.settings.clone();
    let files = if tls.reloads { settings.files() } else { Vec::new() };
    let config = tls::watch_files(files, move || {
        Credentials::load(&settings).map(|credentials| Arc::new(credentials.server_config()))
    })?;
    let verifies_client_host = tls.settings.verifies_client_host;
    Ok(Encryption { config, is_optional: false, verifies_client_host })
}
