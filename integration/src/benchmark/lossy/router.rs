//! The device that delays and drops packets between the hosts, for kernels with no netem.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use tun_tap::Iface;

/// In each direction.
pub const DELAY: Duration = Duration::from_millis(20);
/// In each direction.
pub const LOSS: f64 = 0.01;

const MTU_BYTES: usize = 1500;
/// More than the router can move during one delay, so that this queue never sets the pace.
const QUEUE_PACKETS: usize = 1 << 16;

struct Packet {
    due: Instant,
    bytes: Vec<u8>,
}

/// Forwards between tunnel devices, each of which has one address, until the process ends.
pub struct Router {
    delivered: Arc<AtomicU64>,
}

impl Router {
    pub fn start(ports: Vec<(Ipv4Addr, Iface)>) -> Self {
        let (ports, delivered) = (Arc::new(ports), Arc::new(AtomicU64::new(0)));
        // Every packet waits equally long, so one queue keeps them in order.
        let (queue, queued) = mpsc::sync_channel(QUEUE_PACKETS);
        for index in 0..ports.len() {
            let (ports, queue) = (ports.clone(), queue.clone());
            thread::spawn(move || receive(&ports[index].1, &queue));
        }
        let count = delivered.clone();
        thread::spawn(move || deliver(queued, &ports, &count));
        Self { delivered }
    }

    /// How many packets have come out so far.
    pub fn delivered(&self) -> u64 {
        self.delivered.load(Ordering::Relaxed)
    }
}

fn receive(port: &Iface, queue: &SyncSender<Packet>) {
    let mut buffer = [0; MTU_BYTES];
    while let Ok(length) = port.recv(&mut buffer) {
        if fastrand::f64() >= LOSS {
            let packet = Packet { due: Instant::now() + DELAY, bytes: buffer[..length].to_vec() };
            queue.send(packet).expect("the router never stops");
        }
    }
}

fn deliver(queued: Receiver<Packet>, ports: &[(Ipv4Addr, Iface)], delivered: &AtomicU64) {
    for Packet { due, bytes } in queued {
        thread::sleep(due.saturating_duration_since(Instant::now()));
        let port = ports.iter().find(|(address, _)| is_for(*address, &bytes));
        if port.is_some_and(|(_, port)| port.send(&bytes).is_ok()) {
            delivered.fetch_add(1, Ordering::Relaxed);
        }
    }
}

fn is_for(address: Ipv4Addr, packet: &[u8]) -> bool {
    packet.get(16..20) == Some(&address.octets()) && packet[0] >> 4 == 4
}
