//! quinn's settings, for a few long connections between servers.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use quinn::crypto::rustls::{NoInitialCipherSuite, QuicClientConfig, QuicServerConfig};
use quinn::{AckFrequencyConfig, ClientConfig, EndpointConfig, MtuDiscoveryConfig};
use quinn::{ServerConfig, TransportConfig, VarInt};
use ring::hmac;
use socket2::Socket;
use zab_core::{Lane, ServerId};

use super::congestion::LossTolerance;
use super::ids::ConnectionIds;
use crate::identity::Identity;

/// Enough for 400 MB/s at a round trip of 20 ms.
const LINK_WINDOW_BYTES: u32 = 8 << 20;
const SIDE_WINDOW_BYTES: u32 = 256 << 10;
const SOCKET_BUFFER_BYTES: usize = 4 << 20;
/// For loopback and jumbo frames. quinn hands the kernel ten at once, which must fit in 64 KiB.
const MAX_PACKET_BYTES: u16 = 6500;
/// A lost packet with none behind it is resent after a round trip and this. The default is 25 ms.
pub(super) const MAX_ACK_DELAY: Duration = Duration::from_millis(5);
/// The default of 333 ms would resend a lost first packet after a whole peer timeout.
const INITIAL_RTT: Duration = Duration::from_millis(30);
/// Holds a quiet link open, and draws a reset from a peer that has restarted.
const KEEP_ALIVE: Duration = Duration::from_millis(100);
/// Only a backstop. The node judges silence, since it can tell its own pause from a peer's.
const IDLE_TIMEOUT_MS: u32 = 60_000;
/// Connection attempts that wait for `accept`, and the bytes that each may buffer.
const BACKLOG: usize = 256;
const BACKLOG_BYTES_EACH: u64 = 64 << 10;

/// A restarted server can reset its old connections only if it has the same keys for that, and
/// for recognising its connection ids. No two ports may share them: each would give away the
/// tokens that reset the other's connections.
pub(super) fn endpoint(identity: &Identity, id: ServerId, lane: Lane) -> EndpointConfig {
    let key = |purpose| {
        hmac::Key::new(
            hmac::HMAC_SHA256,
            &identity.lasting_key(&format!("{purpose} {id} {lane:?}")),
        )
    };
    let ids = ConnectionIds(key("connection ids"));
    let mut config = EndpointConfig::new(Arc::new(key("reset")));
    config
        .cid_generator(move || Box::new(ids.clone()))
        // Every peer needs one at once, and a reset is smaller than the packet that draws it.
        .min_reset_interval(Duration::ZERO)
        .max_udp_payload_size(MAX_PACKET_BYTES)
        .expect("QUIC allows this size");
    config
}

pub(super) fn client(identity: &Identity, lane: Lane) -> io::Result<ClientConfig> {
    let tls = QuicClientConfig::try_from(identity.client.clone()).map_err(lacks_suite)?;
    let mut config = ClientConfig::new(Arc::new(tls));
    config.transport_config(transport(lane, 0));
    Ok(config)
}

pub(super) fn server(identity: &Identity, lane: Lane) -> io::Result<ServerConfig> {
    let tls = QuicServerConfig::try_from(identity.server.clone()).map_err(lacks_suite)?;
    let mut config = ServerConfig::with_crypto(Arc::new(tls));
    config.transport_config(transport(lane, 1));
    config.max_incoming(BACKLOG).incoming_buffer_size(BACKLOG_BYTES_EACH);
    Ok(config)
}

fn lacks_suite(_: NoInitialCipherSuite) -> io::Error {
    io::Error::other("QUIC needs the cipher suite TLS_AES_128_GCM_SHA256; allow it, or use TCP")
}

fn transport(lane: Lane, peers_streams: u8) -> Arc<TransportConfig> {
    let window = if lane == Lane::Main { LINK_WINDOW_BYTES } else { SIDE_WINDOW_BYTES };
    let mut discovery = MtuDiscoveryConfig::default();
    discovery.upper_bound(MAX_PACKET_BYTES);
    let mut acknowledgements = AckFrequencyConfig::default();
    acknowledgements.max_ack_delay(Some(MAX_ACK_DELAY));

    let mut config = TransportConfig::default();
    config
        .max_concurrent_bidi_streams(peers_streams.into())
        .max_concurrent_uni_streams(0_u8.into())
        .stream_receive_window(window.into())
        .send_window(window.into())
        // Only the port probe sends one.
        .datagram_receive_buffer_size(Some(1024))
        .mtu_discovery_config((lane == Lane::Main).then_some(discovery))
        .ack_frequency_config(Some(acknowledgements))
        .congestion_controller_factory(Arc::new(LossTolerance))
        .initial_rtt(INITIAL_RTT)
        .keep_alive_interval(Some(KEEP_ALIVE))
        .max_idle_timeout(Some(VarInt::from(IDLE_TIMEOUT_MS).into()));
    config.into()
}

/// Packets that come while the node is busy wait here, or are lost. Linux grants what
/// `net.core.rmem_max` and `wmem_max` allow; other systems refuse, and keep their default.
pub(super) fn enlarge_buffers(socket: &Socket) {
    socket.set_recv_buffer_size(SOCKET_BUFFER_BYTES).ok();
    socket.set_send_buffer_size(SOCKET_BUFFER_BYTES).ok();
}
