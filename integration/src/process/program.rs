//! The two servers that can be run from a `zoo.cfg`.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Debian's jar names its own dependencies, but no logger, and not all of the Netty that TLS needs.
const ZOOKEEPER_CLASS_PATH: &str = "\
/usr/share/java/zookeeper.jar:\
/usr/share/java/slf4j-simple.jar:\
/usr/share/java/netty-codec.jar:\
/usr/share/java/netty-resolver.jar";

/// The fastest settings found for ZooKeeper on two cores. None weakens durability.
const ZOOKEEPER_TUNING: [&str; 8] = [
    "-Xms2g",
    "-Xmx2g",
    "-XX:+UseParallelGC",
    "-Dzookeeper.globalOutstandingLimit=10000",
    "-Dzookeeper.maxResponseCacheSize=4000",
    "-Dzookeeper.digest.enabled=false",
    "-Dzookeeper.commitProcessor.numWorkerThreads=0",
    "-Dzookeeper.nio.numWorkerThreads=0",
];

/// Which server to run.
#[derive(Clone, Debug)]
pub enum Program {
    /// The `zab-server` binary at this path.
    Zab(PathBuf),
    /// Debian's ZooKeeper, tuned.
    ZooKeeper,
}

impl Program {
    /// The command that runs one server in the foreground, with these `-D` arguments.
    pub(super) fn command(&self, config: &Path, properties: &[String]) -> Command {
        let mut command;
        match self {
            Self::Zab(binary) => {
                command = Command::new(binary);
                command.arg("run").args(properties);
            }
            Self::ZooKeeper => {
                command = Command::new("java");
                command.args(ZOOKEEPER_TUNING).args(["-cp", ZOOKEEPER_CLASS_PATH]);
                command.arg("-Dorg.slf4j.simpleLogger.defaultLogLevel=warn").args(properties);
                command.arg("org.apache.zookeeper.server.quorum.QuorumPeerMain");
            }
        }
        command.arg(config).env_remove("JVMFLAGS").env_remove("SERVER_JVMFLAGS");
        command
    }
}

/// The server that Cargo built for the running test, from the current source.
///
/// # Panics
///
/// Outside a test in `integration/tests` that Cargo started.
pub fn zab_server_binary() -> PathBuf {
    env::var_os("CARGO_BIN_EXE_zab-server-under-test")
        .expect("Cargo builds the server only for the tests in integration/tests")
        .into()
}
