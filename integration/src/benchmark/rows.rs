//! The rows of the table: what each measures, and its goal.

use super::million::Figure;
use crate::load::Operation::{self, Get, Mixed, Set};
use crate::load::Workload;
use crate::process::Signal;

pub const MIB: f64 = (1 << 20) as f64;

#[derive(Clone, Copy, Debug)]
pub struct Row {
    /// Selects the row on the command line.
    pub name: &'static str,
    pub title: &'static str,
    pub experiment: Experiment,
    pub goal: Goal,
}

#[derive(Clone, Copy, Debug)]
pub enum Experiment {
    Throughput(Workload),
    /// One of the figures that creating a million nodes yields.
    Million(Figure),
    IdleMemory,
    /// The leader gets this signal.
    Failover(Signal),
}

/// What Zab should reach. The variant also gives the row's unit.
#[derive(Clone, Copy, Debug)]
pub enum Goal {
    /// At least this many times ZooKeeper's operations per second, with a lower p99.
    TimesTheRate(f64),
    /// At most ZooKeeper's seconds divided by this.
    FractionOfTheTime(f64),
    /// At most this many MiB.
    Memory(f64),
}

pub const fn workload(
    operation: Operation,
    connections: usize,
    window: usize,
    value_bytes: usize,
) -> Workload {
    // The tree stays within a few MiB, so that snapshots do not dominate either side.
    let nodes = if value_bytes <= 1024 { 1000 } else { 50 };
    Workload { operation, connections, window, value_bytes, nodes }
}

const fn throughput(name: &'static str, title: &'static str, load: Workload, times: f64) -> Row {
    Row { name, title, experiment: Experiment::Throughput(load), goal: Goal::TimesTheRate(times) }
}

const fn million(name: &'static str, title: &'static str, figure: Figure, goal: Goal) -> Row {
    Row { name, title, experiment: Experiment::Million(figure), goal }
}

const fn failover(name: &'static str, title: &'static str, signal: Signal, divisor: f64) -> Row {
    let goal = Goal::FractionOfTheTime(divisor);
    Row { name, title, experiment: Experiment::Failover(signal), goal }
}

pub const ROWS: [Row; 16] = [
    throughput("set", "setData, 12 x 200, 100 B", workload(Set, 12, 200, 100), 15.0),
    throughput("set-1k", "setData, 12 x 100, 1 KiB", workload(Set, 12, 100, 1 << 10), 5.0),
    throughput("set-64k", "setData, 6 x 8, 64 KiB", workload(Set, 6, 8, 64 << 10), 2.0),
    throughput("set-60", "setData, 60 x 1, 100 B", workload(Set, 60, 1, 100), 3.0),
    throughput("set-lone", "setData, 1 x 1, 100 B", workload(Set, 1, 1, 100), 1.7),
    throughput("get", "getData, 12 x 200, 100 B", workload(Get, 12, 200, 100), 15.0),
    throughput("get-60", "getData, 60 x 1, 100 B", workload(Get, 60, 1, 100), 1.6),
    throughput("mixed", "9 reads to 1 write, 12 x 200, 100 B", workload(Mixed, 12, 200, 100), 6.0),
    million("create", "create 1M nodes of 100 B, 10 x 200", Figure::Rate, Goal::TimesTheRate(10.0)),
    million(
        "create-tail",
        "p99.9 latency of those creates",
        Figure::TailLatency,
        Goal::FractionOfTheTime(10.0),
    ),
    million("memory", "Resident memory per server after them", Figure::Memory, Goal::Memory(280.0)),
    Row {
        name: "idle",
        title: "Resident memory, idle",
        experiment: Experiment::IdleMemory,
        goal: Goal::Memory(14.0),
    },
    million(
        "restart",
        "A follower holding 1M nodes restarts and serves",
        Figure::Restart,
        Goal::FractionOfTheTime(8.0),
    ),
    failover("kill", "Longest write stall: leader killed", Signal::KILL, 15.0),
    failover("term", "Longest write stall: leader gets SIGTERM", Signal::TERM, 50.0),
    failover("freeze", "Longest write stall: leader frozen", Signal::STOP, 8.0),
];
