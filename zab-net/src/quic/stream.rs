//! A connection's one stream, and the end of both.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use quinn::{Connection, RecvStream, SendStream};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::oneshot;

use super::probe::PortProbe;

/// How long the bytes of a dropped stream may take to arrive.
pub(super) const LINGER: Duration = Duration::from_secs(2);

pub(super) struct Stream {
    send: SendStream,
    receive: RecvStream,
    _dropped: oneshot::Sender<()>,
}

impl Stream {
    /// The connection closes when `probe` finds the peer dead, or after the stream is dropped.
    ///
    /// quinn ends a dropped stream cleanly, but dropping a connection's last handle discards all
    /// that is unacknowledged. So a task holds one until the peer has everything.
    pub fn new(
        quic: &Connection,
        (send, receive): (SendStream, RecvStream),
        probe: Option<PortProbe>,
    ) -> Self {
        let (_dropped, dropped) = oneshot::channel();
        let (quic, delivered) = (quic.clone(), send.stopped());
        let linger = async {
            let _never_sent = dropped.await;
            tokio::time::timeout(LINGER, delivered).await
        };
        tokio::spawn(async move {
            let peer_died = async {
                probe?.until_dead(&quic).await;
                Some(())
            };
            tokio::select! {
                _ = quic.closed() => return,
                Some(()) = peer_died => {}
                _ = linger => {}
            }
            quic.close(0_u8.into(), &[]);
        });
        Self { send, receive, _dropped }
    }
}

impl AsyncRead for Stream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        AsyncRead::poll_read(Pin::new(&mut self.receive), cx, buffer)
    }
}

impl AsyncWrite for Stream {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        AsyncWrite::poll_write(Pin::new(&mut self.send), cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.send).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.send).poll_shutdown(cx)
    }
}
