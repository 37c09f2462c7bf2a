//! Reads `zoo.cfg`, `myid` and `-D` flags. Nothing here binds, resolves or writes.

mod effective;
mod endpoint;
mod ensemble;
mod error;
mod leftovers;
mod ports;
mod properties;
mod server_line;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use endpoint::Endpoint;
pub use ensemble::{Ensemble, PeerPolicy};
pub use error::ConfigError;
use properties::{Properties, Setting};
pub use server_line::ServerLine;

use crate::backends::{self, LogStoreKind, TransportKind};

/// All that we write goes in a directory of this name, under `dataDir` or `dataLogDir`.
pub(crate) const OWN_DIR: &str = "zab";
/// Where ZooKeeper keeps its own data, under the same two.
pub(crate) const ZOOKEEPERS_DIR: &str = "version-2";

const MAX_FRAME_BYTES: u64 = 32 << 20;
const PROMETHEUS_PROVIDER: &str =
    "org.apache.zookeeper.metrics.prometheus.PrometheusMetricsProvider";

/// Everything that one server runs with, validated and with defaults filled in.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Config {
    /// Holds `myid`, and our snapshots under `zab/`.
    pub data_dir: PathBuf,
    /// Holds our log under `zab/`.
    pub data_log_dir: PathBuf,
    /// The servers.
    pub ensemble: Ensemble,
    /// The protocol's clocks.
    pub timing: Timing,
    /// The client port and its rules.
    pub clients: Clients,
    /// The HTTP port, unless it is turned off.
    pub admin: Option<Endpoint>,
    /// A second HTTP port, where ZooKeeper's Prometheus provider would listen.
    pub metrics: Option<Endpoint>,
    /// How peers talk.
    pub transport: TransportKind,
    /// What keeps the log.
    pub log_store: LogStoreKind,
    /// Overrides the number of entries between snapshots.
    pub snapshot_entries: Option<u64>,
    /// Keys that mean something only to the Java implementation.
    pub ignored: Vec<String>,
    /// Settings that do not do what they seem to.
    pub warnings: Vec<String>,
}

/// How long things may take.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Timing {
    /// `tickTime`: the unit of the two limits and of the default session timeouts.
    pub tick: Duration,
    /// `initLimit`: the ticks for which catching up may make no progress.
    pub init_limit: u32,
    /// `syncLimit`: the ticks for which a disk or a link may stall.
    pub sync_limit: u32,
    /// `zab.heartbeatMs`.
    pub heartbeat: Duration,
    /// `zab.peerTimeoutMs`.
    pub peer_timeout: Duration,
}

/// What clients may do.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Clients {
    /// Where they connect.
    pub endpoint: Endpoint,
    /// `minSessionTimeout`.
    pub min_session_timeout: Duration,
    /// `maxSessionTimeout`.
    pub max_session_timeout: Duration,
    /// `jute.maxbuffer`.
    pub max_frame_bytes: usize,
    /// `maxClientCnxns`, where 0 is no limit.
    pub max_connections_per_address: usize,
    /// `skipACL`.
    pub skip_acl: bool,
    /// The digest identity that passes every ACL check.
    pub super_digest: Option<String>,
    /// The four-letter words that are answered. `*` stands for all.
    pub words: BTreeSet<String>,
}

impl Config {
    /// Reads `file`. `jvm_flags` are arguments meant for Java, of which `-Dname=value` count.
    pub fn load(file: &Path, jvm_flags: &[String]) -> Result<Self, ConfigError> {
        let properties = &mut Properties::read(file)?;
        properties.add_flags(jvm_flags);

        let data_dir = properties
            .get("dataDir", Setting::path)?
            .ok_or_else(|| properties.missing("dataDir", "/var/lib/zookeeper"))?;
        let ensemble = Ensemble::read(properties, &data_dir)?;
        let timing = Timing::read(properties)?;
        let mut config = Self {
            data_log_dir: properties.get("dataLogDir", Setting::path)?.unwrap_or(data_dir.clone()),
            clients: Clients::read(properties, &ensemble, timing.tick)?,
            admin: read_admin(properties)?,
            metrics: read_metrics(properties)?,
            transport: read_backend(properties, "zab.transport", backends::TRANSPORTS)?,
            log_store: read_backend(properties, "zab.logStore", backends::LOG_STORES)?,
            snapshot_entries: properties.get("zab.snapshotEntries", Setting::positive)?,
            // After every feature has taken its keys.
            ignored: leftovers::judge(properties)?,
            warnings: std::mem::take(&mut properties.warnings),
            data_dir,
            ensemble,
            timing,
        };
        config.warn_of_zookeepers_data();
        ports::clash(&config).map_or(Ok(config), |problem| Err(properties.error(problem)))
    }

    /// The part that the replication protocol needs.
    pub fn node(&self) -> zab_core::Config {
        let mut node = zab_core::Config::new(self.ensemble.id, self.ensemble.roster());
        node.heartbeat = self.timing.heartbeat;
        node.peer_timeout = self.timing.peer_timeout;
        node.stall_timeout = self.timing.tick * self.timing.sync_limit;
        node.sync_timeout = self.timing.tick * self.timing.init_limit;
        node.snapshot_entries = self.snapshot_entries;
        node.adopts_edited_roster = !self.ensemble.reconfig_enabled;
        node
    }

    /// Without our own data beside it, start-up stops instead.
    fn warn_of_zookeepers_data(&mut self) {
        for dir in BTreeSet::from([&self.data_dir, &self.data_log_dir]) {
            let theirs = dir.join(ZOOKEEPERS_DIR);
            if theirs.exists() && dir.join(OWN_DIR).exists() {
                self.warnings.push(format!(
                    "{theirs:?} holds ZooKeeper's data, which is ignored: only what is in \
                     {OWN_DIR}/ is served; move it away to end this warning"
                ));
            }
        }
    }
}

impl Timing {
    fn read(properties: &mut Properties) -> Result<Self, ConfigError> {
        let mut get = |key, default| {
            properties.get(key, Setting::positive).map(|value| value.unwrap_or(default))
        };
        let (heartbeat, peer_timeout) =
            (get("zab.heartbeatMs", 100)?, get("zab.peerTimeoutMs", 1000)?);
        let timing = Self {
            tick: Duration::from_millis(get("tickTime", 3000)?),
            init_limit: get("initLimit", 10)? as u32,
            sync_limit: get("syncLimit", 5)? as u32,
            heartbeat: Duration::from_millis(heartbeat),
            peer_timeout: Duration::from_millis(peer_timeout),
        };
        if peer_timeout < 3 * heartbeat {
            return Err(properties.error(format!(
                "with zab.heartbeatMs={heartbeat} and zab.peerTimeoutMs={peer_timeout}, one late \
                 beat would cause an election; make the timeout at least three beats"
            )));
        }
        Ok(timing)
    }
}

impl Clients {
    fn read(
        properties: &mut Properties,
        ensemble: &Ensemble,
        tick: Duration,
    ) -> Result<Self, ConfigError> {
        let mut session_timeout = |key, default_ticks: u32| {
            let Some(setting) = properties.take(key).filter(|it| it.value != "-1") else {
                return Ok(tick * default_ticks);
            };
            setting.positive().map(Duration::from_millis)
        };
        let (min, max) =
            (session_timeout("minSessionTimeout", 2)?, session_timeout("maxSessionTimeout", 20)?);
        if min > max {
            return Err(properties.error(format!(
                "minSessionTimeout={} is above maxSessionTimeout={}; change one",
                min.as_millis(),
                max.as_millis()
            )));
        }
        let max_frame = properties.get("jute.maxbuffer", |it| it.number(1024..=MAX_FRAME_BYTES))?;
        let per_address = properties.get("maxClientCnxns", |it| it.number(0..=i32::MAX as u64))?;
        let mut words = properties.get("4lw.commands.whitelist", read_words)?.unwrap_or_default();
        words.insert("srvr".into());
        Ok(Self {
            endpoint: read_client_endpoint(properties, ensemble)?,
            min_session_timeout: min,
            max_session_timeout: max,
            max_frame_bytes: max_frame.unwrap_or(0xf_ffff) as usize,
            max_connections_per_address: per_address.unwrap_or(60) as usize,
            skip_acl: properties.get("skipACL", read_skip_acl)?.unwrap_or(false),
            super_digest: properties
                .get("DigestAuthenticationProvider.superDigest", read_digest)?,
            words,
        })
    }
}

/// The client port can be given by its own keys, in this server's line, or both ways.
fn read_client_endpoint(
    properties: &mut Properties,
    ensemble: &Ensemble,
) -> Result<Endpoint, ConfigError> {
    let id = ensemble.id;
    let in_line = ensemble.servers.get(&id).and_then(|line| line.client.clone());
    let disagrees = |setting: &Setting, endpoint: &Endpoint| {
        setting.error(format!("server.{id} puts clients on {endpoint}; make the two agree"))
    };
    let mut endpoint = match (properties.take("clientPort"), in_line) {
        (Some(port), Some(endpoint)) if port.port()? != endpoint.port => {
            return Err(disagrees(&port, &endpoint));
        }
        (_, Some(endpoint)) => endpoint,
        (Some(port), None) => Endpoint::new(None, port.port()?),
        (None, None) => return Err(properties.missing("clientPort", "2181")),
    };
    if let Some(address) = properties.take("clientPortAddress") {
        let host = address.host()?;
        if endpoint::is_wildcard(&endpoint.host) {
            endpoint.host = host;
        } else if !endpoint::is_wildcard(&host) && host != endpoint.host {
            return Err(disagrees(&address, &endpoint));
        }
    }
    Ok(endpoint)
}

fn read_words(setting: &Setting) -> Result<BTreeSet<String>, ConfigError> {
    let words = setting.value.split(',').map(str::trim).filter(|word| !word.is_empty());
    let check = |word: &str| match word == "*" || word.bytes().all(|b| b.is_ascii_lowercase()) {
        true => Ok(word.to_owned()),
        false => Err(setting.expected("* or lower-case words between commas, as in ruok,mntr")),
    };
    words.map(check).collect()
}

/// ZooKeeper takes `true` and `YES` for no. Whoever wrote those may have meant either.
fn read_skip_acl(setting: &Setting) -> Result<bool, ConfigError> {
    match setting.value.as_str() {
        "yes" => Ok(true),
        "no" | "false" => Ok(false),
        _ => Err(setting.expected("yes or no")),
    }
}

fn read_digest(setting: &Setting) -> Result<String, ConfigError> {
    match setting.value.split_once(':') {
        Some(_) => Ok(setting.value.clone()),
        None => Err(setting.expected("user:digest")),
    }
}

fn read_admin(properties: &mut Properties) -> Result<Option<Endpoint>, ConfigError> {
    if properties.get("admin.enableServer", Setting::boolean)? == Some(false) {
        return Ok(None);
    }
    let host = properties.get("admin.serverAddress", Setting::host)?;
    let port = properties.get("admin.serverPort", Setting::port)?;
    Ok(Some(Endpoint::new(host, port.unwrap_or(8080))))
}

fn read_metrics(properties: &mut Properties) -> Result<Option<Endpoint>, ConfigError> {
    let provider = properties.take("metricsProvider.className");
    let default_port = provider.filter(|class| class.value == PROMETHEUS_PROVIDER).map(|_| 7000);
    let host = properties.get("metricsProvider.httpHost", Setting::host)?;
    let port = properties.get("metricsProvider.httpPort", Setting::port)?.or(default_port);
    if port.is_some() && !backends::PROMETHEUS {
        return Err(properties.error(
            "metricsProvider asks for metrics, which this build lacks; rebuild with `--features \
             prometheus`, or remove those keys",
        ));
    }
    Ok(port.map(|port| Endpoint::new(host, port)))
}

/// The first backend that was built is the default.
fn read_backend<T: Copy>(
    properties: &mut Properties,
    key: &str,
    built: &[(&str, T)],
) -> Result<T, ConfigError> {
    let chosen = properties.get(key, |setting| {
        setting.choice(built).map_err(|error| {
            setting.error(format!("this build has no such backend; {}", error.problem))
        })
    })?;
    Ok(chosen.unwrap_or(built[0].1))
}
