//! Creating a million nodes, and what they cost afterwards.

use std::io;
use std::time::{Duration, Instant};

use super::sample::Sample;
use super::side::{ROOT, leader_first, measure_memory, measure_rate};
use crate::client::Client;
use crate::load::{Generator, Operation, Workload};
use crate::process::{Ensemble, Program, wait_until};

const CREATES: Workload = Workload {
    operation: Operation::Create,
    connections: 10,
    window: 200,
    value_bytes: 100,
    nodes: 1_000_000,
};

/// By default Zab's first snapshot would come just after the run, and ZooKeeper takes a dozen.
pub const SETTINGS: &[&str] = &["zab.snapshotEntries=300000"];

/// An index into the result of [`measure`].
#[derive(Clone, Copy, Debug)]
pub enum Figure {
    Rate,
    TailLatency,
    Memory,
    Restart,
}

pub fn measure(ensemble: &mut Ensemble, program: &Program) -> io::Result<[Sample; 4]> {
    let mut generator = Generator::connect(&leader_first(ensemble)?, ROOT, &CREATES)?;
    let (rate, report) = measure_rate(ensemble, || generator.run(Duration::MAX))?;
    if let Program::Zab(_) = program {
        let leader = ensemble.await_leader()?;
        if ensemble[leader].metrics()?.get("zab_snapshots_total") < Some(1.0) {
            return Err(io::Error::other("no snapshot fell within the run"));
        }
    }
    generator.close()?;
    for id in ensemble.ids() {
        await_all_nodes(ensemble, id)?;
    }
    let tail_latency = Sample::of(report.latency(0.999).as_secs_f64());
    Ok([rate, tail_latency, measure_memory(ensemble)?, measure_restart(ensemble)?])
}

/// From starting a killed follower until a new session has read the last node from it.
fn measure_restart(ensemble: &mut Ensemble) -> io::Result<Sample> {
    let follower = ensemble.await_followers()?[0];
    ensemble[follower].kill();
    let start = Instant::now();
    ensemble[follower].start()?;
    await_all_nodes(ensemble, follower)?;
    Client::connect(ensemble[follower].client_address())?.get_data(&CREATES.last_created(ROOT))?;
    Ok(Sample::of(start.elapsed().as_secs_f64()))
}

fn await_all_nodes(ensemble: &Ensemble, id: usize) -> io::Result<()> {
    wait_until(&format!("server {id} to hold every node"), || {
        ensemble[id].srvr().is_ok_and(|srvr| srvr.node_count > CREATES.nodes as u64)
    })
}
