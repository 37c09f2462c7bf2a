//! What QUIC must do for itself, since no kernel closes its connections.
//!
//! Dropping a runtime stands in for a killed process: its sockets close, and nothing more is sent.

use std::io;
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::net::UdpSocket;
use tokio::runtime::{Builder, Runtime};
use zab_core::{Connection, Lane, PeerAddress, ServerId, Transport};
use zab_net::{ClusterSecret, QuicTransport};

use crate::support::{Server, any_ports, holder, quic};

/// Far below QUIC's idle timeout, which would end any connection at last.
const PATIENCE: Duration = Duration::from_secs(15);

struct Process {
    runtime: Runtime,
    server: Server,
}

impl Process {
    fn start(id: u64, at: &PeerAddress) -> Self {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let bind = QuicTransport::bind(at, holder(id, &ClusterSecret::well_known()));
        let transport = runtime.block_on(bind).unwrap();
        let address = transport.local_address().unwrap();
        Self { runtime, server: Server::new(ServerId(id), (transport, address)) }
    }

    fn connect(&self, to: &Self) -> (Connection, Connection) {
        let listener = to.server.transport.clone();
        let accepted = to.runtime.spawn(async move { listener.accept().await });
        let dial = self.server.transport.dial(to.server.id, &to.server.address, Lane::Main);
        self.runtime.block_on(async { (dial.await.unwrap(), accepted.await.unwrap().unwrap()) })
    }

    fn kill(self, connection: Connection) -> PeerAddress {
        drop(self.runtime);
        drop(connection);
        self.server.address
    }

    fn await_loss(&self, connection: &mut Connection) -> String {
        let read = async { tokio::time::timeout(PATIENCE, connection.stream.read_u8()).await };
        let error = self.runtime.block_on(read).expect("the loss went unnoticed").unwrap_err();
        format!("{error:?}")
    }
}

#[test]
fn a_dialler_notices_a_killed_listener() {
    let (one, two) = (Process::start(1, &any_ports()), Process::start(2, &any_ports()));
    let (mut dialled, accepted) = one.connect(&two);
    let address = two.kill(accepted);
    assert!(one.await_loss(&mut dialled).contains("LocallyClosed"));

    let redial = one.runtime.block_on(one.server.transport.dial(ServerId(2), &address, Lane::Side));
    assert_eq!(redial.err().unwrap().kind(), io::ErrorKind::ConnectionRefused);
}

#[test]
fn a_listener_notices_a_killed_dialler_whose_address_it_knows() {
    let (one, two) = (Process::start(1, &any_ports()), Process::start(2, &any_ports()));
    drop(two.connect(&one));
    let (dialled, mut accepted) = one.connect(&two);
    one.kill(dialled);
    assert!(two.await_loss(&mut accepted).contains("LocallyClosed"));
}

#[test]
fn a_restarted_dialler_resets_its_old_connection() {
    let (one, two) = (Process::start(1, &any_ports()), Process::start(2, &any_ports()));
    let (dialled, mut accepted) = one.connect(&two);
    let _restarted = Process::start(1, &one.kill(dialled));
    assert!(two.await_loss(&mut accepted).contains("Reset"));
}

#[tokio::test]
async fn ports_can_be_bound_again_straight_after_a_drop() {
    let secret = ClusterSecret::generate();
    let one = Server::new(ServerId(1), quic(holder(1, &secret)).await);
    let two = Server::new(ServerId(2), quic(holder(2, &secret)).await);
    drop(one.connect(&two).await.unwrap());
    drop(two.transport);
    let again = QuicTransport::bind(&two.address, holder(2, &secret)).await.unwrap();
    let dial = one.transport.dial(two.id, &two.address, Lane::Main);
    tokio::try_join!(dial, again.accept()).unwrap();
}

/// The first packet of a dial.
async fn first_packet(dialler: &Server) -> Vec<u8> {
    let socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
    let at = PeerAddress { main_port: socket.local_addr().unwrap().port(), ..any_ports() };
    let mut packet = Vec::with_capacity(1500);
    tokio::select! {
        _ = dialler.transport.dial(ServerId(2), &at, Lane::Main) => panic!("the dial ended"),
        // Anything shorter is a probe, or left over from an earlier dial.
        () = async {
            while socket.recv_buf(&mut packet).await.unwrap() < 1200 {
                packet.clear();
            }
        } => {}
    }
    packet
}

#[tokio::test]
async fn strangers_must_prove_their_address_when_many_and_do_not_keep_a_peer_out() {
    let secret = ClusterSecret::generate();
    let one = Server::new(ServerId(1), quic(holder(1, &secret)).await);
    let two = Server::new(ServerId(2), quic(holder(2, &secret)).await);
    let stranger = Server::new(ServerId(3), quic(holder(3, &ClusterSecret::generate())).await);
    let mut mute = Vec::new();
    let crowd = async {
        // Until the answer is a Retry packet (RFC 9000, section 17.2.5).
        loop {
            let (socket, mut answer) = (UdpSocket::bind("127.0.0.1:0").await.unwrap(), [0]);
            let port = ("127.0.0.1", two.address.main_port);
            socket.send_to(&first_packet(&stranger).await, port).await.unwrap();
            socket.recv(&mut answer).await.unwrap();
            mute.push(socket);
            assert!(mute.len() < 256, "every stranger gets a handshake");
            if answer[0] & 0xb0 == 0xb0 {
                break;
            }
        }
    };
    tokio::select! {
        () = crowd => {}
        _ = two.transport.accept() => panic!("a stranger was accepted"),
    }
    one.connect(&two).await.unwrap();
}
