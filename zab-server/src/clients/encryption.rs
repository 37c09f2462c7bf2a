//! TLS on a client port.

use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::task::Poll;

use rustls::ServerConfig;
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

use super::{Connection, Service};
use crate::tls;

/// The first byte of a TLS handshake. A frame that began so would be far too long.
const HANDSHAKE_RECORD: u8 = 0x16;

/// How a port uses TLS.
#[derive(Clone, Debug)]
pub struct Encryption {
    /// The keys in force. Connections that are open outlast a change.
    pub config: watch::Receiver<Arc<ServerConfig>>,
    /// Whether clients may speak plain text too.
    pub is_optional: bool,
    /// Whether a client's certificate must name the client's address.
    pub verifies_client_host: bool,
}

pub(super) enum Stream {
    Plain(TcpStream),
    Secure(Box<TlsStream<TcpStream>>),
}

impl Encryption {
    /// Shakes hands, unless the connection's time for that runs out. A failure is logged.
    pub(super) async fn start(
        &self,
        service: &Service,
        connection: &mut Connection,
        (stream, client): (TcpStream, SocketAddr),
    ) -> Option<Stream> {
        let ended = poll_fn(|cx| {
            connection.register(cx.waker());
            if connection.is_finished() { Poll::Ready(()) } else { Poll::Pending }
        });
        let outcome = tokio::select! {
            outcome = self.shake_hands(stream, client) => outcome,
            () = ended => return None,
        };
        match outcome {
            Ok((stream @ Stream::Plain(_), _)) => Some(stream),
            Ok((stream, subject)) => {
                connection.secure(subject.as_deref());
                Some(stream)
            }
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                service.shared.log_fault(client, format_args!("its TLS handshake failed: {error}"));
                None
            }
            // It has gone, as a probe of the port does.
            Err(_) => None,
        }
    }

    /// Also returns the subject of the client's certificate, if it showed one.
    async fn shake_hands(
        &self,
        stream: TcpStream,
        client: SocketAddr,
    ) -> io::Result<(Stream, Option<String>)> {
        let mut first = [0];
        stream.peek(&mut first).await?;
        if self.is_optional && first != [HANDSHAKE_RECORD] {
            return Ok((Stream::Plain(stream), None));
        }
        let acceptor = TlsAcceptor::from(self.config.borrow().clone());
        let stream = acceptor.accept(stream).await?;
        let certificate = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
        let subject = certificate.map(|it| self.subject_of(it, client)).transpose()?;
        Ok((Stream::Secure(stream.into()), subject))
    }

    fn subject_of(&self, certificate: &[u8], client: SocketAddr) -> io::Result<String> {
        let refusal = |problem| io::Error::new(io::ErrorKind::InvalidData, problem);
        if self.verifies_client_host && !tls::names_host(certificate, &client.ip().to_string()) {
            return Err(refusal(
                "its certificate does not name its address, as ssl.clientHostnameVerification demands",
            ));
        }
        tls::subject(certificate).ok_or_else(|| refusal("its certificate's subject is unreadable"))
    }
}
