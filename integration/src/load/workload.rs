//! What each connection sends, encoded before the clock starts.

use std::io::IoSlice;
use std::ops::Range;

use crate::client::{ANY_VERSION, CreateMode, Request};

/// The node that all of a workload's nodes are under.
pub(super) const ROOT: &str = "/load";

/// Xid, zxid and error.
const REPLY_HEADER_BYTES: usize = 16;
const STAT_BYTES: usize = 68;
pub(super) const LENGTH_BYTES: usize = 4;

/// What the requests do.
#[derive(Clone, Copy, Debug)]
pub enum Operation {
    /// setData, on nodes that all connections share.
    Set,
    /// getData, on the same.
    Get,
    /// Nine getData, then one setData.
    Mixed,
    /// Each connection creates its share of the nodes, and then has finished.
    Create,
    /// Each connection creates a node of its own and deletes it again.
    Churn,
}

/// A closed-loop load.
#[derive(Clone, Copy, Debug)]
pub struct Workload {
    /// What the requests do.
    pub operation: Operation,
    /// Connections, each with its own session.
    pub connections: usize,
    /// Unanswered requests on each connection.
    pub window: usize,
    /// The size of a value. Values are random, so they do not compress.
    pub value_bytes: usize,
    /// How many nodes the requests are spread over.
    pub nodes: usize,
}

impl Workload {
    /// The nodes that must exist before the load starts, parents first.
    pub(super) fn fixtures(&self) -> Vec<String> {
        let count = match self.operation {
            Operation::Set | Operation::Get | Operation::Mixed => self.nodes,
            Operation::Create | Operation::Churn => self.connections,
        };
        std::iter::once(ROOT.to_owned()).chain((0..count).map(fixture)).collect()
    }

    /// The node that a [`Operation::Create`] load creates last on its last connection.
    pub fn last_created(&self) -> String {
        owned_node(self.connections - 1, self.nodes / self.connections - 1)
    }

    pub(super) fn script(&self, connection: usize) -> Script {
        let mut script = Script::new(self.value_bytes, connection as u64);
        let own_nodes = (0..self.nodes / self.connections).map(|n| owned_node(connection, n));
        match self.operation {
            Operation::Set => script.visit(self.nodes, |_| true),
            Operation::Get => script.visit(self.nodes, |_| false),
            Operation::Mixed => script.visit(self.nodes, |step| step % 10 == 9),
            Operation::Create => {
                script.repeats = false;
                own_nodes.for_each(|path| script.create(&path));
            }
            Operation::Churn => own_nodes.for_each(|path| {
                script.create(&path);
                script.push(&Request::delete(&path, ANY_VERSION), 0);
            }),
        }
        script
    }
}

fn fixture(index: usize) -> String {
    format!("{ROOT}/{index:04}")
}

fn owned_node(connection: usize, index: usize) -> String {
    format!("{}/n{index:07}", fixture(connection))
}

/// One connection's requests, back to back and ready for the socket. Step `n` has xid `n + 1`.
#[derive(Debug)]
pub(super) struct Script {
    frames: Vec<u8>,
    /// Where each step's frame starts.
    offsets: Vec<usize>,
    /// The length field of each step's reply.
    pub reply_lengths: Vec<u32>,
    /// Whether the first step follows the last.
    pub repeats: bool,
    value: Vec<u8>,
    rng: fastrand::Rng,
}

impl Script {
    fn new(value_bytes: usize, seed: u64) -> Self {
        Self {
            frames: Vec::new(),
            offsets: Vec::new(),
            reply_lengths: Vec::new(),
            repeats: true,
            value: vec![0; value_bytes],
            rng: fastrand::Rng::with_seed(seed),
        }
    }

    /// Reads or writes each shared node once, in an order of this connection's own.
    fn visit(&mut self, nodes: usize, is_write: impl Fn(usize) -> bool) {
        let mut paths: Vec<String> = (0..nodes).map(fixture).collect();
        self.rng.shuffle(&mut paths);
        for (step, path) in paths.iter().enumerate() {
            if is_write(step) {
                let request = Request::set_data(path, self.fresh_value(), ANY_VERSION);
                self.push(&request, STAT_BYTES);
            } else {
                let body_bytes = LENGTH_BYTES + self.value.len() + STAT_BYTES;
                self.push(&Request::get_data(path, false), body_bytes);
            }
        }
    }

    fn create(&mut self, path: &str) {
        let request = Request::create(path, self.fresh_value(), CreateMode::Persistent);
        self.push(&request, LENGTH_BYTES + path.len());
    }

    fn fresh_value(&mut self) -> &[u8] {
        self.rng.fill(&mut self.value);
        &self.value
    }

    fn push(&mut self, request: &Request, reply_body_bytes: usize) {
        self.offsets.push(self.frames.len());
        self.frames.extend(request.frame(self.offsets.len() as i32));
        self.reply_lengths.push((REPLY_HEADER_BYTES + reply_body_bytes) as u32);
    }

    pub fn steps(&self) -> usize {
        self.offsets.len()
    }

    /// How many bytes the first `requests` requests take, counting repeats.
    pub fn position_after(&self, requests: usize) -> usize {
        requests / self.steps() * self.frames.len() + self.offsets[requests % self.steps()]
    }

    /// The bytes between two positions, up to one repeat's worth.
    pub fn slices(&self, positions: Range<usize>) -> [IoSlice<'_>; 2] {
        let (wrapped, ahead) = self.frames.split_at(positions.start % self.frames.len());
        let ahead = &ahead[..positions.len().min(ahead.len())];
        let wrapped = &wrapped[..(positions.len() - ahead.len()).min(wrapped.len())];
        [IoSlice::new(ahead), IoSlice::new(wrapped)]
    }
}
