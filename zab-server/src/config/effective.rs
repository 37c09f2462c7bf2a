//! A configuration written out again, with nothing left to defaults.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use super::setting::shown;

/// The settings in force, under ZooKeeper's key names. It never holds a secret.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Effective(pub(super) BTreeMap<String, String>);

impl Effective {
    pub(super) fn set(&mut self, key: &str, value: impl Display) {
        self.0.insert(key.into(), shown(key, &value.to_string()).into());
    }

    /// Keys and values, sorted by key.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }
}

/// Sorted `key=value` lines.
impl Display for Effective {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.iter().try_for_each(|(key, value)| {
            writeln!(f, "{}={}", key.escape_debug(), value.escape_debug())
        })
    }
}
