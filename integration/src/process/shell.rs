//! ZooKeeper's own shell, from Debian's `zookeeper`.

use std::fmt::Display;
use std::io::Write;
use std::process::Command;

use tempfile::NamedTempFile;

use super::{Process, wait_for};

/// A running `zkCli.sh`, typed into through a pipe. Its methods panic if it does not answer.
#[derive(Debug)]
pub struct Shell {
    process: Process,
    _log: NamedTempFile,
    commands_run: usize,
    events_seen: usize,
}

impl Shell {
    /// Connects to `servers`, a connect string.
    pub fn open(servers: impl Display, timeout_ms: u32) -> Self {
        let log = NamedTempFile::new().unwrap();
        let mut command = Command::new("/usr/share/zookeeper/bin/zkCli.sh");
        command.args(["-server", &servers.to_string(), "-timeout", &timeout_ms.to_string()]);
        let process = Process::spawn(&mut command, log.path()).unwrap();
        let mut shell = Self { process, _log: log, commands_run: 0, events_seen: 0 };
        shell.await_event("None", "null");
        // Skips the greeting.
        shell.run("sync /");
        shell
    }

    /// Returns what the command printed, without the events that were printed meanwhile.
    pub fn run(&mut self, command: &str) -> String {
        // There is no prompt on a pipe, so the answer to `version` marks the end.
        writeln!(self.process.stdin(), "{command}\nversion").unwrap();
        self.commands_run += 1;
        let is_event = |line: &str| {
            line.is_empty() || line.starts_with("WATCHER::") || line.starts_with("WatchedEvent")
        };
        wait_for(&format!("zkCli.sh to run {command:?}"), || {
            let output = self.process.output();
            let lines: Vec<&str> = output.lines().filter(|line| !is_event(line)).collect();
            let mut answers = lines.split(|line| line.starts_with("ZooKeeper CLI version"));
            let answer = answers.nth(self.commands_run - 1)?;
            answers.next().map(|_| answer.join("\n"))
        })
        .unwrap()
    }

    /// Runs a command once the server has caught up with the leader.
    pub fn run_synced(&mut self, command: &str) -> String {
        assert_eq!(self.run("sync /"), "Sync is OK");
        self.run(command)
    }

    /// Waits for the next event, which must be this one.
    pub fn await_event(&mut self, kind: &str, path: &str) {
        let event = wait_for(&format!("{kind} on {path}"), || {
            let output = self.process.output();
            let mut events = output.lines().filter(|line| line.starts_with("WatchedEvent"));
            events.nth(self.events_seen).map(str::to_owned)
        });
        let due = format!("WatchedEvent state:SyncConnected type:{kind} path:{path}");
        assert!(event.as_ref().is_ok_and(|event| event.starts_with(&due)), "{event:?} for {due}");
        self.events_seen += 1;
    }

    /// Closes the session.
    pub fn quit(mut self) {
        writeln!(self.process.stdin(), "quit").unwrap();
        self.process.await_exit().unwrap();
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        eprintln!("---- output of zkCli.sh ----\n{}", self.process.output());
    }
}
