//! Figures for monitoring.

use std::time::Duration;

use zab_core::Zxid;

/// What `srvr` and `mntr` report. Counts run from the start of the process, or the last reset.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
#[non_exhaustive]
pub struct Stats {
    /// The last change applied.
    pub last_zxid: Zxid,
    /// The nodes, with the root counted twice as ZooKeeper does.
    pub node_count: u64,
    /// The ephemeral nodes.
    pub ephemerals: u64,
    /// The size of all names and data, in bytes.
    pub approximate_data_size: u64,
    /// The sessions of the whole ensemble.
    pub sessions: u64,
    /// The watches of this server's connections.
    pub watches: u64,
    /// This server's connections.
    pub connections: u64,
    /// Requests that are accepted and not yet answered.
    pub outstanding: u64,
    /// Frames received.
    pub packets_received: u64,
    /// Frames sent, watch events included.
    pub packets_sent: u64,
    /// The least time from accepting a request to queueing its reply.
    pub latency_min: Duration,
    /// The mean. A read that waits for nothing counts as zero.
    pub latency_avg: Duration,
    /// The greatest.
    pub latency_max: Duration,
}

/// One connection's counts, or a sum of them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Traffic {
    /// Frames received.
    pub received: u64,
    /// Watch events sent.
    pub events: u64,
    /// Replies sent.
    pub replies: u64,
    /// The sum of their latencies.
    pub latency_total: Duration,
    /// The least, once there is one.
    pub latency_min: Option<Duration>,
    /// The greatest.
    pub latency_max: Duration,
    /// The latest. Sums leave it out.
    pub latency_last: Duration,
}

impl Traffic {
    /// Frames sent.
    pub fn sent(&self) -> u64 {
        self.replies + self.events
    }

    /// The mean latency of the replies.
    pub fn latency_avg(&self) -> Duration {
        self.latency_total.div_f64(self.replies.max(1) as f64)
    }

    #[inline]
    pub(super) fn count_reply(&mut self, latency: Duration) {
        self.replies += 1;
        self.latency_last = latency;
        self.latency_total += latency;
        self.latency_min = Some(self.latency_min.map_or(latency, |min| min.min(latency)));
        self.latency_max = self.latency_max.max(latency);
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.received += other.received;
        self.events += other.events;
        self.replies += other.replies;
        self.latency_total += other.latency_total;
        self.latency_min = self.latency_min.into_iter().chain(other.latency_min).min();
        self.latency_max = self.latency_max.max(other.latency_max);
    }
}

/// The last request that a connection has had answered.
#[derive(Clone, Copy, Debug, Default)]
pub struct LastReply {
    /// The last that was an ordinary one, as a ping's is not.
    pub xid: i32,
    /// 0 until there is a request after the handshake.
    pub opcode: i32,
    /// What the reply carried.
    pub zxid: Zxid,
    pub(super) at: Duration,
}

impl LastReply {
    #[inline]
    pub(super) fn note(&mut self, xid: i32, opcode: i32, zxid: Zxid, at: Duration) {
        *self = Self { xid: if xid < 0 { self.xid } else { xid }, opcode, zxid, at };
    }
}
