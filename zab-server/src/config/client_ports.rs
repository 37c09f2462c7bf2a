//! Where clients connect, and whether by TLS.

use std::fmt;

use super::properties::Properties;
use super::setting::Setting;
use super::{ConfigError, Endpoint, Ensemble, endpoint, tls};
use crate::tls::TlsSettings;

/// The ports for clients. There is at least one.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct ClientPorts {
    /// `clientPort`.
    pub plain: Option<Endpoint>,
    /// `secureClientPort`.
    pub secure: Option<Endpoint>,
    /// `client.portUnification`: whether the plain port takes TLS too.
    pub is_unified: bool,
    /// Present if either port takes TLS.
    pub tls: Option<ClientTls>,
    /// `clientPortListenBacklog`.
    pub backlog: Option<i32>,
}

/// TLS for clients.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct ClientTls {
    /// The keys under `ssl.`.
    pub settings: TlsSettings,
    /// `client.certReload`.
    pub reloads: bool,
}

impl ClientPorts {
    pub(super) fn read(
        properties: &mut Properties,
        ensemble: &Ensemble,
    ) -> Result<Self, ConfigError> {
        let line = ensemble.servers.get(&ensemble.id);
        let mut read = |key, in_line| read_endpoint(properties, ensemble, key, in_line);
        let plain = read("clientPort", line.and_then(|line| line.client.clone()))?;
        let secure = read("secureClientPort", line.and_then(|line| line.secure_client.clone()))?;
        if plain.is_none() && secure.is_none() {
            return Err(properties.missing("clientPort", "2181"));
        }
        let is_unified = properties.get("client.portUnification", Setting::boolean)? == Some(true);
        let reloads = properties.get("client.certReload", Setting::boolean)?.unwrap_or(true);
        let tls = match is_unified || secure.is_some() {
            true => Some(ClientTls { settings: read_tls(properties)?, reloads }),
            false => None,
        };
        let backlog =
            properties.get("clientPortListenBacklog", |setting| match &*setting.value {
                "-1" | "0" => Ok(None),
                _ => setting.positive().map(|backlog| Some(backlog as i32)),
            })?;
        Ok(Self { plain, secure, is_unified, tls, backlog: backlog.flatten() })
    }
}

impl fmt::Display for ClientPorts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plain = self.plain.iter().map(Endpoint::to_string);
        let secure = self.secure.iter().map(|endpoint| format!("{endpoint} (TLS)"));
        f.write_str(&Vec::from_iter(plain.chain(secure)).join(" and "))
    }
}

/// A port can be given by its own keys, in this server's line, or both ways.
fn read_endpoint(
    properties: &mut Properties,
    ensemble: &Ensemble,
    key: &str,
    in_line: Option<Endpoint>,
) -> Result<Option<Endpoint>, ConfigError> {
    let disagrees = |setting: &Setting, endpoint: &Endpoint| {
        let id = ensemble.id;
        setting.error(format!("server.{id} puts clients on {endpoint}; make the two agree"))
    };
    let address_key = format!("{key}Address");
    // To ZooKeeper, 0 is no port.
    let port = properties.take(key).filter(|port| port.value != "0");
    let address = properties.take(&address_key);
    let mut endpoint = match (port, in_line) {
        (Some(port), Some(endpoint)) if port.port()? != endpoint.port => {
            return Err(disagrees(&port, &endpoint));
        }
        (_, Some(endpoint)) => endpoint,
        (Some(port), None) => Endpoint::new(None, port.port()?),
        (None, None) => {
            let lacks_port = |address: Setting| address.error(format!("{key} is not set"));
            return address.map(lacks_port).map_or(Ok(None), Err);
        }
    };
    if let Some(address) = address {
        let host = address.host()?;
        if endpoint::is_wildcard(&endpoint.host) {
            endpoint.host = host;
        } else if !endpoint::is_wildcard(&host) && host != endpoint.host {
            return Err(disagrees(&address, &endpoint));
        }
    }
    properties.show(&address_key, &endpoint.host);
    properties.show(key, endpoint.port);
    Ok(Some(endpoint))
}

fn read_tls(properties: &mut Properties) -> Result<TlsSettings, ConfigError> {
    let settings = tls::read(properties, "ssl.", false)?;
    properties.get("ssl.authProvider", |setting| setting.choice(&[("x509", ())]))?;
    properties.get("ssl.allowReverseDnsLookup", |setting| {
        match setting.boolean()? && settings.verifies_client_host {
            true => Err(setting.error(
                "looking up clients' names is not supported; put their addresses in their \
                 certificates, and remove the setting",
            )),
            false => Ok(()),
        }
    })?;
    Ok(settings)
}
