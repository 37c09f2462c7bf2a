//! The value of a `server.N` key.

use std::fmt;

use zab_core::PeerAddress;

use super::setting::{Setting, parse_host, parse_port};
use super::{ConfigError, Endpoint};

const FORM: &str = "host:quorumPort:electionPort[:participant|:observer]\
                    [;[clientHost:]clientPort][;[clientHost:]secureClientPort], with an IPv6 host in brackets";

/// What a `server.N` line says.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct ServerLine {
    /// Where the server listens for its peers.
    pub address: PeerAddress,
    /// Whether it has no vote.
    pub observer: bool,
    /// Where it listens for clients, if the line says.
    pub client: Option<Endpoint>,
    /// Where it listens for clients that use TLS, if the line says.
    pub secure_client: Option<Endpoint>,
}

impl ServerLine {
    pub(super) fn read(setting: &Setting) -> Result<Self, ConfigError> {
        Self::parse(&setting.value).ok_or_else(|| setting.expected(FORM))
    }

    /// A participant's line with no client ports.
    pub(super) fn of(address: PeerAddress) -> Self {
        Self { address, observer: false, client: None, secure_client: None }
    }

    /// Reads what follows `server.N=`. Of several addresses between bars, it keeps the first.
    pub fn parse(text: &str) -> Option<Self> {
        let mut parts = text.split(';').map(str::trim);
        let addresses: Vec<_> = parts.next()?.split('|').map(parse_peer).collect::<Option<_>>()?;
        let mut roles = addresses.iter().filter_map(|(_, observer)| *observer);
        let observer = roles.next().unwrap_or(false);
        let mut next_endpoint = || match parts.next() {
            None | Some("") => Some(None),
            Some(part) => parse_client(part).map(Some),
        };
        let (client, secure_client) = (next_endpoint()?, next_endpoint()?);
        let sound = parts.next().is_none() && roles.all(|other| other == observer);
        sound.then(|| Self { address: addresses[0].0.clone(), observer, client, secure_client })
    }

    /// The quorum port and the election port.
    pub(super) fn peer_endpoints(&self) -> [Endpoint; 2] {
        let PeerAddress { host, main_port, side_port } = &self.address;
        [*main_port, *side_port].map(|port| Endpoint { host: host.clone(), port })
    }
}

/// The address, and whether it is an observer's, if it says.
fn parse_peer(text: &str) -> Option<(PeerAddress, Option<bool>)> {
    let (host, rest) = split_host(text)?;
    let rest = rest.to_lowercase();
    let (main, side, observer) = match rest.split(':').map(str::trim).collect::<Vec<_>>()[..] {
        [main, side] => (main, side, None),
        [main, side, "participant"] => (main, side, Some(false)),
        [main, side, "observer"] => (main, side, Some(true)),
        _ => return None,
    };
    Some((
        PeerAddress { host, main_port: parse_port(main)?, side_port: parse_port(side)? },
        observer,
    ))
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
        match (&self.client, &self.secure_client) {
            (None, None) => Ok(()),
            (Some(plain), None) => write!(f, ";{plain}"),
            (None, Some(secure)) => write!(f, ";;{secure}"),
            (Some(plain), Some(secure)) => write!(f, ";{plain};{secure}"),
        }
    }
}
