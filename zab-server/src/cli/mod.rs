//! The command line.

mod dev;
mod run;
mod signals;

use std::env;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Parser};

use crate::config::{Config, ConfigError};

/// A command's failure is only ever shown to the operator.
type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// A replacement for Apache ZooKeeper that unmodified clients can use.
#[derive(Parser)]
#[command(name = "zab-server", version)]
#[command(after_help = "Example:\n  zab-server dev")]
enum Command {
    /// Run three servers on this machine, with no set-up
    #[command(after_help = "Example:\n  zab-server dev --port 12181 --dir ./zab-data")]
    Dev(dev::Options),
    /// Run one server in the foreground
    #[command(after_help = "Example:\n  zab-server run /etc/zookeeper/zoo.cfg")]
    Run(run::Options),
    /// Validate a configuration and print the effective settings, changing nothing
    #[command(after_help = "Example:\n  zab-server check zoo.cfg -Djute.maxbuffer=4194304")]
    Check(ConfigSource),
}

#[derive(Args)]
struct ConfigSource {
    /// ZooKeeper's configuration file
    zoo_cfg: PathBuf,
    /// Set what ZooKeeper takes as a system property; SERVER_JVMFLAGS and JVMFLAGS are read too
    #[arg(short = 'D', value_name = "NAME=VALUE")]
    definitions: Vec<String>,
}

impl ConfigSource {
    /// Reads the configuration, and logs what in it has no effect.
    fn load(&self) -> Result<Config, ConfigError> {
        let mut flags = Vec::new();
        for variable in JVM_FLAG_VARIABLES {
            let value = env::var_os(variable).unwrap_or_default();
            flags.extend(value.to_string_lossy().split_whitespace().map(String::from));
        }
        flags.extend(self.definitions.iter().map(|definition| format!("-D{definition}")));

        let config = Config::load(&self.zoo_cfg, &flags)?;
        for warning in &config.warnings {
            tracing::warn!("{warning}");
        }
        if !config.ignored.is_empty() {
            tracing::info!("ignoring settings that only Java needs: {}", config.ignored.join(", "));
        }
        Ok(config)
    }
}

/// In the order in which `zkServer.sh` hands them to Java.
const JVM_FLAG_VARIABLES: [&str; 2] = ["SERVER_JVMFLAGS", "JVMFLAGS"];

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let command = Command::parse();
    tracing_subscriber::fmt()
        .with_writer(io::stderr)
        .with_ansi(io::stderr().is_terminal() && env::var_os("NO_COLOR").is_none())
        .with_target(false)
        // It would report a closed stderr on stderr, and panic.
        .log_internal_errors(false)
        .init();

    let outcome = match command {
        Command::Dev(options) => block_on(dev::dev(options)),
        Command::Run(options) => block_on(run::run(options)),
        Command::Check(source) => check(&source),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let _nowhere_to_report = writeln!(io::stderr(), "error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn check(source: &ConfigSource) -> Outcome {
    Ok(write!(io::stdout(), "{}", source.load()?)?)
}

fn block_on(command: impl Future<Output = Outcome>) -> Outcome {
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(command);
    // Dropping it would wait for blocking work, such as a name lookup, that nobody needs now.
    runtime.shutdown_background();
    outcome
}
