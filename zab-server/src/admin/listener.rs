//! Accepts HTTP connections, within limits that keep them from starving the server.

use std::collections::VecDeque;
use std::pin::pin;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::timeout;

/// For each port. Both together stay within the descriptors that clients may not take.
const MAX_CONNECTIONS: usize = 32;
/// Also ends a connection that is idle between requests.
const HEADER_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_HEADER_BYTES: usize = 16 << 10;
/// A connection takes requests for this long, and then has as long again to finish. Otherwise an
/// answer that is never read would keep its share of the desk's budget for ever.
const PATIENCE: Duration = Duration::from_secs(60);
/// Accepting fails while the process is out of file descriptors, which takes time to pass.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);

/// Answers requests until dropped.
pub(super) async fn serve(listener: TcpListener, routes: Router) {
    let (mut tasks, mut open) = (JoinSet::new(), VecDeque::<AbortHandle>::new());
    loop {
        let accepted = tokio::select! {
            biased;
            Some(_) = tasks.join_next() => continue,
            accepted = listener.accept() => accepted,
        };
        let Ok((stream, _)) = accepted else {
            tokio::time::sleep(ACCEPT_BACKOFF).await;
            continue;
        };
        open.retain(|connection| !connection.is_finished());
        // The oldest makes way, or idle connections could lock a health check out.
        if open.len() == MAX_CONNECTIONS
            && let Some(oldest) = open.pop_front()
        {
            oldest.abort();
            tasks.join_next().await;
        }
        open.push_back(tasks.spawn(converse(stream, routes.clone(), PATIENCE)));
    }
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin, routes: Router, patience: Duration) {
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT)
        .max_buf_size(MAX_HEADER_BYTES)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes));
    let mut connection = pin!(connection);
    if timeout(patience, connection.as_mut()).await.is_err() {
        connection.as_mut().graceful_shutdown();
        let _over_either_way = timeout(patience, connection).await;
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt, duplex};

    use super::*;

    #[tokio::test]
    async fn an_answer_that_is_never_read_is_given_up() {
        let (mut client, server) = duplex(100);
        client.write_all(b"GET / HTTP/1.1\r\n\r\n").await.unwrap();
        let routes = Router::new().fallback(async || vec![0_u8; 1_000]);
        timeout(PATIENCE, converse(server, routes, Duration::from_millis(1))).await.unwrap();
        assert_eq!(client.read_to_end(&mut Vec::new()).await.unwrap(), 100);
    }
}
