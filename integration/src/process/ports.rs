//! Loopback ports that no other test, test process or outgoing connection will take.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::ops::Range;

/// Below the kernel's ephemeral range, so no outgoing connection lands on a stopped server's port.
const RANGE: Range<u16> = 12_000..32_000;
const BLOCK: u16 = Ports::COUNT + 1;

/// A block of consecutive ports, reserved until dropped.
///
/// The reservation is a listener on the port just before the block, so the kernel arbitrates
/// between processes and a crashed test leaves nothing behind.
#[derive(Debug)]
pub struct Ports {
    first: u16,
    _reservation: TcpListener,
}

impl Ports {
    /// The number of ports in a block.
    pub const COUNT: u16 = 49;

    /// Reserves a block in which nothing is listening.
    pub fn reserve() -> io::Result<Self> {
        let mut blocks: Vec<u16> = RANGE.step_by(BLOCK.into()).collect();
        // Makes it unlikely that a block is used again while stray clients still dial it.
        fastrand::shuffle(&mut blocks);
        let reserved = blocks.into_iter().find_map(Self::try_reserve);
        reserved.ok_or_else(|| io::Error::other(format!("no free block of ports in {RANGE:?}")))
    }

    fn try_reserve(block: u16) -> Option<Self> {
        let ports = Self { first: block + 1, _reservation: listen(block).ok()? };
        (ports.first..block + BLOCK).all(|port| listen(port).is_ok()).then_some(ports)
    }

    /// The loopback address of the block's port number `index`, counting from 0.
    pub fn address(&self, index: u16) -> SocketAddr {
        assert!(index < Self::COUNT, "a block has only {} ports", Self::COUNT);
        (Ipv4Addr::LOCALHOST, self.first + index).into()
    }
}

fn listen(port: u16) -> io::Result<TcpListener> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port))
}
