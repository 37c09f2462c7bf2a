//! The HTTP ports.

use super::properties::Properties;
use super::setting::Setting;
use super::{ConfigError, Endpoint};
use crate::backends;

const PROMETHEUS_PROVIDER: &str =
    "org.apache.zookeeper.metrics.prometheus.PrometheusMetricsProvider";

pub(super) fn read_admin(properties: &mut Properties) -> Result<Option<Endpoint>, ConfigError> {
    if !properties.get_or("admin.enableServer", true, Setting::boolean)? {
        return Ok(None);
    }
    Ok(Some(Endpoint {
        host: properties.get_or("admin.serverAddress", Endpoint::ANY_HOST.into(), Setting::host)?,
        port: properties.get_or("admin.serverPort", 8080, |setting| {
            // The system then picks one, which is how people keep clear of 8080.
            if setting.value == "0" { Ok(0) } else { setting.port() }
        })?,
    }))
}

/// A path with no final slash, so the root is empty.
pub(super) fn read_command_url(properties: &mut Properties) -> Result<String, ConfigError> {
    properties.get_or("admin.commandURL", "/commands".into(), |setting| {
        let path = setting.value.trim_end_matches('/');
        let plain = |c: char| c.is_ascii_alphanumeric() || "/-._~".contains(c);
        match setting.value.starts_with('/') && path.chars().all(plain) {
            true => Ok(path.to_owned()),
            false => Err(setting.expected("a path such as /commands")),
        }
    })
}

pub(super) fn read_metrics(properties: &mut Properties) -> Result<Option<Endpoint>, ConfigError> {
    let provider = properties.take("metricsProvider.className");
    let default_port = provider.filter(|class| class.value == PROMETHEUS_PROVIDER).map(|_| 7000);
    let host = properties.get("metricsProvider.httpHost", Setting::host)?;
    let port = properties.get("metricsProvider.httpPort", Setting::port)?.or(default_port);
    if port.is_some() && !backends::PROMETHEUS {
        return Err(properties.error(
            "metricsProvider asks for metrics, which this build lacks; rebuild with `--features \
             prometheus`, or remove those keys",
        ));
    }
    Ok(port.map(|port| Endpoint::new(host, port)).inspect(|endpoint| {
        properties.show("metricsProvider.httpHost", &endpoint.host);
        properties.show("metricsProvider.httpPort", endpoint.port);
    }))
}
