//! One side of the comparison, and the steps that its experiments share.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use super::Options;
use super::pinger::ping_until;
use super::rows::{MIB, workload};
use super::sample::{Costs, Sample};
use crate::load::{self, Generator, Operation, Report, Workload};
use crate::process::{Backends, Ensemble, Host, Program};

/// Every kind of request that is measured later, pipelined and not.
const WARM_UP: [Workload; 5] = [
    workload(Operation::Set, 12, 200, 100),
    workload(Operation::Churn, 10, 200, 100),
    workload(Operation::Get, 12, 200, 100),
    workload(Operation::Mixed, 60, 1, 100),
    workload(Operation::Mixed, 12, 200, 100),
];

/// Unmeasured load that comes before a row's runs, on both sides.
pub const LEAD_IN: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub struct Side {
    pub name: &'static str,
    pub program: Program,
    pub backends: Backends,
    /// Empty for loopback.
    pub hosts: Vec<Host>,
    pub warm_up: Duration,
    pub scratch: PathBuf,
}

impl Side {
    pub fn zab(name: &'static str, backends: Backends, options: &Options) -> Self {
        let (program, scratch) = (Program::Zab(options.server.clone()), options.scratch.clone());
        Self { name, program, backends, hosts: Vec::new(), warm_up: Duration::ZERO, scratch }
    }

    /// Runs `experiment` on three new servers, and prints their logs if it fails.
    pub fn on_new_ensemble<T>(
        &self,
        settings: &[&str],
        experiment: impl FnOnce(&mut Ensemble) -> io::Result<T>,
    ) -> io::Result<T> {
        let builder = Ensemble::builder().program(self.program.clone());
        let builder = builder.backends(self.backends).hosts(&self.hosts);
        let builder = settings.iter().fold(builder, |builder, line| builder.config(line));
        let mut ensemble = builder.under(&self.scratch).quiet().prepare()?;
        let done = &AtomicBool::new(false);
        let outcome = ensemble.start_all().and_then(|_| {
            thread::scope(|scope| {
                for server in ensemble.client_addresses() {
                    scope.spawn(move || ping_until(done, server));
                }
                let outcome = experiment(&mut ensemble);
                done.store(true, Ordering::Relaxed);
                ensemble.kill_all();
                outcome
            })
        });
        outcome.inspect_err(|_| ensemble.print_logs())
    }

    /// Gives a JIT compiler its time, and leaves the tree empty.
    pub fn warm(&self, ensemble: &mut Ensemble) -> io::Result<()> {
        let share = self.warm_up / WARM_UP.len() as u32;
        for workload in WARM_UP.iter().filter(|_| !share.is_zero()) {
            with_load(ensemble, workload, |_, generator| generator.run(share))?;
        }
        Ok(())
    }
}

/// Connects `workload`, hands its generator to `body`, and deletes its nodes afterwards.
pub fn with_load<T>(
    ensemble: &mut Ensemble,
    workload: &Workload,
    body: impl FnOnce(&mut Ensemble, &mut Generator) -> io::Result<T>,
) -> io::Result<T> {
    let servers = leader_first(ensemble)?;
    let mut generator = Generator::connect(&servers, workload)?;
    let result = body(ensemble, &mut generator)?;
    generator.close()?;
    load::clean_up(servers[0])?;
    Ok(result)
}

/// The client addresses, in the order that puts a lone client on the leader.
pub fn leader_first(ensemble: &mut Ensemble) -> io::Result<Vec<SocketAddr>> {
    let mut addresses = ensemble.client_addresses();
    addresses.rotate_left(ensemble.await_leader()? - 1);
    Ok(addresses)
}

/// One run of a load. Fails if there was an election during it.
pub fn measure_rate(
    ensemble: &mut Ensemble,
    generator: &mut Generator,
    duration: Duration,
) -> io::Result<(Sample, Report)> {
    let (epoch_before, cpu_before) = (epoch(ensemble)?, cpu_time(ensemble)?);
    let report = generator.run(duration)?;
    let server_cpu = cpu_time(ensemble)? - cpu_before;
    if epoch(ensemble)? != epoch_before {
        return Err(io::Error::other("there was an election during the run"));
    }
    let per_operation = |cpu: Duration| cpu.as_secs_f64() / report.operations() as f64;
    let costs = Costs {
        p99_latency: report.latency(0.99).as_secs_f64(),
        server_cpu: per_operation(server_cpu),
        generator_cpu: per_operation(report.cpu_time),
    };
    Ok((Sample { costs: Some(costs), ..Sample::of(report.rate()) }, report))
}

/// The resident memory of the largest server.
pub fn measure_memory(ensemble: &Ensemble) -> io::Result<Sample> {
    let mut largest = 0;
    for server in ensemble.servers() {
        largest = server.process().resident_bytes()?.max(largest);
    }
    Ok(Sample::of(largest as f64 / MIB))
}

fn epoch(ensemble: &mut Ensemble) -> io::Result<u64> {
    let leader = ensemble.await_leader()?;
    Ok(ensemble[leader].srvr()?.zxid >> 32)
}

fn cpu_time(ensemble: &Ensemble) -> io::Result<Duration> {
    ensemble.servers().iter().map(|server| server.process().cpu_time()).sum()
}
