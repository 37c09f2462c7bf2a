//! `/metrics`, `/healthz` and `/readyz`.

use axum::Router;
use axum::http::{StatusCode, header};
use axum::routing::get;
use tokio::net::TcpListener;
use tokio::sync::watch;
use zab_core::Status;

use crate::backends::RenderMetrics;

const PROMETHEUS_TEXT: &str = "text/plain; version=0.0.4; charset=utf-8";

/// Answers requests until dropped.
pub(crate) async fn serve(
    listener: TcpListener,
    status: watch::Receiver<Status>,
    metrics: Option<RenderMetrics>,
) {
    let readiness = async move || match status.borrow().serving {
        true => (StatusCode::OK, "serving\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "not serving: no leader, or catching up\n"),
    };
    // A node that fails ends the process, so to answer at all is to be alive.
    let mut routes =
        Router::new().route("/healthz", get(async || "alive\n")).route("/readyz", get(readiness));
    if let Some(render) = metrics {
        let scrape = async move || ([(header::CONTENT_TYPE, PROMETHEUS_TEXT)], render());
        routes = routes.route("/metrics", get(scrape));
    }
    let _never = axum::serve(listener, routes).await;
}
