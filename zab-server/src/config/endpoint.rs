//! A host and a port.

use std::fmt;
use std::net::IpAddr;

/// Where to listen. The host is not resolved until then.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub struct Endpoint {
    /// A name or an IP address, without brackets.
    pub host: String,
    /// A TCP port.
    pub port: u16,
}

impl Endpoint {
    pub(super) const ANY_HOST: &str = "0.0.0.0";

    /// On `host`, or else on every address.
    pub(super) fn new(host: Option<String>, port: u16) -> Self {
        Self { host: host.unwrap_or_else(|| Self::ANY_HOST.into()), port }
    }

    /// Where a process on the same machine connects.
    pub fn local(&self) -> Self {
        let host = if is_wildcard(&self.host) { "127.0.0.1" } else { &self.host };
        Self { host: host.into(), port: self.port }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

pub(super) fn is_wildcard(host: &str) -> bool {
    host.parse().is_ok_and(|ip: IpAddr| ip.is_unspecified())
}

/// Any other name could resolve elsewhere tomorrow, so it does not count.
pub(super) fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}
