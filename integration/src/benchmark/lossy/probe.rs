//! Measures the network itself, to show what the servers really had.

use std::io;
use std::net::UdpSocket;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use super::network::Network;

const PROBE_INTERVAL: Duration = Duration::from_millis(10);
/// A probe that has not returned after this long is lost.
const PATIENCE: Duration = Duration::from_millis(500);
const FLOOD_TIME: Duration = Duration::from_secs(1);

/// The network during some span of time.
pub struct Conditions {
    /// Sorted, and not empty.
    round_trips: Vec<Duration>,
    /// The share of probes that did not return.
    pub loss: f64,
    /// Through the router.
    pub packets_per_second: f64,
}

impl Conditions {
    pub fn round_trip(&self, percentile: usize) -> Duration {
        self.round_trips[self.round_trips.len() * percentile / 100]
    }
}

/// Runs `work` while probes cross the router and return.
pub fn during<T>(network: &Network, work: impl FnOnce() -> T) -> io::Result<(T, Conditions)> {
    let [near, far] = network.socket_pair()?;
    near.set_read_timeout(Some(PATIENCE))?;
    far.set_read_timeout(Some(PATIENCE))?;
    let (start, before, done) =
        (Instant::now(), network.router.delivered(), AtomicBool::new(false));
    thread::scope(|scope| {
        scope.spawn(|| each_probe(&far, &done, |probe| drop(far.send(&probe))));
        let sender = scope.spawn(|| {
            let mut sent = 0;
            while !done.load(Ordering::Relaxed) {
                sent += usize::from(near.send(&start.elapsed().as_nanos().to_le_bytes()).is_ok());
                thread::sleep(PROBE_INTERVAL);
            }
            sent
        });
        let receiver = scope.spawn(|| {
            let mut round_trips = Vec::new();
            each_probe(&near, &done, |probe| {
                let sent_at = Duration::from_nanos_u128(u128::from_le_bytes(probe));
                round_trips.push(start.elapsed() - sent_at);
            });
            round_trips
        });

        let outcome = work();
        let packets = network.router.delivered() - before;
        let packets_per_second = packets as f64 / start.elapsed().as_secs_f64();
        done.store(true, Ordering::Relaxed);
        let sent = sender.join().expect("probing does not panic");
        let mut round_trips = receiver.join().expect("probing does not panic");
        if round_trips.is_empty() {
            return Err(io::Error::other("no probe came back through the router"));
        }
        round_trips.sort();
        let loss = 1.0 - round_trips.len() as f64 / sent as f64;
        Ok((outcome, Conditions { round_trips, loss, packets_per_second }))
    })
}

/// Ends at the first silence after `done`.
fn each_probe(socket: &UdpSocket, done: &AtomicBool, mut take: impl FnMut([u8; 16])) {
    let mut probe = [0; 16];
    loop {
        match socket.recv(&mut probe) {
            Ok(_) => take(probe),
            Err(_) if done.load(Ordering::Relaxed) => return,
            Err(_) => {}
        }
    }
}

/// How many full-sized packets the router can move in a second.
pub fn capacity(network: &Network) -> io::Result<f64> {
    let [near, _far] = network.socket_pair()?;
    let (start, before) = (Instant::now(), network.router.delivered());
    while start.elapsed() < FLOOD_TIME {
        near.send(&[0; 1400])?;
    }
    let rate = (network.router.delivered() - before) as f64 / start.elapsed().as_secs_f64();
    // What is still queued must not disturb the next measurement.
    let mut seen = 0;
    while std::mem::replace(&mut seen, network.router.delivered()) != seen {
        thread::sleep(PATIENCE);
    }
    Ok(rate)
}
