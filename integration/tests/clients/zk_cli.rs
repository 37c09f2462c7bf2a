//! ZooKeeper's own shell, and through it the Java client.

use std::sync::Mutex;
use std::thread;

use integration::process::Shell;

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
        await_turn(shell, "/lock", &ticket);
        let alone = inside.try_lock().expect("only one shell holds the lock");
        let count: usize = shell.run("get /counter").parse().unwrap();
        assert_eq!(shell.run(&format!("set /counter {}", count + 1)), "");
        drop(alone);
        assert_eq!(shell.run(&format!("delete /lock/{ticket}")), "");
    };
    for _ in 0..ROUNDS {
        // All three are in the queue before any of them proceeds.
        let tickets = shells.each_mut().map(|shell| enqueue(shell, "/lock"));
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
    let [a, b, c] = shells.each_mut().map(|shell| enqueue(shell, "/election"));
    let [mut first, mut second, mut third] = shells;
    assert_eq!(watch_predecessor(&mut first, "/election", &a), None);
    assert_eq!(watch_predecessor(&mut second, "/election", &b), Some(format!("/election/{a}")));
    assert_eq!(watch_predecessor(&mut third, "/election", &c), Some(format!("/election/{b}")));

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

/// Joins the queue in `dir` and returns the name of our node.
fn enqueue(shell: &mut Shell, dir: &str) -> String {
    let answer = shell.run(&format!("create -e -s {dir}/n-"));
    answer.strip_prefix(&format!("Created {dir}/")).expect(&answer).to_owned()
}

/// Watches the node ahead of `ticket` and returns its path, unless `ticket` is first.
fn watch_predecessor(shell: &mut Shell, dir: &str, ticket: &str) -> Option<String> {
    loop {
        let list = shell.run(&format!("ls {dir}"));
        let queue: Vec<&str> = list.trim_matches(['[', ']']).split(", ").collect();
        let place = queue.iter().position(|name| *name == ticket).expect(&list);
        let path = format!("{dir}/{}", queue[place.checked_sub(1)?]);
        if !shell.run(&format!("get -w {path}")).starts_with("Node does not exist") {
            return Some(path);
        }
    }
}

fn await_turn(shell: &mut Shell, dir: &str, ticket: &str) {
    while let Some(predecessor) = watch_predecessor(shell, dir, ticket) {
        shell.await_event("NodeDeleted", &predecessor);
    }
}
