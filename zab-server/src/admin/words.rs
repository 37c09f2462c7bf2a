//! Four-letter words, in the shapes that ZooKeeper's tools and clients parse.

use std::collections::BTreeSet;
use std::time::Instant;

use tokio::sync::watch;
use zab_core::{Role, Status};

use crate::clients::{Service, Stats};
use crate::config::Config;

/// Clients decide what to send by ZooKeeper's version. Ours goes where it puts a commit hash.
const VERSION: &str =
    concat!("3.9.5-zab-", env!("CARGO_PKG_VERSION"), ", built on ", env!("ZAB_BUILT_ON"));
const NOT_SERVING: &str = "This ZooKeeper instance is not currently serving requests\n";
const ZOOKEEPERS_WORDS: [&str; 17] = [
    "conf", "cons", "crst", "dirs", "dump", "envi", "gtmk", "hash", "isro", "mntr", "ruok", "srst",
    "srvr", "stat", "wchc", "wchp", "wchs",
];

/// Answers the words of one server.
pub(crate) struct Words {
    allowed: BTreeSet<String>,
    standalone: bool,
    started: Instant,
    service: Service,
    status: watch::Receiver<Status>,
}

impl Words {
    pub fn new(config: &Config, service: Service, status: watch::Receiver<Status>) -> Self {
        Self {
            allowed: config.clients.words.clone(),
            standalone: config.ensemble.is_standalone(),
            started: Instant::now(),
            service,
            status,
        }
    }

    /// `None` if these bytes are not a word, and so are the length of a frame.
    pub fn answer(&self, bytes: [u8; 4]) -> Option<String> {
        let word = ZOOKEEPERS_WORDS.into_iter().find(|word| word.as_bytes() == bytes)?;
        if !self.allowed.contains(word) && !self.allowed.contains("*") {
            return Some(format!("{word} is not executed because it is not in the whitelist.\n"));
        }
        let status = self.status.borrow().clone();
        Some(match (word, self.mode(&status)) {
            ("ruok", _) => "imok".into(),
            ("envi", _) => envi(),
            ("isro", Some(_)) => "rw".into(),
            ("isro", None) => "null".into(),
            (_, None) => NOT_SERVING.into(),
            ("srvr", Some(mode)) => srvr(mode, &self.service.stats()),
            ("mntr", Some(mode)) => self.mntr(mode, &status, &self.service.stats()),
            _ => format!("{word} is not supported by zab-server; try srvr or mntr.\n"),
        })
    }

    /// A file with one server takes effect only once the others have been removed.
    fn is_standalone(&self, status: &Status) -> bool {
        self.standalone && status.membership.rosters().all(|roster| roster.0.len() == 1)
    }

    /// `None` unless the server is serving.
    fn mode(&self, status: &Status) -> Option<&'static str> {
        match status.role {
            _ if !status.serving => None,
            Role::Looking => None,
            Role::Leading if self.is_standalone(status) => Some("standalone"),
            Role::Leading => Some("leader"),
            Role::Following => Some("follower"),
            Role::Observing => Some("observer"),
        }
    }

    fn mntr(&self, mode: &str, status: &Status, stats: &Stats) -> String {
        let mut text = String::new();
        let mut add = |key, value: &dyn std::fmt::Display| text += &format!("zk_{key}\t{value}\n");
        add("version", &VERSION);
        add("server_state", &mode);
        add("avg_latency", &average_latency(stats));
        add("min_latency", &stats.latency_min.as_millis());
        add("max_latency", &stats.latency_max.as_millis());
        add("packets_received", &stats.packets_received);
        add("packets_sent", &stats.packets_sent);
        add("num_alive_connections", &stats.connections);
        add("outstanding_requests", &stats.outstanding);
        add("znode_count", &stats.node_count);
        add("watch_count", &stats.watches);
        add("ephemerals_count", &stats.ephemerals);
        add("approximate_data_size", &stats.approximate_data_size);
        add("global_sessions", &stats.sessions);
        add("uptime", &self.started.elapsed().as_millis());
        if !self.is_standalone(status) {
            let state = format!("{:?} - broadcast", status.role).to_lowercase();
            add("peer_state", &state);
            add("quorum_size", &status.membership.current.voters().count());
        }
        if mode == "leader" {
            add("learners", &(status.synced_followers + status.synced_observers));
            add("synced_followers", &status.synced_followers);
            add("synced_observers", &status.synced_observers);
        }
        text
    }
}

fn srvr(mode: &str, stats: &Stats) -> String {
    let Stats { packets_received, packets_sent, connections, outstanding, node_count, .. } = stats;
    format!(
        "Zookeeper version: {VERSION}\n\
         Latency min/avg/max: {min}/{average}/{max}\n\
         Received: {packets_received}\n\
         Sent: {packets_sent}\n\
         Connections: {connections}\n\
         Outstanding: {outstanding}\n\
         Zxid: {zxid:#x}\n\
         Mode: {mode}\n\
         Node count: {node_count}\n",
        min = stats.latency_min.as_millis(),
        average = average_latency(stats),
        max = stats.latency_max.as_millis(),
        zxid = u64::from(stats.last_zxid),
    )
}

/// In milliseconds.
fn average_latency(stats: &Stats) -> String {
    format!("{:.4}", stats.latency_avg.as_secs_f64() * 1000.0)
}

fn envi() -> String {
    let system = rustix::system::uname();
    format!(
        "Environment:\nzookeeper.version={VERSION}\nhost.name={}\nos.name={}\nos.arch={}\n\
         os.version={}\n",
        system.nodename().to_string_lossy(),
        system.sysname().to_string_lossy(),
        system.machine().to_string_lossy(),
        system.release().to_string_lossy(),
    )
}
