//! QUIC, with a UDP port for each lane.
//!
//! Every dial makes a connection of its own, with one stream. Streams of one connection would
//! share a congestion window, a send buffer and a socket's queue, and no priority gets a beat past
//! those while a snapshot fills them.

mod congestion;
mod ids;
mod probe;
mod settings;
mod stream;

use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use probe::PortProbe;
use quinn::{ConnectionError, Endpoint, Incoming, TokioRuntime, TransportErrorCode};
use rustls::pki_types::{CertificateDer, ServerName};
use socket2::Type;
use stream::Stream;
use tokio::sync::Mutex;
use tokio::time::Instant;
use zab_core::{Connection, Lane, PeerAddress, ServerId, Transport};

use crate::handshakes::Handshakes;
use crate::identity::{explain, greeting};
use crate::listen::{await_address, open_socket};
use crate::{Credentials, ListenError, dial};

/// A transport that was dropped keeps its ports until its connections have said goodbye.
const PORT_PATIENCE: Duration = stream::LINGER.saturating_add(Duration::from_secs(1));
const BIND_RETRY: Duration = Duration::from_millis(10);

/// Connects servers over QUIC. Both ends prove which server they are.
///
/// It dials from the ports on which it listens, so peers must be reachable from that address.
///
/// ```
/// use zab_core::{Lane, PeerAddress, ServerId, Transport};
/// use zab_net::{ClusterSecret, Credentials, Keys, QuicTransport};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let secret = ClusterSecret::generate();
/// let credentials = |id| Credentials::new(ServerId(id), Keys::Secret(secret.clone()));
/// let any_ports = PeerAddress { host: "127.0.0.1".into(), main_port: 0, side_port: 0 };
/// let one = QuicTransport::bind(&any_ports, credentials(1)?).await?;
/// let two = QuicTransport::bind(&any_ports, credentials(2)?).await?;
///
/// let at = two.local_address()?;
/// let (dialled, _) = tokio::try_join!(one.dial(ServerId(2), &at, Lane::Side), two.accept())?;
/// assert_eq!(dialled.authenticated, Some(ServerId(2)));
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct QuicTransport {
    main: Endpoint,
    side: Endpoint,
    credentials: Credentials,
    handshakes: Mutex<Handshakes>,
    /// Both ports of each server, as of its last dial.
    published: parking_lot::Mutex<HashMap<ServerId, Vec<SocketAddr>>>,
}

impl QuicTransport {
    /// Opens both ports, reading the host as [`listen`](crate::listen) does. Port 0 asks for any
    /// free one. The current runtime does all of the transport's work.
    pub async fn bind(at: &PeerAddress, credentials: Credentials) -> Result<Self, ListenError> {
        Ok(Self {
            main: open(await_address(&at.host, at.main_port).await, Lane::Main, &credentials)
                .await?,
            side: open(await_address(&at.host, at.side_port).await, Lane::Side, &credentials)
                .await?,
            credentials,
            handshakes: Mutex::default(),
            published: parking_lot::Mutex::default(),
        })
    }

    /// Where it listens.
    pub fn local_address(&self) -> io::Result<PeerAddress> {
        Ok(dial::peer_address(self.main.local_addr()?, self.side.local_addr()?))
    }

    fn remember(&self, id: ServerId, at: &PeerAddress, resolved: &[SocketAddr]) {
        let both =
            |it: &SocketAddr| [at.main_port, at.side_port].map(|port| (it.ip(), port).into());
        self.published.lock().insert(id, resolved.iter().flat_map(both).collect());
    }

    /// Any other port may be a NAT's, which is closed to all but its one connection.
    fn probe_if_published(&self, from: SocketAddr) -> Option<PortProbe> {
        let from = SocketAddr::new(from.ip().to_canonical(), from.port());
        let is_published = self.published.lock().values().any(|ports| ports.contains(&from));
        is_published.then(|| PortProbe::new(from).ok())?
    }
}

async fn open(
    address: SocketAddr,
    lane: Lane,
    credentials: &Credentials,
) -> Result<Endpoint, ListenError> {
    let identity = credentials.current();
    let attempt = || {
        let (socket, address) = open_socket(address, Type::DGRAM)?;
        settings::enlarge_buffers(&socket);
        socket.bind(&address.into())?;
        let endpoint = settings::endpoint(&identity, credentials.id(), lane);
        let server = settings::server(&identity, lane)?;
        Endpoint::new(endpoint, Some(server), socket.into(), Arc::new(TokioRuntime))
    };
    let deadline = Instant::now() + PORT_PATIENCE;
    loop {
        match attempt() {
            Err(error) if error.kind() == io::ErrorKind::AddrInUse && Instant::now() < deadline => {
                tokio::time::sleep(BIND_RETRY).await;
            }
            outcome => return outcome.map_err(|cause| ListenError { address, cause }),
        }
    }
}

#[async_trait]
impl Transport for QuicTransport {
    async fn dial(&self, to: ServerId, at: &PeerAddress, lane: Lane) -> io::Result<Connection> {
        let (identity, name) = self.credentials.for_dialling(to, &at.host)?;
        let endpoint = if lane == Lane::Main { &self.main } else { &self.side };
        let settings = settings::client(&identity, lane)?;
        let attempt = |address| connect(endpoint.clone(), settings.clone(), address, name.clone());
        let addresses = dial::addresses(at, lane).await?;
        self.remember(to, at, &addresses);
        let (quic, probe) = dial::any(addresses, attempt).await?;
        let halves = quic.open_bi().await.map_err(in_words)?;
        let mut stream = Stream::new(&quic, halves, Some(probe));
        let greeted = greeting::offer(&self.credentials, &mut stream, &chain(&quic), to).await;
        greeted.map_err(|error| cause(&quic, error))?;
        Ok(dial::connection(lane, Some(to), quic.remote_address(), stream))
    }

    async fn accept(&self) -> io::Result<Connection> {
        let mut handshakes = self.handshakes.lock().await;
        loop {
            let (lane, incoming) = tokio::select! {
                connection = handshakes.next() => return Ok(connection),
                incoming = self.main.accept() => (Lane::Main, incoming),
                incoming = self.side.accept() => (Lane::Side, incoming),
            };
            let incoming = incoming.ok_or_else(|| io::Error::other("a UDP socket has failed"))?;
            if handshakes.are_many() && !incoming.remote_address_validated() {
                // A sender with a false address then costs no signature and no memory.
                let _only_fails_once_validated = incoming.retry();
            } else {
                let from = incoming.remote_address();
                let probe = self.probe_if_published(from);
                handshakes.start(from, admit(self.credentials.clone(), lane, incoming, probe));
            }
        }
    }
}

async fn connect(
    endpoint: Endpoint,
    settings: quinn::ClientConfig,
    address: SocketAddr,
    name: ServerName<'static>,
) -> io::Result<(quinn::Connection, PortProbe)> {
    let connecting =
        endpoint.connect_with(settings, address, &name.to_str()).map_err(io::Error::other)?;
    let probe = PortProbe::new(address)?;
    tokio::select! {
        connected = connecting => Ok((connected.map_err(in_words)?, probe)),
        () = probe.until_closed(|| true) => {
            let why = "nothing listens for QUIC on that UDP port";
            Err(io::Error::new(io::ErrorKind::ConnectionRefused, why))
        }
    }
}

async fn admit(
    credentials: Credentials,
    lane: Lane,
    incoming: Incoming,
    probe: Option<PortProbe>,
) -> io::Result<Connection> {
    let settings = Arc::new(settings::server(&credentials.current(), lane)?);
    let quic = incoming.accept_with(settings).map_err(in_words)?.await.map_err(in_words)?;
    let halves = quic.accept_bi().await.map_err(in_words)?;
    let mut stream = Stream::new(&quic, halves, probe);
    let peer = greeting::answer(&credentials, &mut stream, &chain(&quic)).await?;
    Ok(dial::connection(lane, Some(peer), quic.remote_address(), stream))
}

fn chain(quic: &quinn::Connection) -> Vec<CertificateDer<'static>> {
    quic.peer_identity().and_then(|it| it.downcast().ok()).map(|it| *it).unwrap_or_default()
}

/// A dialler's handshake ends before the listener has judged its certificate.
fn cause(quic: &quinn::Connection, error: io::Error) -> io::Error {
    let is_lost = error.kind() == io::ErrorKind::NotConnected;
    quic.close_reason().filter(|_| is_lost).map_or(error, in_words)
}

fn in_words(error: ConnectionError) -> io::Error {
    // RFC 9001, section 4.8.
    let alert = |code: TransportErrorCode| {
        u8::try_from(u64::from(code).checked_sub(0x100)?).ok().map(Into::into)
    };
    let explained = match &error {
        ConnectionError::TransportError(ours) => alert(ours.code).map(explain::sent),
        ConnectionError::ConnectionClosed(theirs) => {
            alert(theirs.error_code).map(explain::received)
        }
        _ => None,
    };
    // Only its kind, since the reason is the peer's text.
    explained.unwrap_or_else(|| io::Error::from(error).kind().into())
}

impl Drop for QuicTransport {
    /// Open connections carry on, as they do when a TCP listener closes.
    fn drop(&mut self) {
        self.main.set_server_config(None);
        self.side.set_server_config(None);
    }
}
