//! Drives the service with tokio: sockets, a timer and the node.

use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::os::fd::AsRawFd;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::{Buf, Bytes};
use rustix::process::{Resource, getrlimit};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Handle;
use tokio::task::JoinSet;
use tokio::time::MissedTickBehavior;
use zab_core::{Node, Status};

use super::encryption::Stream;
use super::fault::Fault;
use super::{Connection, Encryption, Liveness, Service};

/// Accepting fails while the process is out of file descriptors, which takes time to pass.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(500);
/// Clients may not take these, since a log that cannot open a file stops the server.
const RESERVED_DESCRIPTORS: u64 = 128;
/// How long a word's answer may take to build and to send.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);

/// Answers a four-letter word. Letters that are no word get no bytes.
pub type Words = dyn Fn([u8; 4]) -> Pin<Box<dyn Future<Output = Bytes> + Send>> + Send + Sync;

/// Where clients connect.
#[derive(Debug)]
pub struct Port {
    /// The socket.
    pub listener: TcpListener,
    /// `None` for plain text only.
    pub encryption: Option<Encryption>,
}

impl Service {
    /// Accepts and serves clients, and reports their sessions, until it is dropped. That closes
    /// the connections. The reports run on `node_thread`, where no connection can delay them.
    pub async fn serve(
        self,
        ports: Vec<Port>,
        node: Node<()>,
        words: Arc<Words>,
        node_thread: &Handle,
    ) {
        let mut tasks = JoinSet::new();
        let (service, leader) = (self.clone(), node.clone());
        tasks.spawn_on(async move { service.report(&leader).await }, node_thread);
        for port in ports {
            let (service, node, words) = (self.clone(), node.clone(), words.clone());
            tasks.spawn(async move { service.accept(port, &node, words).await });
        }
        tokio::join!(self.follow(&node), tasks.join_all());
    }

    async fn accept(&self, port: Port, node: &Node<()>, words: Arc<Words>) {
        let mut tasks = JoinSet::new();
        loop {
            let accepted = tokio::select! {
                accepted = port.listener.accept() => accepted,
                Some(_) = tasks.join_next() => continue,
            };
            match accepted {
                Ok((stream, client)) => {
                    let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
                    if is_reserved(stream.as_raw_fd() as u64, limit) {
                        self.shared.log_fault(client, Fault::OutOfDescriptors(limit));
                    } else if stream.set_nodelay(true).is_ok()
                        && let Some(connection) = self.connect(client)
                    {
                        let (node, words) = (node.clone(), words.clone());
                        match port.encryption.clone() {
                            None => tasks.spawn(drive(connection, stream, node, words)),
                            Some(encryption) => tasks.spawn(self.clone().drive_encrypted(
                                encryption,
                                connection,
                                (stream, client),
                                node,
                                words,
                            )),
                        };
                    }
                }
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    tracing::warn!("cannot accept clients for now: {error}");
                    tokio::time::sleep(ACCEPT_BACKOFF).await;
                }
            }
        }
    }

    async fn drive_encrypted(
        self,
        encryption: Encryption,
        mut connection: Connection,
        accepted: (TcpStream, SocketAddr),
        node: Node<()>,
        words: Arc<Words>,
    ) -> io::Result<()> {
        // Boxed, so that its memory is freed for the rest of the connection's life.
        match Box::pin(encryption.start(&self, &mut connection, accepted)).await {
            Some(Stream::Plain(stream)) => drive(connection, stream, node, words).await,
            Some(Stream::Secure(stream)) => drive(connection, stream, node, words).await,
            None => Ok(()),
        }
    }

    async fn follow(&self, node: &Node<()>) {
        let mut status = node.status();
        status.mark_changed();
        while status.changed().await.is_ok() {
            let now = status.borrow_and_update().clone();
            self.set_status(&now);
        }
        self.set_status(&Status::default());
    }

    async fn report(&self, node: &Node<()>) {
        let mut liveness = Liveness::new(self);
        let mut ticks = tokio::time::interval(liveness.interval());
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut barrier = pin!(None);
        loop {
            tokio::select! {
                biased;
                Ok(()) = poll_fn(|cx| poll_slot(barrier.as_mut(), cx)) => liveness.confirm(),
                _ = ticks.tick() => {
                    if let Some(note) = liveness.tick() {
                        barrier.set(Some(node.notify_leader(note)));
                    }
                }
            }
        }
    }
}

/// The system hands out the lowest free number, so refusing the highest ones keeps them free.
fn is_reserved(descriptor: u64, limit: u64) -> bool {
    descriptor >= limit - RESERVED_DESCRIPTORS.min(limit / 4)
}

/// Runs a connection to its end. An error means that the client has gone.
async fn drive(
    mut connection: Connection,
    mut stream: impl AsyncRead + AsyncWrite + Unpin,
    node: Node<()>,
    words: Arc<Words>,
) -> io::Result<()> {
    // These are polled alongside the socket, so that waiting for the node never holds up replies.
    let (mut submit, mut barrier) = (pin!(None), pin!(None));
    let mut reconfiguration = pin!(None);
    let word = poll_fn(|cx| {
        loop {
            let mut progressed = false;
            connection.register(cx.waker());
            if let Some(input) = connection.input()
                && let Poll::Ready(outcome) = pin!(stream.read_buf(input)).poll(cx)
            {
                match outcome {
                    Ok(1..) => {}
                    // Many clients close without ending TLS first. A cut frame is never taken.
                    Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => Err(error)?,
                    _ => connection.end_input(),
                }
                progressed = true;
            }
            if let Some(word) = connection.take_word() {
                return Poll::Ready(Ok(Some(word)));
            }
            connection.process();

            if submit.is_none() {
                submit.set(connection.take_requests().map(|requests| node.submit(requests)));
            }
            if let Poll::Ready(outcome) = poll_slot(submit.as_mut(), cx) {
                outcome.unwrap_or_else(|error| connection.refuse(error));
                progressed = true;
            }
            if connection.take_barrier() {
                barrier.set(Some(node.barrier()));
            }
            if let Poll::Ready(outcome) = poll_slot(barrier.as_mut(), cx) {
                match outcome {
                    Ok(()) => connection.barrier_passed(),
                    Err(error) => connection.refuse(error),
                }
                progressed = true;
            }
            if let Some(change) = connection.take_reconfiguration() {
                // Boxed, or every connection would pay for its size.
                reconfiguration.set(Some(Box::pin(node.reconfigure(change))));
            }
            if let Poll::Ready(outcome) = poll_slot(reconfiguration.as_mut(), cx) {
                connection.reconfigured(outcome);
                progressed = true;
            }

            let output = connection.output();
            if output.has_remaining() {
                match pin!(stream.write_buf(output)).poll(cx)? {
                    Poll::Ready(0) => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                    Poll::Ready(_) => progressed = true,
                    Poll::Pending => {}
                }
            }
            let is_flushed = Pin::new(&mut stream).poll_flush(cx)?.is_ready();
            if connection.is_finished() && (is_flushed || connection.is_aborted()) {
                return Poll::Ready(io::Result::Ok(None));
            }
            if !progressed {
                return Poll::Pending;
            }
        }
    })
    .await?;
    let Some(word) = word else {
        drop(connection);
        // This ends TLS properly, if the socket has room for that.
        return tokio::time::timeout(Duration::ZERO, stream.shutdown()).await?;
    };
    let answer = async {
        stream.write_all(&words(word).await).await?;
        // Whoever has seen the end must not find this connection still counted.
        drop(connection);
        stream.shutdown().await
    };
    tokio::time::timeout(ANSWER_TIMEOUT, answer).await?
}

/// Polls the future in `slot`, if there is one, and empties the slot when it is done.
fn poll_slot<F: Future>(mut slot: Pin<&mut Option<F>>, cx: &mut Context<'_>) -> Poll<F::Output> {
    let Some(future) = slot.as_mut().as_pin_mut() else { return Poll::Pending };
    let output = ready!(future.poll(cx));
    slot.set(None);
    Poll::Ready(output)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_highest_descriptors_are_reserved_but_never_most_of_them() {
        let reserved = |limit| (0..limit).filter(|&number| is_reserved(number, limit)).count();
        assert_eq!([64, 1024, 65_536].map(reserved), [16, 128, 128]);
    }
}
