//! Accepts HTTP connections, within limits that keep them from starving the server.

use std::collections::VecDeque;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::task::{AbortHandle, JoinSet};

/// For each port. Both together stay within the descriptors that clients may not take.
const MAX_CONNECTIONS: usize = 32;
/// Also ends a connection that is idle between requests.
const HEADER_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_HEADER_BYTES: usize = 16 << 10;
/// Accepting fails while the process is out of file descriptors, which takes time to pass.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);

/// Answers requests until dropped.
pub(super) async fn serve(listener: TcpListener, routes: Router) {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT)
        .max_buf_size(MAX_HEADER_BYTES);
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
        let service = TowerToHyperService::new(routes.clone());
        open.push_back(tasks.spawn(http.serve_connection(TokioIo::new(stream), service)));
    }
}
