//! The rules, each named for what it guarantees. They know nothing of this crate's transports.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::Poll;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;
use zab_core::{Connection, Lane, PeerAddress, ServerId, Transport};

const DIALLER: ServerId = ServerId(1);
const LISTENER: ServerId = ServerId(2);

pub trait Network {
    async fn join(&self, id: ServerId) -> (impl Transport, PeerAddress);
}

impl<T: Transport, F: AsyncFn(ServerId) -> (T, PeerAddress)> Network for F {
    async fn join(&self, id: ServerId) -> (impl Transport, PeerAddress) {
        self(id).await
    }
}

pub async fn both_ends_agree_on_the_lane_and_on_who_they_are(network: &impl Network) {
    let pair = pair(network).await;
    for lane in [Lane::Main, Lane::Side] {
        let (dialled, accepted) = pair.connect(lane).await;
        assert_eq!((dialled.lane, accepted.lane), (lane, lane));
        let proven = (dialled.authenticated, accepted.authenticated);
        let is_right = matches!(proven, (None, None) | (Some(LISTENER), Some(DIALLER)));
        assert!(is_right, "both ends or neither must know who the other is: {proven:?}");
    }
}

pub async fn bytes_arrive_in_order_in_both_directions_at_once(network: &impl Network) {
    let sent = counting(3_000_000);
    let exchange = async |connection: &mut Connection| {
        let (mut reader, mut writer) = tokio::io::split(&mut connection.stream);
        let mut received = vec![0; sent.len()];
        let send = async { writer.write_all(&sent).await.and(writer.flush().await) };
        tokio::try_join!(send, reader.read_exact(&mut received)).unwrap();
        assert!(received == sent, "the bytes changed on the way");
    };
    let pair = pair(network).await;
    let (mut dialled, mut accepted) = pair.connect(Lane::Main).await;
    tokio::join!(exchange(&mut dialled), exchange(&mut accepted));
}

/// Two servers may dial each other at once, and a new link opens while the old one is closing.
pub async fn either_server_can_dial_and_connections_are_independent(network: &impl Network) {
    let (one, at_one) = network.join(DIALLER).await;
    let (two, at_two) = network.join(LISTENER).await;
    for lane in [Lane::Main, Lane::Side] {
        let mut open = Vec::new();
        for _ in 0..2 {
            open.push(tokio::try_join!(one.dial(LISTENER, &at_two, lane), two.accept()).unwrap());
            open.push(tokio::try_join!(two.dial(DIALLER, &at_one, lane), one.accept()).unwrap());
        }
        // Each is dropped in its turn, which must leave the others open.
        for (mut dialled, mut accepted) in open {
            pass(&mut dialled, &mut accepted).await;
            pass(&mut accepted, &mut dialled).await;
        }
    }
}

pub async fn a_full_main_lane_does_not_delay_the_side_lane(network: &impl Network) {
    let pair = pair(network).await;
    let mut main = pair.connect(Lane::Main).await;
    let (mut side, mut far_side) = pair.connect(Lane::Side).await;

    tokio::join!(fill(&mut main.0), fill(&mut main.1));
    pass(&mut side, &mut far_side).await;
    pass(&mut far_side, &mut side).await;
}

pub async fn dropping_a_connection_ends_the_other_side(network: &impl Network) {
    let pair = pair(network).await;
    let (dialled, mut accepted) = pair.connect(Lane::Main).await;
    drop(dialled);
    assert!(accepted.stream.read_u8().await.is_err());

    let (mut dialled, accepted) = pair.connect(Lane::Side).await;
    drop(accepted);
    assert!(dialled.stream.read_u8().await.is_err());
}

pub async fn bytes_flushed_before_a_drop_arrive(network: &impl Network) {
    let (pair, sent) = (pair(network).await, counting(1_000_000));
    let (mut dialled, mut accepted) = pair.connect(Lane::Main).await;
    let mut received = vec![0; sent.len()];
    let send = async {
        dialled.stream.write_all(&sent).await?;
        dialled.stream.flush().await.map(|()| drop(dialled))
    };
    let outcome = tokio::try_join!(send, accepted.stream.read_exact(&mut received));
    assert!(outcome.is_ok() && received == sent, "flushed bytes were lost: {outcome:?}");
}

pub async fn a_shutdown_ends_one_direction_after_its_bytes(network: &impl Network) {
    let pair = pair(network).await;
    let (mut dialled, mut accepted) = pair.connect(Lane::Main).await;
    say(&mut accepted).await;
    accepted.stream.shutdown().await.unwrap();
    hear(&mut dialled).await;
    assert_eq!(dialled.stream.read(&mut [0]).await.unwrap(), 0);
    pass(&mut dialled, &mut accepted).await;
}

/// A node that stops drops its transport first, and then sends its last messages.
pub async fn connections_outlive_their_transports(network: &impl Network) {
    let (mut dialled, mut accepted) = pair(network).await.connect(Lane::Main).await;
    pass(&mut dialled, &mut accepted).await;
    pass(&mut accepted, &mut dialled).await;
}

pub async fn a_cancelled_accept_loses_no_connection(network: &impl Network) {
    let pair = pair(network).await;
    let accept_impatiently = async {
        loop {
            tokio::select! {
                biased;
                accepted = pair.listener.accept() => break accepted.unwrap(),
                () = tokio::task::yield_now() => {}
            }
        }
    };
    let (mut accepted, mut dialled) = tokio::join!(accept_impatiently, pair.dial(Lane::Main));
    pass(&mut dialled, &mut accepted).await;
}

pub async fn a_peer_that_stalls_at_any_step_does_not_hold_up_the_next(network: &impl Network) {
    let pair = pair(network).await;
    let dial = async {
        // Each is left one step further on than the last, until one is complete and silent.
        let mut stalled = Vec::new();
        let silent = loop {
            let mut dial = Box::pin(pair.dial(Lane::Main));
            if let Some(complete) = advance(&mut dial, stalled.len()).await {
                break complete;
            }
            stalled.push(dial);
        };
        let mut speaking = pair.dial(Lane::Side).await;
        say(&mut speaking).await;
        (stalled, silent, speaking)
    };
    let accept = async {
        let mut silent = Vec::new();
        loop {
            match pair.listener.accept().await.unwrap() {
                mut accepted if accepted.lane == Lane::Side => break hear(&mut accepted).await,
                accepted => silent.push(accepted),
            }
        }
    };
    tokio::join!(dial, accept);
}

pub async fn a_server_that_left_is_unreachable_until_it_returns(network: &impl Network) {
    let Pair { dialler, listener, address } = pair(network).await;
    drop(listener);
    // A dial need not end by itself, since the node gives up on it.
    let dial = timeout(Duration::from_millis(500), dialler.dial(LISTENER, &address, Lane::Main));
    assert!(!matches!(dial.await, Ok(Ok(_))), "a dial reached a server that has left");

    let (listener, address) = network.join(LISTENER).await;
    let pair = Pair { dialler, listener, address };
    let (mut dialled, mut accepted) = pair.connect(Lane::Main).await;
    pass(&mut accepted, &mut dialled).await;
}

struct Pair<D, L> {
    dialler: D,
    listener: L,
    address: PeerAddress,
}

async fn pair(network: &impl Network) -> Pair<impl Transport, impl Transport> {
    let (dialler, _) = network.join(DIALLER).await;
    let (listener, address) = network.join(LISTENER).await;
    Pair { dialler, listener, address }
}

impl<D: Transport, L: Transport> Pair<D, L> {
    async fn dial(&self, lane: Lane) -> Connection {
        self.dialler.dial(LISTENER, &self.address, lane).await.unwrap()
    }

    /// The dialler's end and the listener's.
    async fn connect(&self, lane: Lane) -> (Connection, Connection) {
        let (dialled, accepted) = tokio::join!(self.dial(lane), self.listener.accept());
        (dialled, accepted.unwrap())
    }
}

/// Polls `future` once, and again at each of the next `wakes`.
async fn advance<F: Future + Unpin>(future: &mut F, mut wakes: usize) -> Option<F::Output> {
    poll_fn(|cx| match Pin::new(&mut *future).poll(cx) {
        Poll::Pending if wakes > 0 => {
            wakes -= 1;
            Poll::Pending
        }
        Poll::Pending => Poll::Ready(None),
        Poll::Ready(output) => Poll::Ready(Some(output)),
    })
    .await
}

/// Writes until the other end, which does not read, takes no more.
async fn fill(connection: &mut Connection) {
    let (mut buffered, block) = (0, vec![0; 1 << 16]);
    while let Ok(written) =
        timeout(Duration::from_millis(50), connection.stream.write(&block)).await
    {
        buffered += written.unwrap();
        assert!(buffered < 256 << 20, "a peer that does not read must stop the writer");
    }
}

/// Bytes in which nothing can be lost, repeated or moved unnoticed.
fn counting(words: u32) -> Vec<u8> {
    (0..words).flat_map(u32::to_be_bytes).collect()
}

const WORD: u32 = 0x7a61_6221;

async fn say(connection: &mut Connection) {
    connection.stream.write_u32(WORD).await.unwrap();
    connection.stream.flush().await.unwrap();
}

async fn hear(connection: &mut Connection) {
    assert_eq!(connection.stream.read_u32().await.unwrap(), WORD);
}

async fn pass(from: &mut Connection, to: &mut Connection) {
    say(from).await;
    hear(to).await;
}
