//! What the transports on sockets share: finding a peer's port, and describing a connection.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use tokio::task::JoinSet;
use zab_core::{ByteStream, Connection, Lane, PeerAddress, ServerId};

use crate::listen::resolve;

/// How long one of a name's addresses may stay silent before the next is tried beside it.
const HEAD_START: Duration = Duration::from_millis(250);

pub(crate) async fn addresses(at: &PeerAddress, lane: Lane) -> io::Result<Vec<SocketAddr>> {
    let port = match lane {
        Lane::Main => at.main_port,
        Lane::Side => at.side_port,
    };
    resolve(&at.host, port).await
}

/// Attempts overlap, or an address that drops packets would use up every dial's time.
pub(crate) async fn any<T: Send + 'static, F: Future<Output = io::Result<T>> + Send + 'static>(
    addresses: Vec<SocketAddr>,
    connect: impl Fn(SocketAddr) -> F,
) -> io::Result<T> {
    let mut untried = addresses.into_iter();
    let mut attempts = JoinSet::new();
    let mut last_error = io::Error::from(io::ErrorKind::NotFound);
    loop {
        if let Some(address) = untried.next() {
            attempts.spawn(connect(address));
        }
        let Ok(ended) = tokio::time::timeout(HEAD_START, attempts.join_next()).await else {
            continue;
        };
        match ended.transpose()? {
            Some(Ok(connected)) => return Ok(connected),
            // What the peer itself said matters more than a failure at another of its addresses.
            Some(Err(_)) if last_error.kind() == io::ErrorKind::PermissionDenied => {}
            Some(Err(error)) => last_error = error,
            None => return Err(last_error),
        }
    }
}

pub(crate) fn connection(
    lane: Lane,
    authenticated: Option<ServerId>,
    remote: SocketAddr,
    stream: impl ByteStream + 'static,
) -> Connection {
    let remote = SocketAddr::new(remote.ip().to_canonical(), remote.port()).to_string();
    Connection { lane, authenticated, remote, stream: Box::new(stream) }
}

/// Where a transport's two ports are.
pub(crate) fn peer_address(main: SocketAddr, side: SocketAddr) -> PeerAddress {
    PeerAddress { host: main.ip().to_string(), main_port: main.port(), side_port: side.port() }
}

#[cfg(test)]
mod tests {
    use tokio::net::{TcpSocket, TcpStream};

    use super::*;
    use crate::listen;

    #[tokio::test]
    async fn an_address_that_refuses_does_not_hide_the_next() {
        let not_listening = TcpSocket::new_v4().unwrap();
        not_listening.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let listener = listen("127.0.0.1", 0).await.unwrap();
        let (refusing, open) =
            (not_listening.local_addr().unwrap(), listener.local_addr().unwrap());

        let stream = any(vec![refusing, open], TcpStream::connect).await.unwrap();
        assert_eq!(stream.peer_addr().unwrap(), open);
        let error = any(vec![refusing], TcpStream::connect).await.unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::ConnectionRefused);
    }
}
