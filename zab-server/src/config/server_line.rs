//! The value of a `server.N` key.

use std::fmt;

use zab_core::PeerAddress;

use super::properties::{Setting, parse_host, parse_port};
use super::{ConfigError, Endpoint};

const FORM: &str = "host:quorumPort:electionPort[:participant|:observer][;[clientHost:]clientPort], \
                    with an IPv6 host in brackets";

/// What a `server.N` line says.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct ServerLine {
    /// Where the server listens for its peers.
    pub address: PeerAddress,
    /// Whether it has no vote.
    pub observer: bool,
    /// Where it listens for clients, if the line says.
    pub client: Option<Endpoint>,
}

impl ServerLine {
    pub(super) fn read(setting: &Setting) -> Result<Self, ConfigError> {
        if setting.value.contains('|') {
            return Err(setting.error("several addresses are not supported; keep one"));
        }
        let line = match setting.value.split_terminator(';').collect::<Vec<_>>()[..] {
            [peer] => parse_peer(peer),
            [peer, client] => parse_peer(peer)
                .zip(parse_client(client))
                .map(|(line, client)| Self { client: Some(client), ..line }),
            [_, _, secure] if parse_client(secure).is_some() => {
                return Err(setting.error("TLS for clients is not supported; remove the last port"));
            }
            _ => None,
        };
        line.ok_or_else(|| setting.expected(FORM))
    }

    /// The quorum port and the election port.
    pub(super) fn peer_endpoints(&self) -> [Endpoint; 2] {
        let PeerAddress { host, main_port, side_port } = &self.address;
        [*main_port, *side_port].map(|port| Endpoint { host: host.clone(), port })
    }
}

fn parse_peer(text: &str) -> Option<ServerLine> {
    let (host, rest) = split_host(text)?;
    let (main, side, role) = match rest.split(':').collect::<Vec<_>>()[..] {
        [main, side] => (main, side, "participant"),
        [main, side, role] => (main, side, role),
        _ => return None,
    };
    let observer = match role.trim().to_lowercase().as_str() {
        "participant" => false,
        "observer" => true,
        _ => return None,
    };
    let address = PeerAddress { host, main_port: parse_port(main)?, side_port: parse_port(side)? };
    Some(ServerLine { address, observer, client: None })
}

fn parse_client(text: &str) -> Option<Endpoint> {
    let (host, port) = split_host(text).unwrap_or((Endpoint::ANY_HOST.into(), text));
    Some(Endpoint { host, port: parse_port(port)? })
}

/// Splits at the colon after the host, which is past the brackets of an IPv6 address.
fn split_host(text: &str) -> Option<(String, &str)> {
    let past_brackets = text.find(']').unwrap_or(0);
    let colon = past_brackets + text[past_brackets..].find(':')?;
    Some((parse_host(&text[..colon])?, &text[colon + 1..]))
}

impl fmt::Display for ServerLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [main, side] = self.peer_endpoints();
        let role = if self.observer { "observer" } else { "participant" };
        write!(f, "{main}:{}:{role}", side.port)?;
        self.client.iter().try_for_each(|client| write!(f, ";{client}"))
    }
}
