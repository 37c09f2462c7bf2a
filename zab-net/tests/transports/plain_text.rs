//! TLS beside peers that have no keys.

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use zab_core::{Lane, ServerId, Transport};
use zab_net::{ClusterSecret, PlainText};

use crate::support::{Server, holder, tls};

#[tokio::test]
async fn servers_one_step_apart_can_talk() {
    let secret = ClusterSecret::generate();
    let start = async |id, step| {
        let (transport, address) = tls(holder(id, &secret)).await;
        Server::new(ServerId(id), (transport.with_plain_text(step), address))
    };
    use PlainText::{Accepted, Dialled, Refused};
    for (dialler, listener) in
        [(Dialled, Accepted), (Accepted, Dialled), (Accepted, Refused), (Refused, Accepted)]
    {
        let (one, two) = (start(1, dialler).await, start(2, listener).await);
        let speak = async {
            let mut dialled = one.transport.dial(two.id, &two.address, Lane::Side).await?;
            dialled.stream.write_u8(7).await.and(dialled.stream.flush().await).map(|()| dialled)
        };
        let (_dialled, mut accepted) = tokio::try_join!(speak, two.transport.accept()).unwrap();
        assert_eq!(accepted.stream.read_u8().await.unwrap(), 7);
        assert_eq!(accepted.authenticated, (dialler != Dialled).then_some(one.id));
    }
}

#[tokio::test]
async fn plain_text_gets_alerts_and_nothing_else() {
    let (transport, at) = tls(holder(1, &ClusterSecret::generate())).await;
    let ask = async {
        let mut socket = TcpStream::connect((at.host.as_str(), at.main_port)).await.unwrap();
        socket.write_all(b"who is there?").await.unwrap();
        let mut answer = Vec::new();
        socket.read_to_end(&mut answer).await.map(|_| answer).unwrap()
    };
    tokio::select! {
        answer = ask => assert_eq!(answer, [21, 3, 3, 0, 2, 2, 70, 21, 3, 3, 0, 2, 1, 0]),
        _ = transport.accept() => panic!("plain text was accepted"),
    }
}

#[tokio::test]
async fn connections_that_say_nothing_do_not_keep_a_peer_out() {
    let secret = ClusterSecret::generate();
    let one = Server::new(ServerId(1), tls(holder(1, &secret)).await);
    let two = Server::new(ServerId(2), tls(holder(2, &secret)).await);
    let mut idle = Vec::new();
    for _ in 0..300 {
        idle.push(TcpStream::connect(("127.0.0.1", two.address.main_port)).await.unwrap());
    }
    one.connect(&two).await.unwrap();
}
