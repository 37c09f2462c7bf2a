//! A place other than loopback for a server to run in.

use std::ffi::OsStr;
use std::net::IpAddr;
use std::path::PathBuf;
use std::process::Command;

/// A network namespace, and its addresses.
#[derive(Clone, Debug)]
pub struct Host {
    /// The file that names the namespace.
    pub namespace: PathBuf,
    /// Where clients reach it.
    pub client_ip: IpAddr,
    /// Where other servers reach it.
    pub peer_ip: IpAddr,
}

impl Host {
    /// A command that becomes `program`, in the namespace.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new("nsenter");
        command.arg(format!("--net={}", self.namespace.display())).arg(program);
        command
    }

    /// The same as `plain`, in the namespace.
    pub(super) fn wrap(&self, plain: &Command) -> Command {
        let mut command = self.command(plain.get_program());
        command.args(plain.get_args());
        for (name, value) in plain.get_envs() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
    }
}
