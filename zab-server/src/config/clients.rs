//! The client port and its rules.

use std::collections::BTreeSet;
use std::num::NonZeroU32;
use std::time::Duration;

use super::properties::Properties;
use super::setting::{Setting, printable};
use super::{ClientPorts, ConfigError, Ensemble, access};
use crate::clients::{Access, Admission};
use crate::tree::Rules;

const MAX_FRAME_BYTES: u64 = 32 << 20;

/// What clients may do.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Clients {
    /// Where they connect.
    pub ports: ClientPorts,
    /// `minSessionTimeout`.
    pub min_session_timeout: Duration,
    /// `maxSessionTimeout`.
    pub max_session_timeout: Duration,
    /// `jute.maxbuffer`.
    pub max_frame_bytes: usize,
    /// `maxClientCnxns`, where 0 is no limit.
    pub max_connections_per_address: usize,
    /// Which connections are taken, beyond that.
    pub admission: Admission,
    /// How they authenticate.
    pub access: Access,
    /// The four-letter words that are answered. `*` stands for all.
    pub words: BTreeSet<String>,
    /// `extendedTypesEnabled`, `enforceQuota` and `znode.container.*`.
    pub rules: Rules,
}

impl Clients {
    /// The four-letter words that there are.
    pub const WORDS: [&str; 18] = [
        "conf", "cons", "crst", "dirs", "dump", "envi", "gtmk", "hash", "isro", "mntr", "ruok",
        "srst", "srvr", "stat", "stmk", "wchc", "wchp", "wchs",
    ];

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
        let per_address = properties.get_or("maxClientCnxns", 60, Setting::limit)?;
        let mut words = properties.get("4lw.commands.whitelist", read_words)?.unwrap_or_default();
        for unknown in
            words.extract_if(.., |word| word != "*" && !Self::WORDS.contains(&word.as_str()))
        {
            let unknown = printable(&unknown);
            properties.warnings.push(format!("4lw.commands.whitelist: there is no word {unknown}"));
        }
        words.insert("srvr".into());
        let admission = access::read_admission(properties, tick)?;
        words.extend(admission.read_only_after.map(|_| "isro".into()));
        properties.show("4lw.commands.whitelist", Vec::from_iter(words.clone()).join(","));
        let ports = ClientPorts::read(properties, ensemble)?;
        Ok(Self {
            min_session_timeout: min,
            max_session_timeout: max,
            max_frame_bytes: max_frame as usize,
            max_connections_per_address: per_address as usize,
            admission,
            access: access::read_access(properties, &ports)?,
            ports,
            words,
            rules: read_rules(properties)?,
        })
    }
}

fn read_words(setting: &Setting) -> Result<BTreeSet<String>, ConfigError> {
    let words = setting.value.split(',').map(str::trim).filter(|word| !word.is_empty());
    let check = |word: &str| match word == "*" || word.bytes().all(|b| b.is_ascii_lowercase()) {
        true => Ok(word.to_owned()),
        false => Err(setting.expected("* or lower-case words between commas, as in ruok,mntr")),
    };
    words.map(check).collect()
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
