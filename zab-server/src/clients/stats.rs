//! Figures for monitoring.

use std::time::Duration;

use zab_core::Zxid;

/// What `srvr` and `mntr` report. Counts run from the start of the process.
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
    pub received: u64,
    pub events: u64,
    pub replies: u64,
    pub latency_total: Duration,
    pub latency_min: Option<Duration>,
    pub latency_max: Duration,
}

impl Traffic {
    #[inline]
    pub fn count_reply(&mut self, latency: Duration) {
        self.replies += 1;
        self.latency_total += latency;
        self.latency_min = Some(self.latency_min.map_or(latency, |min| min.min(latency)));
        self.latency_max = self.latency_max.max(latency);
    }

    pub fn add(&mut self, other: &Self) {
        self.received += other.received;
        self.events += other.events;
        self.replies += other.replies;
        self.latency_total += other.latency_total;
        self.latency_min = self.latency_min.into_iter().chain(other.latency_min).min();
        self.latency_max = self.latency_max.max(other.latency_max);
    }
}
