//! The Prometheus recorder.

use std::sync::OnceLock;
use std::thread;
use std::time::Duration;

use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};

use super::RenderMetrics;

const BUCKET_SECONDS: [f64; 17] = [
    50e-6, 100e-6, 250e-6, 500e-6, 1e-3, 2.5e-3, 5e-3, 10e-3, 25e-3, 50e-3, 0.1, 0.25, 0.5, 1.0,
    2.5, 5.0, 10.0,
];

/// An observation takes 16 bytes until upkeep counts it into its bucket, so a million a second
/// come to under 2 MiB.
const UPKEEP_INTERVAL: Duration = Duration::from_millis(100);

static HANDLE: OnceLock<PrometheusHandle> = OnceLock::new();

/// `None` if the process has a recorder already.
pub(super) fn install() -> Option<RenderMetrics> {
    let builder = PrometheusBuilder::new().set_buckets(&BUCKET_SECONDS).expect("there are buckets");
    let installed = builder.install_recorder().ok()?;
    let handle = HANDLE.get_or_init(|| installed);
    // On a thread of its own, so that counting never holds up a task that serves clients.
    let upkeep = move || {
        loop {
            thread::sleep(UPKEEP_INTERVAL);
            handle.run_upkeep();
        }
    };
    thread::Builder::new().name("zab-metrics".into()).spawn(upkeep).expect("a thread can start");
    Some(|| HANDLE.wait().render())
}
