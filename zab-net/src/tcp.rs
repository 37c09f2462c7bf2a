//! Plain TCP, with a port for each lane.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use async_trait::async_trait;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use zab_core::{Connection, Lane, PeerAddress, ServerId, Transport};

use crate::listen::{ListenError, listen, resolve};

/// How long one of a name's addresses may stay silent before the next is tried beside it.
const HEAD_START: Duration = Duration::from_millis(250);

/// Connects servers over TCP. It neither authenticates nor encrypts.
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
        let (main, side) = (self.main.local_addr()?, self.side.local_addr()?);
        Ok(PeerAddress {
            host: main.ip().to_string(),
            main_port: main.port(),
            side_port: side.port(),
        })
    }
}

#[async_trait]
impl Transport for TcpTransport {
    async fn dial(&self, _: ServerId, at: &PeerAddress, lane: Lane) -> io::Result<Connection> {
        let port = match lane {
            Lane::Main => at.main_port,
            Lane::Side => at.side_port,
        };
        let stream = connect_to_any(resolve(&at.host, port).await?).await?;
        let remote = stream.peer_addr()?;
        connection(lane, (stream, remote))
    }

    async fn accept(&self) -> io::Result<Connection> {
        tokio::select! {
            accepted = self.main.accept() => connection(Lane::Main, accepted?),
            accepted = self.side.accept() => connection(Lane::Side, accepted?),
        }
    }
}

/// Attempts overlap, or an address that drops packets would use up every dial's time.
async fn connect_to_any(addresses: Vec<SocketAddr>) -> io::Result<TcpStream> {
    let mut untried = addresses.into_iter();
    let mut attempts = JoinSet::new();
    let mut last_error = io::ErrorKind::NotFound.into();
    loop {
        if let Some(address) = untried.next() {
            attempts.spawn(TcpStream::connect(address));
        }
        let Ok(ended) = tokio::time::timeout(HEAD_START, attempts.join_next()).await else {
            continue;
        };
        match ended.transpose()? {
            Some(Ok(stream)) => return Ok(stream),
            Some(Err(error)) => last_error = error,
            None => return Err(last_error),
        }
    }
}

fn connection(lane: Lane, (stream, remote): (TcpStream, SocketAddr)) -> io::Result<Connection> {
    // The node batches for itself; Nagle's algorithm would only hold back acknowledgements.
    stream.set_nodelay(true)?;
    let remote = SocketAddr::new(remote.ip().to_canonical(), remote.port()).to_string();
    Ok(Connection { lane, authenticated: None, remote, stream: Box::new(stream) })
}

#[cfg(test)]
mod tests {
    use tokio::net::TcpSocket;

    use super::*;

    #[tokio::test]
    async fn an_address_that_refuses_does_not_hide_the_next() {
        let not_listening = TcpSocket::new_v4().unwrap();
        not_listening.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let listener = listen("127.0.0.1", 0).await.unwrap();
        let (refusing, open) =
            (not_listening.local_addr().unwrap(), listener.local_addr().unwrap());

        let stream = connect_to_any(vec![refusing, open]).await.unwrap();
        assert_eq!(stream.peer_addr().unwrap(), open);
        let error = connect_to_any(vec![refusing]).await.unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::ConnectionRefused);
    }
}
