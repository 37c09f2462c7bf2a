//! TCP against QUIC, between hosts whose network delays and loses packets.

mod network;
mod probe;
mod router;

use std::env;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::slice;
use std::thread::sleep;
use std::time::Duration;

use super::Options;
use super::campaign::Campaign;
use super::rows::{Experiment, Row};
use super::side::Side;
use super::table::{digits, failed, rate_cell, seconds};
use crate::process::{Backends, Peers, Store};
use network::Network;
use probe::Conditions;

/// One request at a time, many clients, and two loads that fill the links.
const DEFAULT_ROWS: [&str; 4] = ["set-lone", "set-60", "set", "set-1k"];
/// Off loopback servers must authenticate, so TCP has TLS, as QUIC does.
const SIDES: [(&str, Peers); 2] = [("TCP with TLS", Peers::Tls), ("QUIC", Peers::Quic)];
/// Long enough for many losses, and for congestion control to settle.
const SECONDS: u64 = 5;
/// Of the router's capacity. Beyond it, a row might be measuring the router.
const MAX_SHARE: f64 = 0.5;

/// Prints the tables, and returns whether every row was measured.
pub fn compare(options: &Options) -> io::Result<bool> {
    if !options.isolated {
        let mut again = Command::new("unshare");
        again.args(["--map-root-user", "--net"]).arg(env::current_exe()?);
        let error = again.args(env::args_os().skip(1)).arg("--isolated").exec();
        return Err(io::Error::other(format!("cannot run unshare: {error}")));
    }
    let is_throughput = |row: &Row| matches!(row.experiment, Experiment::Throughput(_));
    let rows = options.rows(is_throughput, |row| DEFAULT_ROWS.contains(&row.name))?;
    let network = Network::create(&options.scratch)?;
    let capacity = probe::capacity(&network)?;
    let ((), idle) = probe::during(&network, || sleep(Duration::from_secs(2)))?;

    let mut campaigns = SIDES.map(|(name, peers)| {
        let side = Side::zab(name, Backends(peers, Store::File), options);
        Campaign::new(Side { hosts: network.hosts.clone(), ..side }, options, SECONDS)
    });
    let (mut results, mut conditions) = (String::new(), describe("Idle", &idle, capacity));
    let mut is_complete = true;
    for row in &rows {
        let mut shares = Vec::new();
        for campaign in &mut campaigns {
            let ((), seen) = probe::during(&network, || campaign.throughput(slice::from_ref(row)))?;
            conditions +=
                &describe(&format!("{}: {}", campaign.name(), row.title), &seen, capacity);
            shares.push(seen.packets_per_second / capacity);
        }
        let outcomes = campaigns.each_ref().map(|it| it.outcome(row).expect("the row has run"));
        let cells = match outcomes {
            [Err(failure), _] | [_, Err(failure)] => Err(failure),
            _ if shares.iter().any(|&share| share > MAX_SHARE) => {
                Err("the router was too busy to be ruled out as the limit".into())
            }
            [Ok(tcp), Ok(quic)] => Ok([tcp, quic]),
        };
        is_complete &= cells.is_ok();
        let cells = cells.map_or_else(
            |failure| format!("- | - | {}", failed(&failure)),
            |[tcp, quic]| {
                let [tcp_cell, quic_cell] = [tcp, quic].map(|sample| rate_cell(&sample, row));
                format!("{tcp_cell} | {quic_cell} | {}x", digits(quic.value / tcp.value))
            },
        );
        results += &format!("| {} | {cells} |\n", row.title);
    }

    println!(
        "Each way between servers: {} of delay and {}% loss. TCP's congestion control is {}. \
         The router can move {capacity:.0} packets/s.\n\n\
         | Workload (connections x in flight, value) | TCP with TLS | QUIC | QUIC / TCP |\n\
         |---|--:|--:|--:|\n{results}\n\
         | The network | Round trip, median | p99 | Round trips lost | Packets/s | Of the router's capacity |\n\
         |---|--:|--:|--:|--:|--:|\n{conditions}",
        seconds(router::DELAY.as_secs_f64()),
        router::LOSS * 100.0,
        network.tcp_congestion_control()?,
    );
    Ok(is_complete)
}

fn describe(when: &str, seen: &Conditions, capacity: f64) -> String {
    let [median, p99] =
        [50, 99].map(|percentile| seconds(seen.round_trip(percentile).as_secs_f64()));
    let (loss, rate) = (seen.loss * 100.0, seen.packets_per_second);
    let share = rate / capacity * 100.0;
    format!("| {when} | {median} | {p99} | {loss:.1}% | {rate:.0} | {share:.1}% |\n")
}
