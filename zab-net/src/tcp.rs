//! Plain TCP, with a port for each lane.

use std::io;
use std::net::SocketAddr;

use async_trait::async_trait;
use tokio::net::{TcpListener, TcpStream};
use zab_core::{Connection, Lane, PeerAddress, ServerId, Transport};

use crate::dial;
use crate::listen::{ListenError, listen};

/// Connects servers over TCP. It neither authenticates nor encrypts.
///
/// ```
/// use zab_core::{Lane, PeerAddress, ServerId, Transport};
/// use zab_net::TcpTransport;
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let any_ports = PeerAddress { host: "127.0.0.1".into(), main_port: 0, side_port: 0 };
/// let (one, two) = (TcpTransport::bind(&any_ports).await?, TcpTransport::bind(&any_ports).await?);
///
/// let at = two.local_address()?;
/// let (_, accepted) = tokio::try_join!(one.dial(ServerId(2), &at, Lane::Side), two.accept())?;
/// assert_eq!((accepted.lane, accepted.authenticated), (Lane::Side, None));
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct TcpTransport {
    main: TcpListener,
    side: TcpListener,
}

impl TcpTransport {
    /// Opens both ports, as [`listen`] does. Port 0 asks for any free one.
    pub async fn bind(address: &PeerAddress) -> Result<Self, ListenError> {
        Ok(Self {
            main: listen(&address.host, address.main_port).await?,
            side: listen(&address.host, address.side_port).await?,
        })
    }

    /// Where it listens.
    pub fn local_address(&self) -> io::Result<PeerAddress> {
        Ok(dial::peer_address(self.main.local_addr()?, self.side.local_addr()?))
    }

    pub(crate) async fn accept_socket(&self) -> io::Result<(Lane, TcpStream, SocketAddr)> {
        let (lane, (socket, remote)) = tokio::select! {
            accepted = self.main.accept() => (Lane::Main, accepted?),
            accepted = self.side.accept() => (Lane::Side, accepted?),
        };
        Ok((lane, without_delay(socket)?, remote))
    }
}

#[async_trait]
impl Transport for TcpTransport {
    async fn dial(&self, _: ServerId, at: &PeerAddress, lane: Lane) -> io::Result<Connection> {
        let (socket, remote) = connect(at, lane).await?;
        Ok(dial::connection(lane, None, remote, socket))
    }

    async fn accept(&self) -> io::Result<Connection> {
        let (lane, socket, remote) = self.accept_socket().await?;
        Ok(dial::connection(lane, None, remote, socket))
    }
}

pub(crate) async fn connect(at: &PeerAddress, lane: Lane) -> io::Result<(TcpStream, SocketAddr)> {
    let socket = dial::any(dial::addresses(at, lane).await?, TcpStream::connect).await?;
    let remote = socket.peer_addr()?;
    Ok((without_delay(socket)?, remote))
}

/// The node batches for itself; Nagle's algorithm would only hold back acknowledgements.
fn without_delay(socket: TcpStream) -> io::Result<TcpStream> {
    socket.set_nodelay(true).map(|()| socket)
}
