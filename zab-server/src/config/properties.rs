//! Settings as text: Java properties files and `-D` flags, each remembering where it was given.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use encoding_rs::UTF_8;
use java_properties::{LineContent, PropertiesIter};

use super::setting::Setting;
use super::{ConfigError, Effective};

const MAX_FILE_BYTES: u64 = 1 << 20;
/// The system properties that are named without `zookeeper.` in front.
const UNPREFIXED: [&str; 5] =
    ["zab.", "jute.", "readonlymode.", "znode.container.", "java.security.auth.login."];

/// The settings that nothing has taken yet.
#[derive(Debug, Default)]
pub(super) struct Properties {
    /// Where they come from, for errors about them as a whole.
    source: String,
    settings: BTreeMap<String, Setting>,
    /// Every key that a feature has asked for, whether or not it was set.
    pub known: BTreeSet<String>,
    /// What has been taken, and the defaults that were used.
    pub effective: Effective,
    /// The id that the environment gives a server without a `myid` file.
    pub spare_id: Option<Setting>,
    /// What the operator should know, though the server can run.
    pub warnings: Vec<String>,
}

impl Properties {
    pub fn new(source: impl ToString) -> Self {
        Self { source: source.to_string(), ..Self::default() }
    }

    pub fn read(file: &Path) -> Result<Self, ConfigError> {
        let mut properties = Self::new(file.display());
        properties.add_lines(&file.display().to_string(), &read_text(file)?)?;
        Ok(properties)
    }

    /// The last of a repeated key wins.
    pub fn add(&mut self, setting: Setting) {
        self.settings.insert(setting.key.clone(), setting);
    }

    /// Adds text in the form of a properties file.
    pub fn add_lines(&mut self, source: &str, lines: &str) -> Result<(), ConfigError> {
        let mut text = String::new();
        for line in lines.replace("\r\n", "\n").split(['\n', '\r']) {
            // Unlike Java, the parser would reject a comment that mentions `C:\users`.
            if !line.trim_start().starts_with(['#', '!']) {
                text += line;
            }
            text += "\n";
        }
        for line in PropertiesIter::new_with_encoding(text.as_bytes(), UTF_8) {
            let line = line.map_err(|error| ConfigError::new(source, error))?;
            let place = format!("{source}:{}", line.line_number());
            if let LineContent::KVPair(key, value) = line.content() {
                self.add(Setting::new(place, key, value));
            }
        }
        Ok(())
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

    /// Takes a setting, if it is set. It is shown as written, unless [`Self::show`] follows.
    pub fn take(&mut self, key: &str) -> Option<Setting> {
        self.known.insert(key.into());
        self.settings.remove(key).inspect(|setting| self.show(key, &setting.value))
    }

    /// Whether a setting has a value that nothing has taken.
    pub fn has(&self, key: &str) -> bool {
        self.settings.get(key).is_some_and(|setting| !setting.value.is_empty())
    }

    /// Takes a family of settings, which are shown only through [`Self::show`]. An empty `prefix`
    /// takes all that are left.
    pub fn take_prefixed(&mut self, prefix: &str) -> Vec<Setting> {
        self.known.extend((!prefix.is_empty()).then(|| format!("{prefix}N")));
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

    /// Like [`Self::get`], and shows the value that was read, or else the default.
    pub fn get_or<T: Display>(
        &mut self,
        key: &str,
        default: T,
        read: impl FnOnce(&Setting) -> Result<T, ConfigError>,
    ) -> Result<T, ConfigError> {
        let value = self.get(key, read)?.unwrap_or(default);
        self.show(key, &value);
        Ok(value)
    }

    /// Sets what `check` prints for a key.
    pub fn show(&mut self, key: &str, value: impl Display) {
        self.effective.set(key, value);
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
        ConfigError::new(&self.source, problem)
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
