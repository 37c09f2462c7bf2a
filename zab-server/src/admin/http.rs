//! `/metrics`, `/healthz`, `/readyz`, `/transfer`, and the way to ZooKeeper's commands.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::Router;
use axum::extract::{Path, Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::routing::{get, post};
use tokio::net::TcpListener;
use zab_core::{ControlError, Node, Role, ServerId};

use super::{Facts, Token, commands, listener};
use crate::backends::RenderMetrics;

/// Bounds the wait for a successor, which would last for as long as there is no quorum.
pub(crate) const TRANSFER_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) const NEEDS_CREDENTIAL: &str = "this needs `Authorization: Bearer` and the text of \
    zab/admin.token in dataDir, or `Authorization: digest` and the super user's name:password";

const PROMETHEUS_TEXT: &str = "text/plain; version=0.0.4; charset=utf-8";

type Answer = (StatusCode, String);

/// What a server says over HTTP.
pub(crate) struct Site {
    metrics: Option<RenderMetrics>,
    /// Unset while the server reads its snapshot and log.
    running: OnceLock<Running>,
}

pub(super) struct Running {
    node: Node<()>,
    token: Token,
    pub facts: Arc<Facts>,
}

impl Running {
    /// Whether a request may change things.
    pub fn trusts(&self, headers: &HeaderMap) -> bool {
        let Some(presented) = headers.get(header::AUTHORIZATION) else { return false };
        match presented.as_bytes().strip_prefix(b"digest ") {
            Some(credential) => self.facts.service.is_super_user(credential),
            None => self.token.is_presented_in(presented.as_bytes()),
        }
    }
}

impl Site {
    pub fn new(metrics: Option<RenderMetrics>) -> Arc<Self> {
        Arc::new(Self { metrics, running: OnceLock::new() })
    }

    /// Ends the start-up.
    pub fn attach(&self, node: Node<()>, token: Token, facts: Arc<Facts>) {
        self.running.get_or_init(|| Running { node, token, facts });
    }

    /// Answers the requests that change nothing, until dropped.
    pub async fn serve_monitoring(self: Arc<Self>, port: TcpListener) {
        listener::serve(port, self.monitoring().with_state(self)).await;
    }

    /// Answers all requests, until dropped.
    pub async fn serve_admin(self: Arc<Self>, port: TcpListener, command_url: String) {
        // Not a route, since the operator's choice of path could collide with one.
        let commands = async move |State(site): State<Arc<Self>>, request: Request| {
            commands::respond(&command_url, site.running.get(), request).await
        };
        let routes = self.monitoring().route("/transfer", post(transfer));
        let routes = routes.route("/transfer/{to}", post(transfer)).fallback(commands);
        listener::serve(port, routes.with_state(self)).await;
    }

    fn monitoring(&self) -> Router<Arc<Self>> {
        // A node that fails ends the process, so to answer at all is to be alive.
        let routes = Router::new()
            .route("/healthz", get(async || "alive\n"))
            .route("/readyz", get(readiness));
        let Some(render) = self.metrics else { return routes };
        routes.route(
            "/metrics",
            get(async move || ([(header::CONTENT_TYPE, PROMETHEUS_TEXT)], render())),
        )
    }

    fn running(&self) -> Result<&Running, Answer> {
        let starting = "not serving: reading the snapshot and the log";
        self.running.get().ok_or_else(|| answer(StatusCode::SERVICE_UNAVAILABLE, starting))
    }
}

async fn readiness(State(site): State<Arc<Site>>) -> Result<&'static str, Answer> {
    let node = &site.running()?.node;
    let unready = "not serving: no leader, catching up, or not a member";
    let serving = node.status().borrow().serving;
    serving.then_some("serving\n").ok_or_else(|| answer(StatusCode::SERVICE_UNAVAILABLE, unready))
}

async fn transfer(
    State(site): State<Arc<Site>>,
    to: Option<Path<u64>>,
    headers: HeaderMap,
) -> Result<String, Answer> {
    let running @ Running { node, .. } = site.running()?;
    if !running.trusts(&headers) {
        return Err(answer(StatusCode::FORBIDDEN, NEEDS_CREDENTIAL));
    }
    let hand_over = node.hand_over(to.map(|Path(id)| ServerId(id)));
    let outcome = tokio::time::timeout(TRANSFER_TIMEOUT, hand_over).await;

    let status = node.status().borrow().clone();
    let leader =
        status.leader.map_or("there is no leader".into(), |id| format!("server {id} leads"));
    let problem = match outcome.unwrap_or(Err(ControlError::Interrupted)) {
        Ok(()) => return Ok(format!("{leader}\n")),
        Err(ControlError::Refused(_)) if status.role != Role::Leading => {
            "this server does not lead, and only the leader can hand over".into()
        }
        Err(error) => error.to_string(),
    };
    Err(answer(StatusCode::CONFLICT, &format!("{problem}; {leader}")))
}

fn answer(status: StatusCode, line: &str) -> Answer {
    (status, format!("{line}\n"))
}
