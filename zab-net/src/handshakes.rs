//! Accepted connections that have yet to prove who they are.

use std::collections::{HashSet, VecDeque};
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{Instant, timeout};
use zab_core::Connection;

const MAX_PENDING: usize = 256;
const TIMEOUT: Duration = Duration::from_secs(5);
/// A misconfigured peer tries for ever, so a complaint is logged once in this time.
const QUIET_PERIOD: Duration = Duration::from_secs(60);
const MAX_COMPLAINTS_PER_PERIOD: usize = 32;

/// Each runs in a task of its own, so that one which stalls holds up no other.
#[derive(Debug, Default)]
pub(crate) struct Handshakes {
    tasks: JoinSet<(SocketAddr, io::Result<Connection>)>,
    oldest_first: VecDeque<AbortHandle>,
    complaints: Complaints,
}

impl Handshakes {
    /// When there is no room the oldest gives way, so that idle connections cannot keep peers out.
    pub fn start(
        &mut self,
        from: SocketAddr,
        handshake: impl Future<Output = io::Result<Connection>> + Send + 'static,
    ) {
        self.oldest_first.retain(|task| !task.is_finished());
        if self.oldest_first.len() >= MAX_PENDING
            && let Some(oldest) = self.oldest_first.pop_front()
        {
            oldest.abort();
        }
        let timed = async move { timeout(TIMEOUT, handshake).await? };
        self.oldest_first.push_back(self.tasks.spawn(async move { (from, timed.await) }));
    }

    /// Whether more are under way than a cluster's own servers would start.
    #[cfg(feature = "quic")]
    pub fn are_many(&self) -> bool {
        self.tasks.len() >= MAX_PENDING / 8
    }

    /// The next that succeeds. Cancel-safe.
    ///
    /// Refusals are logged here. As errors from `accept` they would make the node pause.
    pub async fn next(&mut self) -> Connection {
        loop {
            match self.tasks.join_next().await {
                Some(Ok((_, Ok(connection)))) => return connection,
                Some(Ok((from, Err(error)))) => {
                    let ip = from.ip().to_canonical();
                    // Port probes connect and hang up, or say nothing.
                    let is_refusal = error.kind() == io::ErrorKind::PermissionDenied;
                    if is_refusal && self.complaints.is_news(ip, error.to_string()) {
                        tracing::warn!("refused a peer connection from {ip}: {error}");
                    }
                }
                Some(Err(_gave_way)) => {}
                None => std::future::pending().await,
            }
        }
    }
}

#[derive(Debug, Default)]
struct Complaints {
    period_end: Option<Instant>,
    logged: HashSet<(IpAddr, String)>,
}

impl Complaints {
    fn is_news(&mut self, from: IpAddr, why: String) -> bool {
        let now = Instant::now();
        if self.period_end.is_none_or(|end| end <= now) {
            *self = Self { period_end: Some(now + QUIET_PERIOD), logged: HashSet::new() };
        }
        self.logged.len() < MAX_COMPLAINTS_PER_PERIOD && self.logged.insert((from, why))
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::oneshot;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn complaints_are_few_and_come_again_in_the_next_period() {
        let mut complaints = Complaints::default();
        let mut news_among = |hosts: u8| {
            let attempts = (0..hosts).cycle().take(1000).map(|host| [127, 0, 0, host].into());
            attempts.filter(|from| complaints.is_news(*from, "why".into())).count()
        };
        assert_eq!(news_among(2), 2);
        assert_eq!(news_among(200), MAX_COMPLAINTS_PER_PERIOD - 2);
        tokio::time::advance(QUIET_PERIOD).await;
        assert_eq!(news_among(2), 2);
    }

    #[tokio::test(start_paused = true)]
    async fn a_stalled_handshake_gives_way_to_a_new_one_or_times_out() {
        let (mut handshakes, start) = (Handshakes::default(), Instant::now());
        let mut stall = |_| {
            let (held, ended) = oneshot::channel::<()>();
            handshakes.start(([127, 0, 0, 1], 1).into(), async move {
                let _held = held;
                std::future::pending().await
            });
            ended
        };
        let mut endings = Vec::from_iter((0..=MAX_PENDING).map(&mut stall)).into_iter();
        endings.next().unwrap().await.unwrap_err();
        assert_eq!(start.elapsed(), Duration::ZERO);
        endings.next().unwrap().await.unwrap_err();
        assert_eq!(start.elapsed(), TIMEOUT);
    }
}
