//! Notices that files have changed, and loads them again.

use std::fmt::Display;
use std::path::PathBuf;
use std::time::Duration;

use tokio::sync::watch;

use super::store::read_file;

const POLL_INTERVAL: Duration = Duration::from_millis(500);

/// Calls `load` now, and again whenever the content of `files` changes, for as long as a receiver
/// lives. A later failure is logged and leaves the last value in place.
///
/// Content is compared because events and dates miss a swapped symbolic link, which is how
/// Kubernetes renews a secret.
pub fn watch_files<T: Send + Sync + 'static, E: Display>(
    files: Vec<PathBuf>,
    load: impl Fn() -> Result<T, E> + Send + 'static,
) -> Result<watch::Receiver<T>, E> {
    // Read ahead of each load, so that a change during the load is noticed next time.
    let mut seen = contents(&files);
    let (sender, receiver) = watch::channel(load()?);
    std::thread::spawn(move || {
        while !sender.is_closed() {
            std::thread::sleep(POLL_INTERVAL);
            let now = contents(&files);
            if now == seen || sender.is_closed() {
                continue;
            }
            seen = now;
            match load() {
                Ok(loaded) => {
                    sender.send_replace(loaded);
                    tracing::info!("reloaded {files:?}");
                }
                Err(error) => tracing::warn!("keeping the keys loaded earlier: {error}"),
            }
        }
    });
    Ok(receiver)
}

fn contents(files: &[PathBuf]) -> Vec<Option<Vec<u8>>> {
    files.iter().map(|file| read_file(file).ok()).collect()
}
