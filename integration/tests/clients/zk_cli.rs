//! ZooKeeper's own shell, and through it the Java client.

use std::io::Write;
use std::net::SocketAddr;
use std::process::Command;
use std::sync::Mutex;
use std::thread;

use integration::process::{Process, wait_for};
use tempfile::NamedTempFile;

use crate::servers::{Servers, on_dev, on_zookeeper};

const TIMEOUT_MS: u32 = 30_000;
const CRASHING_CLIENT_TIMEOUT_MS: u32 = 6_000;

#[test]
#[ignore = "needs Debian's zookeeper; integration/test.sh runs it"]
fn does_the_four_jobs_on_dev() {
    on_dev(four_jobs);
}

#[test]
#[ignore = "needs Debian's zookeeper; integration/test.sh runs it"]
fn does_the_four_jobs_on_zookeeper() {
    on_zookeeper(four_jobs);
}

fn four_jobs(servers: Servers) {
    let mut shells = servers.map(|server| Shell::open(server, TIMEOUT_MS));
    watched_configuration(&mut shells);
    lock(&mut shells);
    leader_election(shells);
    service_discovery(servers);
}

fn watched_configuration([writer, readers @ ..]: &mut [Shell; 3]) {
    assert_eq!(writer.run("create /config red"), "Created /config");
    for (version, (old, new)) in [("red", "green"), ("green", "blue")].into_iter().enumerate() {
        for reader in &mut *readers {
            assert_eq!(reader.run_synced("get -w /config"), old);
        }
        assert_eq!(writer.run(&format!("set -v {version} /config {new}")), "");
        for reader in &mut *readers {
            reader.await_event("NodeDataChanged", "/config");
            assert_eq!(reader.run("get /config"), new);
        }
    }
    assert_eq!(writer.run("set -v 0 /config stale"), "version No is not valid : /config");
}

fn lock(shells: &mut [Shell; 3]) {
    const ROUNDS: usize = 5;
    shells[0].run("create /lock");
    shells[0].run("create /counter 0");
    let inside = Mutex::new(());
    let increment = |shell: &mut Shell, ticket: String| {
        shell.await_turn("/lock", &ticket);
        let alone = inside.try_lock().expect("only one shell holds the lock");
        let count: usize = shell.run("get /counter").parse().unwrap();
        assert_eq!(shell.run(&format!("set /counter {}", count + 1)), "");
        drop(alone);
        assert_eq!(shell.run(&format!("delete /lock/{ticket}")), "");
    };
    for _ in 0..ROUNDS {
        // All three are in the queue before any of them proceeds.
        let tickets = shells.each_mut().map(|shell| shell.enqueue("/lock"));
        thread::scope(|scope| {
            for (shell, ticket) in shells.iter_mut().zip(tickets).rev() {
                scope.spawn(|| increment(shell, ticket));
            }
        });
    }
    assert_eq!(shells[0].run_synced("get /counter"), (ROUNDS * 3).to_string());
}

fn leader_election(mut shells: [Shell; 3]) {
    shells[0].run("create /election");
    let [a, b, c] = shells.each_mut().map(|shell| shell.enqueue("/election"));
    let [mut first, mut second, mut third] = shells;
    assert_eq!(first.watch_predecessor("/election", &a), None);
    assert_eq!(second.watch_predecessor("/election", &b), Some(format!("/election/{a}")));
    assert_eq!(third.watch_predecessor("/election", &c), Some(format!("/election/{b}")));

    first.quit();
    second.await_event("NodeDeleted", &format!("/election/{a}"));
    assert_eq!(second.run("ls /election"), format!("[{b}, {c}]"));
    second.quit();
    third.await_event("NodeDeleted", &format!("/election/{b}"));
    assert_eq!(third.run("ls /election"), format!("[{c}]"));
}

fn service_discovery(servers: Servers) {
    let mut consumer = Shell::open(servers[0], TIMEOUT_MS);
    let mut orderly = Shell::open(servers[1], TIMEOUT_MS);
    let mut crashing = Shell::open(servers[2], CRASHING_CLIENT_TIMEOUT_MS);
    consumer.run("create /services");
    assert_eq!(consumer.run("ls -w /services"), "[]");
    let mut consumer_sees = |names: &str| {
        consumer.await_event("NodeChildrenChanged", "/services");
        assert_eq!(consumer.run("ls -w /services"), names);
    };

    orderly.run("create -e /services/orderly host:80");
    consumer_sees("[orderly]");
    crashing.run("create -e /services/crashing host:81");
    consumer_sees("[crashing, orderly]");
    // Without `quit`, the session stays open until it expires.
    drop(crashing);
    consumer_sees("[orderly]");
    assert_eq!(orderly.run("get /services/orderly"), "host:80");
    orderly.quit();
    consumer_sees("[]");
}

/// A running `zkCli.sh`, typed into through a pipe.
struct Shell {
    process: Process,
    _log: NamedTempFile,
    commands_run: usize,
    events_seen: usize,
}

impl Shell {
    fn open(server: SocketAddr, timeout_ms: u32) -> Self {
        let log = NamedTempFile::new().unwrap();
        let mut command = Command::new("/usr/share/zookeeper/bin/zkCli.sh");
        command.args(["-server", &server.to_string(), "-timeout", &timeout_ms.to_string()]);
        let process = Process::spawn(&mut command, log.path()).unwrap();
        let mut shell = Self { process, _log: log, commands_run: 0, events_seen: 0 };
        shell.await_event("None", "null");
        // Skips the greeting.
        shell.run("sync /");
        shell
    }

    /// Returns what the command printed, without the events that were printed meanwhile.
    fn run(&mut self, command: &str) -> String {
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

    fn run_synced(&mut self, command: &str) -> String {
        assert_eq!(self.run("sync /"), "Sync is OK");
        self.run(command)
    }

    /// Waits for the next event, which must be this one.
    fn await_event(&mut self, kind: &str, path: &str) {
        let event = wait_for(&format!("{kind} on {path}"), || {
            let output = self.process.output();
            let mut events = output.lines().filter(|line| line.starts_with("WatchedEvent"));
            events.nth(self.events_seen).map(str::to_owned)
        });
        let due = format!("WatchedEvent state:SyncConnected type:{kind} path:{path}");
        assert!(event.as_ref().is_ok_and(|event| event.starts_with(&due)), "{event:?} for {due}");
        self.events_seen += 1;
    }

    /// Joins the queue in `dir` and returns the name of our node.
    fn enqueue(&mut self, dir: &str) -> String {
        let answer = self.run(&format!("create -e -s {dir}/n-"));
        answer.strip_prefix(&format!("Created {dir}/")).expect(&answer).to_owned()
    }

    /// Watches the node ahead of `ticket` and returns its path, unless `ticket` is first.
    fn watch_predecessor(&mut self, dir: &str, ticket: &str) -> Option<String> {
        loop {
            let list = self.run(&format!("ls {dir}"));
            let queue: Vec<&str> = list.trim_matches(['[', ']']).split(", ").collect();
            let place = queue.iter().position(|name| *name == ticket).expect(&list);
            let path = format!("{dir}/{}", queue[place.checked_sub(1)?]);
            if !self.run(&format!("get -w {path}")).starts_with("Node does not exist") {
                return Some(path);
            }
        }
    }

    fn await_turn(&mut self, dir: &str, ticket: &str) {
        while let Some(predecessor) = self.watch_predecessor(dir, ticket) {
            self.await_event("NodeDeleted", &predecessor);
        }
    }

    /// Closes the session.
    fn quit(mut self) {
        writeln!(self.process.stdin(), "quit").unwrap();
        self.process.await_exit().unwrap();
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        eprintln!("---- output of zkCli.sh ----\n{}", self.process.output());
    }
}
