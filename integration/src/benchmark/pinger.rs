//! An idle client on each server, as any real ensemble has.
//!
//! ZooKeeper 3.8.0's commit processor looks at its queues before it takes its lock, so it can sleep
//! through a request until the next one arrives. Real clients' pings wake it. Ours never ping, so
//! without this a lone writer would now and then hang until its session expired.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::sleep;
use std::time::Duration;

use crate::client::Client;

const INTERVAL: Duration = Duration::from_millis(50);

/// Pings `server`, through any outage, until `done` is set and the server has answered or died.
pub fn ping_until(done: &AtomicBool, server: SocketAddr) {
    let mut client = None;
    while !done.load(Ordering::Relaxed) {
        client = client.or_else(|| Client::connect(server).ok());
        client.take_if(|client| client.ping().is_err());
        sleep(INTERVAL);
    }
}
