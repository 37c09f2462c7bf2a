//! Settings as text: Java properties files and `-D` flags, each remembering where it was given.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::io::Read;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use encoding_rs::UTF_8;
use java_properties::{LineContent, PropertiesIter};

use super::ConfigError;

const MAX_FILE_BYTES: u64 = 1 << 20;
/// The system properties that are named without `zookeeper.` in front.
const UNPREFIXED: [&str; 5] =
    ["zab.", "jute.", "readonlymode.", "znode.container.", "java.security.auth.login."];

/// The settings that nothing has taken yet.
#[derive(Debug)]
pub(super) struct Properties {
    file: PathBuf,
    settings: BTreeMap<String, Setting>,
    /// What the operator should know, though the server can run.
    pub warnings: Vec<String>,
}

impl Properties {
    /// Reads a file. The last of a repeated key wins.
    pub fn read(file: &Path) -> Result<Self, ConfigError> {
        let mut text = String::new();
        for line in read_text(file)?.replace("\r\n", "\n").split(['\n', '\r']) {
            // Unlike Java, the parser would reject a comment that mentions `C:\users`.
            if !line.trim_start().starts_with(['#', '!']) {
                text += line;
            }
            text += "\n";
        }
        let mut settings = BTreeMap::new();
        for line in PropertiesIter::new_with_encoding(text.as_bytes(), UTF_8) {
            let line = line.map_err(|error| ConfigError::new(file.display(), error))?;
            let place = format!("{}:{}", file.display(), line.line_number());
            if let LineContent::KVPair(key, value) = line.content() {
                let setting = Setting::new(place, key, value);
                settings.insert(setting.key.clone(), setting);
            }
        }
        Ok(Self { file: file.into(), settings, warnings: Vec::new() })
    }

    /// Adds the `-Dname=value` among a JVM's arguments. As in ZooKeeper, a later flag outranks an
    /// earlier one, and the file outranks them all.
    pub fn add_flags(&mut self, flags: &[String]) {
        let mut defined = BTreeMap::new();
        for definition in flags.iter().filter_map(|flag| flag.strip_prefix("-D")) {
            let (name, value) = definition.split_once('=').unwrap_or((definition, ""));
            let key = match name.strip_prefix("zookeeper.") {
                Some(key) => key.to_owned(),
                None if UNPREFIXED.iter().any(|prefix| name.starts_with(prefix)) => name.to_owned(),
                None => format!("-D{name}"),
            };
            let setting = Setting::new(format!("-D{}", name.escape_debug()), &key, value);
            defined.insert(key, setting);
        }
        for (key, flag) in defined {
            let kept = self.settings.entry(key).or_insert_with(|| flag.clone());
            if kept.value != flag.value {
                self.warnings.push(format!("{flag}: overridden by {kept}"));
            }
        }
    }

    pub fn take(&mut self, key: &str) -> Option<Setting> {
        self.settings.remove(key)
    }

    pub fn take_prefixed(&mut self, prefix: &str) -> Vec<Setting> {
        let taken = self.settings.extract_if(.., |key, _| key.starts_with(prefix));
        taken.map(|(_, setting)| setting).collect()
    }

    /// Takes a setting and reads its value, if it is set.
    pub fn get<T>(
        &mut self,
        key: &str,
        read: impl FnOnce(&Setting) -> Result<T, ConfigError>,
    ) -> Result<Option<T>, ConfigError> {
        self.take(key).as_ref().map(read).transpose()
    }

    /// An error for a required key that is absent.
    pub fn missing(&self, key: &str, example: &str) -> ConfigError {
        match self.settings.values().find(|setting| setting.key.eq_ignore_ascii_case(key)) {
            Some(miscased) => miscased.error(format!("letter case matters in keys; write {key}")),
            None => self.error(format!("{key} is not set; add a line such as {key}={example}")),
        }
    }

    /// An error about the file as a whole.
    pub fn error(&self, problem: impl ToString) -> ConfigError {
        ConfigError::new(self.file.display(), problem)
    }
}

/// Reads a small text file in UTF-8, or as its byte order mark says.
pub(super) fn read_text(file: &Path) -> Result<String, ConfigError> {
    let mut bytes = Vec::new();
    File::open(file)
        .and_then(|opened| opened.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|cause| ConfigError::new(file.display(), format!("cannot read it: {cause}")))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(ConfigError::new(file.display(), "is over 1 MiB; is this the right file?"));
    }
    Ok(UTF_8.decode(&bytes).0.into_owned())
}

/// One key and its value.
#[derive(Clone, Debug)]
pub(super) struct Setting {
    pub key: String,
    pub value: String,
    place: String,
}

impl Setting {
    fn new(place: String, key: &str, value: &str) -> Self {
        Self { key: key.trim().into(), value: value.trim().into(), place }
    }

    pub fn error(&self, problem: impl ToString) -> ConfigError {
        ConfigError::new(self, problem)
    }

    /// An error for a value that is not of the form `wanted`.
    pub fn expected(&self, wanted: impl fmt::Display) -> ConfigError {
        let hint = if self.has_comment() { ", and a comment needs a line of its own" } else { "" };
        self.error(format!("expected {wanted}{hint}"))
    }

    fn has_comment(&self) -> bool {
        self.value.contains(" #") || self.value.contains("\t#")
    }

    /// A whole number, in decimal or after `0x`.
    pub fn number(&self, range: RangeInclusive<u64>) -> Result<u64, ConfigError> {
        let number = match self.value.strip_prefix("0x") {
            Some(hex) => u64::from_str_radix(hex, 16),
            None => self.value.parse(),
        };
        number.ok().filter(|number| range.contains(number)).ok_or_else(|| {
            self.expected(format_args!("a whole number from {} to {}", range.start(), range.end()))
        })
    }

    /// A positive number within Java's `int`, so that a product of two cannot overflow.
    pub fn positive(&self) -> Result<u64, ConfigError> {
        self.number(1..=i32::MAX as u64)
    }

    pub fn port(&self) -> Result<u16, ConfigError> {
        parse_port(&self.value).ok_or_else(|| self.expected("a port from 1 to 65535"))
    }

    pub fn host(&self) -> Result<String, ConfigError> {
        parse_host(&self.value).ok_or_else(|| self.expected("a host name or an IP address"))
    }

    pub fn boolean(&self) -> Result<bool, ConfigError> {
        self.value.to_lowercase().parse().map_err(|_| self.expected("true or false"))
    }

    /// Java would make quotes and comments part of the name, and so start on an empty directory.
    pub fn path(&self) -> Result<PathBuf, ConfigError> {
        let undecodable = self.value.contains(char::REPLACEMENT_CHARACTER);
        let quoted = self.value.starts_with(['"', '\'', '“', '‘']);
        if self.value.is_empty() || undecodable || quoted || self.has_comment() {
            return Err(self.expected("a path in UTF-8, without quotes"));
        }
        Ok(self.value.as_str().into())
    }

    /// One of the named choices, in any letter case.
    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T, ConfigError> {
        let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(&self.value));
        chosen.map(|(_, choice)| *choice).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
            self.expected(names.join(" or "))
        })
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = self.key.to_lowercase();
        let secret = ["password", "superdigest"].iter().any(|word| key.contains(word));
        let value = if secret { "(hidden)" } else { &self.value };
        write!(f, "{}: {}={}", self.place, printable(&self.key), printable(value))
    }
}

/// The operator's text, short and safe to show on a terminal.
pub(super) fn printable(text: &str) -> String {
    text.chars().take(200).collect::<String>().escape_debug().to_string()
}

pub(super) fn parse_port(text: &str) -> Option<u16> {
    text.trim().parse().ok().filter(|&port| port != 0)
}

/// A name, or an IP address in its usual spelling and without brackets.
pub(super) fn parse_host(text: &str) -> Option<String> {
    let text = text.trim();
    let bare = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
    if let Ok(ip) = bare.parse::<std::net::IpAddr>() {
        return Some(ip.to_string());
    }
    let in_name = |c: char| c.is_ascii_alphanumeric() || ".-_".contains(c);
    (!text.is_empty() && text.chars().all(in_name)).then(|| text.to_owned())
}
