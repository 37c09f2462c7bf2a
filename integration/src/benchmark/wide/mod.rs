//! Inputs that the server was not tuned to. The goal of each is to be no slower than ZooKeeper.

mod sessions;
mod watches;

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use super::rounds::repeat;
use super::rows::{Experiment, Goal, Row, rounds, throughput};
use super::side::{ROOT, Topology};
use crate::client::{ANY_VERSION, Client, CreateMode, Request};
use crate::load::Operation::{self, Churn, Deep, Exists, Get, GuardedSet, List, Multi, Set, Sync};
use crate::load::{Report, Workload};

/// By default ZooKeeper lists a closing session's ephemerals in one transaction, and its followers
/// refuse one of over 1 MiB.
pub const ZOOKEEPER_SETTINGS: &[&str] = &["closeSessionTxn.enabled=false"];

const fn load(
    name: &'static str,
    title: &'static str,
    operation: Operation,
    shape: [usize; 2],
) -> Row {
    throughput(name, title, Workload::new(operation, shape[0], shape[1], 100), 1.0)
}

const fn megabyte(name: &'static str, title: &'static str, operation: Operation) -> Row {
    throughput(name, title, Workload { nodes: 8, ..Workload::new(operation, 3, 2, 1_000_000) }, 1.0)
}

const fn topology(name: &'static str, title: &'static str, voters: usize, observers: usize) -> Row {
    let workload = Workload::new(Set, 10, 200, 100);
    let experiment = Experiment::Topology(Topology { voters, observers }, workload);
    Row { name, title, experiment, goal: Goal::TimesTheRate(1.0) }
}

pub const ROWS: [Row; 18] = [
    load("churn", "create and delete in turn, 10 x 200, 100 B", Churn, [10, 200]),
    rounds("delete", "One session deletes 10,000 nodes", delete, 10_000, 1.0),
    load("exists", "exists, 12 x 200", Exists, [12, 200]),
    load("multi", "multi of 100 setData, 12 x 4, 100 B", Multi(100), [12, 4]),
    load("list-10", "getChildren of 10, 12 x 200", List(10), [12, 200]),
    load("list-100k", "getChildren of 100,000, 3 x 1", List(100_000), [3, 1]),
    load("sync", "sync, 12 x 200", Sync, [12, 200]),
    load("acl", "setData under a digest ACL, 12 x 200, 100 B", GuardedSet, [12, 200]),
    load("deep", "9 reads to 1 write, 50 levels down, 12 x 200", Deep(50), [12, 200]),
    megabyte("set-1m", "setData, 3 x 2, 1 MB", Set),
    megabyte("get-1m", "getData, 3 x 2, 1 MB", Get),
    throughput(
        "connections",
        "getData, 10,000 x 1, 100 B",
        Workload { nodes: 10, ..Workload::new(Get, 10_000, 1, 100) },
        1.0,
    ),
    rounds("sessions", "100 sessions open and close", sessions::churn, 100, 1.0),
    rounds(
        "ephemerals",
        "A session with 100,000 ephemerals closes",
        sessions::close_owner,
        100_000,
        1.0,
    ),
    rounds("watches", "A million watches are set and fire", watches::set_and_fire, 10_000, 1.0),
    rounds(
        "reconnect",
        "1,000 sessions move, with 100 watches each",
        watches::reconnect,
        1000,
        1.0,
    ),
    topology("five-voters", "setData, 10 x 200, five voters", 5, 0),
    topology("observers", "setData, 10 x 200, with two observers", 3, 2),
];

/// The same row with its large number divided by `divisor`.
pub fn shrink(mut row: Row, divisor: usize) -> Row {
    match &mut row.experiment {
        Experiment::Rounds(_, size)
        | Experiment::Throughput(
            Workload { operation: List(size), .. } | Workload { connections: size, .. },
        ) => *size = size.div_ceil(divisor),
        _ => {}
    }
    row
}

fn delete(servers: &[SocketAddr], nodes: usize, duration: Duration) -> io::Result<Report> {
    let mut client = Client::connect(servers[0])?;
    let report = repeat(duration, |stopwatch| {
        let paths = create_nodes(&mut client, nodes, CreateMode::Persistent)?;
        let deletes = paths.iter().map(|path| Request::delete(path, ANY_VERSION));
        stopwatch.time(|| client.call_all(deletes))?;
        expect_no_nodes(&mut client)
    })?;
    client.close()?;
    Ok(report)
}

fn create_nodes(client: &mut Client, count: usize, mode: CreateMode) -> io::Result<Vec<String>> {
    let paths: Vec<String> = (0..count).map(|index| format!("{ROOT}/{index:06}")).collect();
    client.call_all(paths.iter().map(|path| Request::create(path, b"", mode)))?;
    Ok(paths)
}

fn expect_no_nodes(client: &mut Client) -> io::Result<()> {
    match client.get_data(ROOT)?.1.num_children {
        0 => Ok(()),
        left => Err(io::Error::other(format!("{left} nodes were not deleted"))),
    }
}
