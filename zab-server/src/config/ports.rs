//! No two of a server's ports may be the same one.

use super::endpoint::is_wildcard;
use super::{Config, Endpoint};

/// Says which two settings name one port, if any do.
pub(super) fn clash(config: &Config) -> Option<String> {
    let own_line = format!("server.{}", config.ensemble.id);
    let mut ports = Vec::from_iter(config.clients.ports.plain.clone().map(|at| ("clientPort", at)));
    ports.extend(config.clients.ports.secure.clone().map(|at| ("secureClientPort", at)));
    ports.extend(config.admin.clone().map(|at| ("admin.serverPort", at)));
    // One listener serves both, if they are just the same.
    let metrics = config.metrics.clone().filter(|_| config.metrics != config.admin);
    ports.extend(metrics.map(|at| ("metricsProvider.httpPort", at)));
    if let Some(peers) = &config.ensemble.peer_ports {
        let at = |port| (own_line.as_str(), Endpoint { host: peers.host.clone(), port });
        ports.extend([peers.main_port, peers.side_port].map(at));
    }
    ports.iter().enumerate().find_map(|(index, (second, at))| {
        let (first, _) = ports[..index].iter().find(|(_, other)| overlap(at, other))?;
        Some(format!("{first} and {second} both use port {}; change one", at.port))
    })
}

fn overlap(a: &Endpoint, b: &Endpoint) -> bool {
    a.port == b.port && (a.host == b.host || is_wildcard(&a.host) || is_wildcard(&b.host))
}
