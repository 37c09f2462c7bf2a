//! The client port and its rules.

use std::collections::BTreeSet;
use std::num::NonZeroU32;
use std::time::Duration;

use super::properties::Properties;
use super::setting::Setting;
use super::{ConfigError, Endpoint, Ensemble, endpoint};
use crate::tree::Rules;

const MAX_FRAME_BYTES: u64 = 32 << 20;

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
    /// `extendedTypesEnabled`, `enforceQuota` and `znode.container.*`.
    pub rules: Rules,
}

impl Clients {
    pub(super) fn read(
        properties: &mut Properties,
        ensemble: &Ensemble,
        tick: Duration,
    ) -> Result<Self, ConfigError> {
        let mut session_timeout = |key, default_ticks: u32| {
            let default = (tick * default_ticks).as_millis() as u64;
            let read = |it: &Setting| if it.value == "-1" { Ok(default) } else { it.positive() };
            properties.get_or(key, default, read).map(Duration::from_millis)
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
        let max_frame = properties
            .get_or("jute.maxbuffer", 0xf_ffff, |it| it.number(1024..=MAX_FRAME_BYTES))?;
        let per_address =
            properties.get_or("maxClientCnxns", 60, |it| it.number(0..=i32::MAX as u64))?;
        let mut words = properties.get("4lw.commands.whitelist", read_words)?.unwrap_or_default();
        words.insert("srvr".into());
        properties.show("4lw.commands.whitelist", Vec::from_iter(words.clone()).join(","));
        Ok(Self {
            endpoint: read_client_endpoint(properties, ensemble)?,
            min_session_timeout: min,
            max_session_timeout: max,
            max_frame_bytes: max_frame as usize,
            max_connections_per_address: per_address as usize,
            skip_acl: properties.get_or("skipACL", "no", read_skip_acl)? == "yes",
            super_digest: properties
                .get("DigestAuthenticationProvider.superDigest", read_digest)?,
            words,
            rules: read_rules(properties)?,
        })
    }
}

/// The client port can be given by its own keys, in this server's line, or both ways.
fn read_client_endpoint(
    properties: &mut Properties,
    ensemble: &Ensemble,
) -> Result<Endpoint, ConfigError> {
    let id = ensemble.id;
    let line = ensemble.servers.get(&id);
    if line.is_some_and(|line| line.secure_client.is_some()) {
        let problem =
            format!("TLS for clients is not supported; remove the last port of server.{id}");
        return Err(properties.error(problem));
    }
    let in_line = line.and_then(|line| line.client.clone());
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
    properties.show("clientPortAddress", &endpoint.host);
    properties.show("clientPort", endpoint.port);
    Ok(endpoint)
}

fn read_rules(properties: &mut Properties) -> Result<Rules, ConfigError> {
    let default = Rules::default();
    let mut millis = |key, default: Duration, least| {
        let read = |it: &Setting| it.number(least..=i64::MAX as u64);
        properties.get_or(key, default.as_millis() as u64, read).map(Duration::from_millis)
    };
    Ok(Rules {
        reap_interval: millis("znode.container.checkIntervalMs", default.reap_interval, 1)?,
        unused_container_lifetime: millis(
            "znode.container.maxNeverUsedIntervalMs",
            default.unused_container_lifetime,
            0,
        )?,
        max_reaped_per_minute: properties.get_or(
            "znode.container.maxPerMinute",
            default.max_reaped_per_minute,
            |it| Ok(NonZeroU32::new(it.positive()? as u32).expect("the number is positive")),
        )?,
        allow_ttl_nodes: properties.get_or(
            "extendedTypesEnabled",
            default.allow_ttl_nodes,
            Setting::boolean,
        )?,
        enforce_quotas: properties.get_or(
            "enforceQuota",
            default.enforce_quotas,
            Setting::boolean,
        )?,
    })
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
fn read_skip_acl(setting: &Setting) -> Result<&'static str, ConfigError> {
    match setting.value.as_str() {
        "yes" => Ok("yes"),
        "no" | "false" => Ok("no"),
        _ => Err(setting.expected("yes or no")),
    }
}

fn read_digest(setting: &Setting) -> Result<String, ConfigError> {
    match setting.value.split_once(':') {
        Some(_) => Ok(setting.value.clone()),
        None => Err(setting.expected("user:digest")),
    }
}
