//! One Patroni and the PostgreSQL server that it runs.

use std::ffi::OsStr;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs, io, iter};

use integration::process::{Ports, Process, http_get, wait_until};
use tempfile::TempDir;

use crate::support::output_of;

/// The timeout of Patroni's session: the shortest that it allows.
pub const TTL: Duration = Duration::from_secs(20);

/// What the members share.
pub struct Installation {
    dir: TempDir,
    hosts: String,
    password: String,
}

impl Installation {
    pub fn new(hosts: String) -> io::Result<Self> {
        let dir = TempDir::with_prefix("zab-patroni-")?;
        // A copy, because the account that runs Patroni may not be able to read the original.
        let venv = env::var_os("VIRTUAL_ENV").expect("integration/suites.sh sets VIRTUAL_ENV");
        output_of(Command::new("cp").arg("-a").arg(venv).arg(dir.path().join("venv")))?;
        if is_root() {
            output_of(Command::new("chown").args(["-R", "postgres:"]).arg(dir.path()))?;
        }
        let password = iter::repeat_with(fastrand::alphabetic).take(20).collect();
        Ok(Self { dir, hosts, password })
    }

    /// PostgreSQL refuses to run as root.
    fn unprivileged(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new("setpriv");
        if is_root() {
            command.args(["--reuid=postgres", "--regid=postgres", "--clear-groups"]);
        }
        command.arg(program).current_dir(&self.dir).env("HOME", self.dir.path());
        command
    }

    fn file(&self, name: impl AsRef<Path>) -> PathBuf {
        self.dir.path().join(name)
    }
}

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

pub struct Member<'a> {
    installation: &'a Installation,
    name: &'static str,
    ports: Ports,
    patroni: Option<Process>,
}

impl<'a> Member<'a> {
    pub fn start(installation: &'a Installation, name: &'static str) -> io::Result<Self> {
        let mut member = Self { installation, name, ports: Ports::reserve()?, patroni: None };
        fs::write(installation.file(format!("{name}.yml")), member.config())?;
        member.restart()?;
        Ok(member)
    }

    fn api_address(&self) -> SocketAddr {
        self.ports.address(0)
    }

    fn postgres_address(&self) -> SocketAddr {
        self.ports.address(1)
    }

    fn config(&self) -> String {
        let Installation { dir, hosts, password } = self.installation;
        let dir = dir.path().display();
        let (name, api, postgres) = (self.name, self.api_address(), self.postgres_address());
        let ttl = TTL.as_secs();
        format!(
            "\
scope: shop
name: {name}
zookeeper:
  hosts: {hosts}
restapi:
  listen: {api}
  connect_address: {api}
bootstrap:
  dcs:
    ttl: {ttl}
    loop_wait: 4
    retry_timeout: 8
    synchronous_mode: true
    postgresql:
      use_pg_rewind: true
  initdb: [no-sync, data-checksums]
postgresql:
  listen: {postgres}
  connect_address: {postgres}
  data_dir: {dir}/{name}
  pgpass: {dir}/{name}.pgpass
  basebackup: [checkpoint: fast]
  authentication:
    superuser: {{username: postgres, password: {password}}}
    replication: {{username: replicator, password: {password}}}
  pg_hba:
    - host all all 127.0.0.1/32 md5
    - host replication all 127.0.0.1/32 md5
  parameters:
    unix_socket_directories: {dir}
watchdog:
  mode: 'off'
"
        )
    }

    pub fn restart(&mut self) -> io::Result<()> {
        let mut command = self.installation.unprivileged(self.installation.file("venv/bin/python"));
        command.args(["-m", "patroni", &format!("{}.yml", self.name)]);
        let log = self.installation.file(format!("{}.log", self.name));
        self.patroni = Some(Process::spawn(&mut command, &log)?);
        Ok(())
    }

    /// Ends Patroni and PostgreSQL, and gives neither a chance to hand anything over.
    pub fn crash(&mut self) {
        if let Some(mut patroni) = self.patroni.take() {
            patroni.kill();
            let mut stop = self.installation.unprivileged("pg_ctl");
            let stopped = output_of(stop.args(["stop", "--mode=immediate", "-D", self.name]));
            eprintln!("---- log of {} ----\n{}{stopped:?}", self.name, patroni.output());
        }
    }

    /// Waits until Patroni's health check of this name succeeds.
    pub fn await_role(&self, role: &str) -> io::Result<()> {
        wait_until(&format!("{} to be {role}", self.name), || {
            http_get(self.api_address(), &format!("/{role}")).is_ok_and(|(status, _)| status == 200)
        })
    }

    pub fn query(&self, sql: &str) -> io::Result<String> {
        let mut psql = Command::new("psql");
        psql.arg(format!("postgresql://postgres@{}/postgres", self.postgres_address()));
        psql.args(["--no-psqlrc", "--no-align", "--tuples-only", "--command", sql]);
        output_of(psql.env("PGPASSWORD", &self.installation.password))
    }
}

impl Drop for Member<'_> {
    fn drop(&mut self) {
        self.crash();
    }
}
