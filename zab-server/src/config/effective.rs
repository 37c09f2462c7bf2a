//! A configuration written out again, with nothing left to defaults.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use super::{Config, Ensemble};
use crate::backends;

/// Sorted `key=value` lines under ZooKeeper's key names. Secrets are hidden.
impl Display for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { timing, clients, .. } = self;
        let mut lines = Lines::default();
        lines.set("dataDir", self.data_dir.display());
        lines.set("dataLogDir", self.data_log_dir.display());
        lines.set("zab.transport", name_of(self.transport, backends::TRANSPORTS));
        lines.set("zab.logStore", name_of(self.log_store, backends::LOG_STORES));
        if let Some(entries) = self.snapshot_entries {
            lines.set("zab.snapshotEntries", entries);
        }

        lines.set("tickTime", timing.tick.as_millis());
        lines.set("initLimit", timing.init_limit);
        lines.set("syncLimit", timing.sync_limit);
        lines.set("zab.heartbeatMs", timing.heartbeat.as_millis());
        lines.set("zab.peerTimeoutMs", timing.peer_timeout.as_millis());

        lines.set("clientPortAddress", &clients.endpoint.host);
        lines.set("clientPort", clients.endpoint.port);
        lines.set("minSessionTimeout", clients.min_session_timeout.as_millis());
        lines.set("maxSessionTimeout", clients.max_session_timeout.as_millis());
        lines.set("jute.maxbuffer", clients.max_frame_bytes);
        lines.set("maxClientCnxns", clients.max_connections_per_address);
        lines.set("skipACL", if clients.skip_acl { "yes" } else { "no" });
        lines.set("4lw.commands.whitelist", Vec::from_iter(clients.words.clone()).join(","));
        if clients.super_digest.is_some() {
            lines.set("DigestAuthenticationProvider.superDigest", "(hidden)");
        }

        lines.set("admin.enableServer", self.admin.is_some());
        if let Some(admin) = &self.admin {
            lines.set("admin.serverAddress", &admin.host);
            lines.set("admin.serverPort", admin.port);
        }
        if let Some(metrics) = &self.metrics {
            lines.set("metricsProvider.httpHost", &metrics.host);
            lines.set("metricsProvider.httpPort", metrics.port);
        }

        lines.describe(&self.ensemble);
        lines.0.iter().try_for_each(|(key, value)| writeln!(f, "{key}={}", value.escape_debug()))
    }
}

#[derive(Default)]
struct Lines(BTreeMap<String, String>);

impl Lines {
    fn set(&mut self, key: impl Into<String>, value: impl Display) {
        self.0.insert(key.into(), value.to_string());
    }

    fn describe(&mut self, ensemble: &Ensemble) {
        self.set("serverId", ensemble.id);
        self.set("standaloneEnabled", ensemble.is_standalone());
        if ensemble.is_standalone() {
            return;
        }
        self.set("reconfigEnabled", ensemble.reconfig_enabled);
        self.set("quorumListenOnAllIPs", ensemble.peer_policy.listens_everywhere);
        if ensemble.peer_policy.trusts_network {
            self.set("zab.peerSecurity", "none");
        }
        for (id, line) in &ensemble.servers {
            self.set(format!("server.{id}"), line);
        }
        if ensemble.votes.values().any(|vote| vote.group != 0 || vote.weight != 1) {
            for (id, vote) in &ensemble.votes {
                self.set(format!("weight.{id}"), vote.weight);
                let group = self.0.entry(format!("group.{}", vote.group));
                group.and_modify(|ids| *ids += &format!(":{id}")).or_insert(id.to_string());
            }
        }
    }
}

fn name_of<T: PartialEq>(kind: T, built: &[(&'static str, T)]) -> &'static str {
    built.iter().find(|(_, other)| *other == kind).expect("every kind has a name").0
}
