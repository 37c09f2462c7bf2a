//! The three ways in which ZooKeeper is told its settings: a file, arguments, or the variables of
//! its container image.

use std::collections::BTreeMap;
use std::path::Path;

use super::properties::Properties;
use super::setting::Setting;
use super::{Config, ConfigError};

/// What `port dataDir [tickTime [maxClientCnxns]]` sets.
const ARGUMENTS: [&str; 4] = ["clientPort", "dataDir", "tickTime", "maxClientCnxns"];

/// The image's variables that stand for one key each, with the image's default where it differs.
pub(super) const VARIABLES: [(&str, &str, Option<&str>); 11] = [
    ("ZOO_DATA_DIR", "dataDir", Some("/data")),
    ("ZOO_DATA_LOG_DIR", "dataLogDir", Some("/datalog")),
    ("ZOO_TICK_TIME", "tickTime", Some("2000")),
    ("ZOO_INIT_LIMIT", "initLimit", Some("5")),
    ("ZOO_SYNC_LIMIT", "syncLimit", Some("2")),
    ("ZOO_MAX_CLIENT_CNXNS", "maxClientCnxns", None),
    ("ZOO_STANDALONE_ENABLED", "standaloneEnabled", None),
    ("ZOO_ADMINSERVER_ENABLED", "admin.enableServer", None),
    ("ZOO_AUTOPURGE_PURGEINTERVAL", "autopurge.purgeInterval", None),
    ("ZOO_AUTOPURGE_SNAPRETAINCOUNT", "autopurge.snapRetainCount", None),
    ("ZOO_4LW_COMMANDS_WHITELIST", "4lw.commands.whitelist", None),
];
/// Those in which every word is a line of the file.
pub(super) const LISTS: [Variable; 2] =
    [("ZOO_SERVERS", Some("server.1=localhost:2888:3888;2181")), ("ZOO_CFG_EXTRA", None)];
pub(super) const CONF_DIR: Variable = ("ZOO_CONF_DIR", Some("/conf"));
pub(super) const MY_ID: Variable = ("ZOO_MY_ID", Some("1"));

/// A name and its default.
type Variable = (&'static str, Option<&'static str>);

impl Config {
    /// Reads what the command line names: a file, `port dataDir [tickTime [maxClientCnxns]]`, or,
    /// if there are no `arguments`, the `ZOO_*` among the environment's `variables`.
    pub fn launch(
        arguments: &[String],
        variables: &BTreeMap<String, String>,
        jvm_flags: &[String],
    ) -> Result<Self, ConfigError> {
        let mut properties = match arguments {
            [] => from_variables(variables)?,
            [file] => Properties::read(Path::new(file))?,
            _ => from_arguments(arguments)?,
        };
        Self::read(&mut properties, jvm_flags)
    }
}

fn from_arguments(arguments: &[String]) -> Result<Properties, ConfigError> {
    let mut properties = Properties::new("the command line");
    if arguments.len() > ARGUMENTS.len() || arguments[0].parse::<u64>().is_err() {
        return Err(
            properties.error("expected a file, or port dataDir [tickTime [maxClientCnxns]]")
        );
    }
    // Unlike a file, this form has no limit unless it names one.
    properties.add(Setting::new("the default".into(), "maxClientCnxns", "0"));
    for (index, (key, value)) in ARGUMENTS.iter().zip(arguments).enumerate() {
        properties.add(Setting::new(format!("argument {}", index + 1), key, value));
    }
    Ok(properties)
}

/// As in the image, a `zoo.cfg` or a `myid` that exists outranks the variables that would make it.
fn from_variables(variables: &BTreeMap<String, String>) -> Result<Properties, ConfigError> {
    if !variables.keys().any(|name| name.starts_with("ZOO_")) {
        let ways =
            "name a zoo.cfg, or give a port and a data directory, or set the ZOO_* variables";
        return Err(ConfigError::new("no configuration", ways));
    }
    let get = |(name, default): Variable| {
        variables.get(name).map(|it| it.trim()).filter(|it| !it.is_empty()).or(default)
    };
    let file = Path::new(get(CONF_DIR).unwrap_or_default()).join("zoo.cfg");
    let mut properties = Properties::new("the ZOO_* variables");
    if file.exists() {
        properties = Properties::read(&file)?;
    } else {
        for (name, key, default) in VARIABLES {
            if let Some(value) = get((name, default)) {
                properties.add(Setting::new(name.into(), key, value));
            }
        }
        for (name, default) in LISTS {
            let lines = Vec::from_iter(get((name, default)).unwrap_or_default().split_whitespace());
            properties.add_lines(name, &lines.join("\n"))?;
        }
    }
    properties.spare_id = get(MY_ID).map(|id| Setting::new(MY_ID.0.into(), "myid", id));
    Ok(properties)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::config::tests::{assert_refused, assert_shows};

    const THREE: &str = "server.1=127.0.0.1:2888:3888;2181  server.2=127.0.0.2:2888:3888;2182
                         server.3=127.0.0.3:2888:3888;2183";

    /// With the image's directories all in `dir`.
    fn in_image(dir: &Path, variables: &[(&str, &str)]) -> Result<Config, String> {
        let dirs = ["ZOO_CONF_DIR", "ZOO_DATA_DIR"].map(|name| (name, dir.to_str().unwrap()));
        let all = dirs.iter().chain(variables).map(|&(name, value)| (name.into(), value.into()));
        Config::launch(&[], &all.collect(), &[]).map_err(|error| error.to_string())
    }

    fn with_arguments(line: &str) -> Result<Config, String> {
        let arguments = Vec::from_iter(line.split_whitespace().map(String::from));
        Config::launch(&arguments, &BTreeMap::new(), &[]).map_err(|error| error.to_string())
    }

    #[test]
    fn a_port_and_a_directory_are_enough() {
        let short = with_arguments("2190 here").unwrap();
        assert_shows(&short, "clientPort=2190 dataDir=here tickTime=3000 maxClientCnxns=0");
        assert_shows(&with_arguments("2190 here 500 7").unwrap(), "tickTime=500 maxClientCnxns=7");
        assert_refused(with_arguments("2190 here soon"), "argument 3: tickTime=soon: expected");
        assert_refused(with_arguments("a.cfg b.cfg"), "expected a file, or port dataDir");
        assert_refused(with_arguments("1 here 2 3 4"), "expected a file, or port dataDir");
        assert_refused(with_arguments(""), "no configuration: name a zoo.cfg");
    }

    #[test]
    fn the_image_runs_alone_by_default() {
        let dir = tempfile::tempdir().unwrap();
        assert_shows(
            &in_image(dir.path(), &[("ZOO_SERVERS", "")]).unwrap(),
            "standaloneEnabled=true clientPort=2181 dataLogDir=/datalog tickTime=2000 initLimit=5
             syncLimit=2 maxClientCnxns=60 admin.enableServer=true",
        );
    }

    #[test]
    fn the_images_variables_make_an_ensemble() {
        let dir = tempfile::tempdir().unwrap();
        let mut variables = vec![
            ("ZOO_SERVERS", THREE),
            ("ZOO_TICK_TIME", "900"),
            ("ZOO_SYNC_LIMIT", "7"),
            ("ZOO_ADMINSERVER_ENABLED", "false"),
            ("ZOO_4LW_COMMANDS_WHITELIST", "ruok, mntr"),
            ("ZOO_CFG_EXTRA", "skipACL=yes syncLimit=8"),
            ("ZOO_MY_ID", "2"),
        ];
        assert_shows(
            &in_image(dir.path(), &variables).unwrap(),
            "serverId=2 clientPort=2182 tickTime=900 syncLimit=8 skipACL=yes
             admin.enableServer=false 4lw.commands.whitelist=mntr,ruok,srvr",
        );
        variables.push(("ZOO_MY_ID", "9"));
        assert_refused(in_image(dir.path(), &variables), "ZOO_MY_ID: myid=9: says 9, but there");
        variables.push(("ZOO_CFG_EXTRA", "a=b tickTime=x"));
        fs::write(dir.path().join("myid"), "3").unwrap();
        assert_refused(in_image(dir.path(), &variables), "ZOO_CFG_EXTRA:2: tickTime=x: expected");
    }

    #[test]
    fn files_that_exist_outrank_the_variables() {
        let dir = tempfile::tempdir().unwrap();
        let text = format!("dataDir={}\n{}", dir.path().display(), THREE.replace(' ', "\n"));
        fs::write(dir.path().join("zoo.cfg"), text).unwrap();
        let variables = [("ZOO_TICK_TIME", "900"), ("ZOO_MY_ID", "2")];
        assert_shows(&in_image(dir.path(), &variables).unwrap(), "serverId=2 tickTime=3000");
        fs::write(dir.path().join("myid"), "3").unwrap();
        assert_shows(&in_image(dir.path(), &variables).unwrap(), "serverId=3");
    }
}
