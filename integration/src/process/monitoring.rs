//! Asking a server about itself: four-letter words and the admin port.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

/// A frozen server accepts connections but never answers.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);

/// Sends a four-letter word to a client port and returns the answer.
pub fn four_letter_word(address: SocketAddr, word: &str) -> io::Result<String> {
    exchange(address, word)
}

/// Fetches `path` and returns the status code and the body.
pub fn http_get(address: SocketAddr, path: &str) -> io::Result<(u16, String)> {
    http(address, &format!("GET {path}"), &format!("Host: {address}"), "")
}

/// Posts nothing to `path`, with one header line, and returns the status code and the body.
pub fn http_post(address: SocketAddr, path: &str, header: &str) -> io::Result<(u16, String)> {
    http(address, &format!("POST {path}"), header, "")
}

pub(super) fn http_post_body(
    address: SocketAddr,
    path: &str,
    header: &str,
    body: &str,
) -> io::Result<(u16, String)> {
    let headers = format!("{header}\r\nContent-Length: {}", body.len());
    http(address, &format!("POST {path}"), &headers, body)
}

fn http(address: SocketAddr, request: &str, header: &str, body: &str) -> io::Result<(u16, String)> {
    // HTTP/1.0, so that the body is never chunked.
    let response = exchange(address, &format!("{request} HTTP/1.0\r\n{header}\r\n\r\n{body}"))?;
    let parsed = response
        .split_once("\r\n\r\n")
        .and_then(|(head, body)| Some((head.split(' ').nth(1)?.parse().ok()?, body.to_owned())));
    parsed.ok_or_else(|| io::Error::other(format!("not an HTTP response: {response:?}")))
}

fn exchange(address: SocketAddr, request: &str) -> io::Result<String> {
    let mut stream = TcpStream::connect_timeout(&address, ANSWER_TIMEOUT)?;
    stream.set_read_timeout(Some(ANSWER_TIMEOUT))?;
    stream.write_all(request.as_bytes())?;
    let mut answer = String::new();
    stream.read_to_string(&mut answer)?;
    Ok(answer)
}

/// The role of a server that is serving.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Mode {
    /// The only server.
    Standalone,
    /// Leads an ensemble.
    Leader,
    /// Follows, with a vote.
    Follower,
    /// Follows, without a vote.
    Observer,
}

/// The answer to `srvr`.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Srvr {
    /// The server's role.
    pub mode: Mode,
    /// The last transaction applied; its high 32 bits are the epoch.
    pub zxid: u64,
    /// Nodes in the tree, with the root counted twice.
    pub node_count: u64,
}

impl Srvr {
    /// Asks the server at `address`. Fails unless it is serving.
    pub fn fetch(address: SocketAddr) -> io::Result<Self> {
        let answer = four_letter_word(address, "srvr")?;
        Self::parse(&answer).ok_or_else(|| io::Error::other(format!("{address} says {answer:?}")))
    }

    fn parse(answer: &str) -> Option<Self> {
        let field = |prefix| answer.lines().find_map(|line| line.strip_prefix(prefix));
        let mode = match field("Mode: ")? {
            "standalone" => Mode::Standalone,
            "leader" => Mode::Leader,
            "follower" => Mode::Follower,
            "observer" => Mode::Observer,
            _ => return None,
        };
        let zxid = u64::from_str_radix(field("Zxid: 0x")?, 16).ok()?;
        Some(Self { mode, zxid, node_count: field("Node count: ")?.parse().ok()? })
    }
}

/// One scrape of `/metrics`.
#[derive(Clone, Debug)]
pub struct Metrics(BTreeMap<String, f64>);

impl Metrics {
    /// Scrapes the admin port at `address`.
    pub fn fetch(address: SocketAddr) -> io::Result<Self> {
        let (status, body) = http_get(address, "/metrics")?;
        if status != 200 {
            return Err(io::Error::other(format!("/metrics has status {status}: {body:?}")));
        }
        let samples = body.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
        let parsed = samples.map(|line| {
            line.rsplit_once(' ')
                .and_then(|(series, value)| Some((series.to_owned(), value.parse().ok()?)))
                .ok_or_else(|| io::Error::other(format!("not a sample: {line:?}")))
        });
        parsed.collect::<io::Result<_>>().map(Self)
    }

    /// The value of a series, spelled as exported: `zab_catch_ups_total{kind="diff"}`.
    pub fn get(&self, series: &str) -> Option<f64> {
        self.0.get(series).copied()
    }

    /// Every series and its value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, f64)> {
        self.0.iter().map(|(series, value)| (series.as_str(), *value))
    }
}
