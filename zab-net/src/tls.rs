//! Mutual TLS over TCP, with a port for each lane.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use async_trait::async_trait;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::sync::Mutex;
use tokio_rustls::{TlsAcceptor, TlsConnector};
use zab_core::{Connection, Lane, PeerAddress, ServerId, Transport};

use crate::dial::connection;
use crate::handshakes::Handshakes;
use crate::identity::{explain, greeting};
use crate::tcp::connect;
use crate::{Credentials, ListenError, PlainText, TcpTransport};

/// By itself, rustls reads 4 KiB at a time and writes 64 KiB.
const READ_BUFFER_BYTES: usize = 64 << 10;
const WRITE_BUFFER_BYTES: usize = 256 << 10;
/// How long a refused peer has to read why.
const FAREWELL: Duration = Duration::from_millis(250);
/// The alerts `protocol_version` and `close_notify`, by which a plain peer knows that we want TLS.
const ONLY_TLS: [u8; 14] = [21, 3, 3, 0, 2, 2, 70, 21, 3, 3, 0, 2, 1, 0];
const SPEAKS_PLAIN_TEXT: &str = "it speaks plain text, and this server TLS";

type Socket = BufReader<TcpStream>;

/// Connects servers over TCP with TLS 1.3. Both ends prove which server they are.
///
/// ```
/// use zab_core::{Lane, PeerAddress, ServerId, Transport};
/// use zab_net::{ClusterSecret, Credentials, Keys, TlsTransport};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let secret = ClusterSecret::generate();
/// let credentials = |id| Credentials::new(ServerId(id), Keys::Secret(secret.clone()));
/// let any_ports = PeerAddress { host: "127.0.0.1".into(), main_port: 0, side_port: 0 };
/// let one = TlsTransport::bind(&any_ports, credentials(1)?).await?;
/// let two = TlsTransport::bind(&any_ports, credentials(2)?).await?;
///
/// let at = two.local_address()?;
/// let (_, accepted) = tokio::try_join!(one.dial(ServerId(2), &at, Lane::Main), two.accept())?;
/// assert_eq!(accepted.authenticated, Some(ServerId(1)));
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct TlsTransport {
    tcp: TcpTransport,
    credentials: Credentials,
    plain_text: PlainText,
    handshakes: Mutex<Handshakes>,
}

impl TlsTransport {
    /// Opens both ports, as [`TcpTransport::bind`] does.
    pub async fn bind(at: &PeerAddress, credentials: Credentials) -> Result<Self, ListenError> {
        let tcp = TcpTransport::bind(at).await?;
        Ok(Self { tcp, credentials, plain_text: PlainText::Refused, handshakes: Mutex::default() })
    }

    /// Goes along with peers that have no keys yet.
    #[must_use]
    pub fn with_plain_text(self, plain_text: PlainText) -> Self {
        Self { plain_text, ..self }
    }

    /// Where it listens.
    pub fn local_address(&self) -> io::Result<PeerAddress> {
        self.tcp.local_address()
    }
}

#[async_trait]
impl Transport for TlsTransport {
    async fn dial(&self, to: ServerId, at: &PeerAddress, lane: Lane) -> io::Result<Connection> {
        let (identity, name) = self.credentials.for_dialling(to, &at.host)?;
        if self.plain_text == PlainText::Dialled {
            return self.tcp.dial(to, at, lane).await;
        }
        let (socket, remote) = connect(at, lane).await?;
        let connector = TlsConnector::from(identity.client.clone());
        let mut stream =
            or_farewell(connector.connect(name, buffer(socket)).into_fallible()).await?;
        let session = stream.get_mut().1;
        session.set_buffer_limit(Some(WRITE_BUFFER_BYTES));
        let chain = session.peer_certificates().unwrap_or_default().to_vec();
        greeting::offer(&self.credentials, &mut stream, &chain, to).await.map_err(in_words)?;
        Ok(connection(lane, Some(to), remote, stream))
    }

    async fn accept(&self) -> io::Result<Connection> {
        let mut handshakes = self.handshakes.lock().await;
        loop {
            tokio::select! {
                connection = handshakes.next() => return Ok(connection),
                accepted = self.tcp.accept_socket() => {
                    let (lane, socket, remote) = accepted?;
                    let (credentials, socket) = (self.credentials.clone(), buffer(socket));
                    handshakes.start(remote, admit(credentials, self.plain_text, lane, socket, remote));
                }
            }
        }
    }
}

async fn admit(
    credentials: Credentials,
    plain_text: PlainText,
    lane: Lane,
    mut socket: Socket,
    remote: SocketAddr,
) -> io::Result<Connection> {
    match socket.fill_buf().await? {
        [] => return Err(io::ErrorKind::UnexpectedEof.into()),
        // A handshake record. No peer's first frame begins like one.
        [22] | [22, 3, ..] => {}
        _ if plain_text != PlainText::Refused => return Ok(connection(lane, None, remote, socket)),
        _ => {
            let _gone_already = socket.write_all(&ONLY_TLS).await;
            farewell(socket).await;
            return Err(explain::refusal(SPEAKS_PLAIN_TEXT.into()));
        }
    }
    let acceptor = TlsAcceptor::from(credentials.current().server.clone());
    let mut stream = or_farewell(acceptor.accept(socket).into_fallible()).await?;
    let session = stream.get_mut().1;
    session.set_buffer_limit(Some(WRITE_BUFFER_BYTES));
    let chain = session.peer_certificates().unwrap_or_default().to_vec();
    let peer = greeting::answer(&credentials, &mut stream, &chain).await.map_err(in_words)?;
    Ok(connection(lane, Some(peer), remote, stream))
}

fn buffer(socket: TcpStream) -> Socket {
    BufReader::with_capacity(READ_BUFFER_BYTES, socket)
}

async fn or_farewell<T>(
    handshake: impl Future<Output = Result<T, (io::Error, Socket)>>,
) -> io::Result<T> {
    let (error, socket) = match handshake.await {
        Ok(stream) => return Ok(stream),
        Err(failure) => failure,
    };
    farewell(socket).await;
    Err(in_words(error))
}

/// Closing a socket with unread input would reset it, which can discard the alert that says why.
async fn farewell(mut socket: Socket) {
    let drain = async {
        socket.shutdown().await?;
        tokio::io::copy(&mut socket.take(READ_BUFFER_BYTES as u64), &mut tokio::io::sink()).await
    };
    let _gone_or_silent = tokio::time::timeout(FAREWELL, drain).await;
}

fn in_words(error: io::Error) -> io::Error {
    use rustls::{AlertDescription, Error, InvalidMessage};
    match error.get_ref().and_then(|cause| cause.downcast_ref()) {
        None => error,
        Some(Error::AlertReceived(alert)) => explain::received(*alert),
        Some(Error::InvalidCertificate(fault)) => explain::sent(fault.clone().into()),
        Some(Error::NoCertificatesPresented) => {
            explain::sent(AlertDescription::CertificateRequired)
        }
        Some(Error::NoApplicationProtocol) => {
            explain::sent(AlertDescription::NoApplicationProtocol)
        }
        Some(Error::InvalidMessage(
            InvalidMessage::InvalidContentType | InvalidMessage::UnknownProtocolVersion,
        )) => explain::refusal(SPEAKS_PLAIN_TEXT.into()),
        Some(other) => explain::refusal(format!("the TLS handshake failed: {other}")),
    }
}
