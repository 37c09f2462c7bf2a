//! Waiting on a condition, with a deadline.

use std::io;
use std::thread::sleep;
use std::time::{Duration, Instant};

/// How long anything that should happen may take. Generous, because only a failing test waits it out.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Polls until `probe` yields a value, for at most [`PATIENCE`]. `what` completes "waiting for".
pub fn wait_for<T>(what: &str, probe: impl FnMut() -> Option<T>) -> io::Result<T> {
    wait_within(PATIENCE, what, probe)
}

/// Polls until `condition` holds, for at most [`PATIENCE`].
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) -> io::Result<()> {
    wait_for(what, || condition().then_some(()))
}

/// Polls until `probe` yields a value, for at most `limit`.
pub fn wait_within<T>(
    limit: Duration,
    what: &str,
    mut probe: impl FnMut() -> Option<T>,
) -> io::Result<T> {
    let start = Instant::now();
    loop {
        if let Some(value) = probe() {
            return Ok(value);
        }
        let waited = start.elapsed();
        if waited > limit {
            let message = format!("gave up after {limit:?} of waiting for {what}");
            return Err(io::Error::new(io::ErrorKind::TimedOut, message));
        }
        // A pause in proportion to the wait keeps both the overshoot and the polling cost small.
        sleep((waited / 50).clamp(Duration::from_millis(2), Duration::from_millis(100)));
    }
}
