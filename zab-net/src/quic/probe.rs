//! Noticing that a peer's process has died.
//!
//! The kernel closes a dead process's TCP connections. For UDP it only answers later packets with
//! "port unreachable", which quinn never sees. So a connection has a second socket that does, and
//! sends the peer one byte from it whenever the connection is quiet.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use quinn::Connection;
use tokio::io::Interest;
use tokio::net::UdpSocket;
use tokio::time::sleep;

use super::settings::MAX_ACK_DELAY;

const INTERVAL: Duration = Duration::from_millis(20);

pub(super) struct PortProbe(UdpSocket);

impl PortProbe {
    pub fn new(peer: SocketAddr) -> io::Result<Self> {
        let any = if peer.is_ipv4() {
            Ipv4Addr::UNSPECIFIED.into()
        } else {
            Ipv6Addr::UNSPECIFIED.into()
        };
        let socket = std::net::UdpSocket::bind(SocketAddr::new(any, 0))?;
        socket.connect(peer)?;
        socket.set_nonblocking(true)?;
        UdpSocket::from_std(socket).map(Self)
    }

    /// Returns once the peer's machine says that the port is closed.
    pub async fn until_closed(&self, mut is_quiet: impl FnMut() -> bool) {
        loop {
            let error = tokio::select! {
                () = sleep(INTERVAL) => match is_quiet() {
                    // Too short to be a QUIC packet, so a live peer drops it unanswered.
                    true => self.0.send(&[0]).await.err(),
                    false => None,
                },
                error = self.next_error() => error.ok(),
            };
            if error.is_some_and(|it| it.kind() == io::ErrorKind::ConnectionRefused) {
                return;
            }
        }
    }

    async fn next_error(&self) -> io::Result<io::Error> {
        let take = || self.0.take_error()?.ok_or(io::ErrorKind::WouldBlock.into());
        self.0.async_io(Interest::ERROR, take).await
    }

    /// Returns once the port is closed and the peer does not answer either.
    ///
    /// Anyone can send "port unreachable", and a firewall may. If the peer does answer, the probe
    /// is not believed again, and only the node's own timeout is left.
    pub async fn until_dead(self, quic: &Connection) {
        let received = || quic.stats().udp_rx.datagrams;
        let mut last = received();
        self.until_closed(|| std::mem::replace(&mut last, received()) == last).await;

        let before = received();
        // Any frame would do, and this is the one that quinn sends on request.
        let _closed_already = quic.send_datagram(Vec::new().into());
        sleep(2 * quic.rtt() + 2 * MAX_ACK_DELAY).await;
        if received() != before {
            std::future::pending().await
        }
    }
}
