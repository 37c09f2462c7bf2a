//! Runs one side through the experiments, and keeps its results.

use std::collections::HashMap;
use std::io;
use std::thread::sleep;
use std::time::Duration;

use super::rows::{Experiment, Row};
use super::sample::Sample;
use super::side::{
    LEAD_IN, ROOT, Side, leader_first, measure_latency, measure_memory, measure_rate, with_load,
};
use super::table::{self, Outcome};
use super::{Options, failover, million, rounds};
use crate::load;
use crate::process::Ensemble;

/// One side's runs so far, by row name.
pub struct Campaign {
    side: Side,
    /// Of one run of a throughput row.
    duration: Duration,
    runs_per_row: u16,
    runs: HashMap<&'static str, Vec<Outcome>>,
}

impl Campaign {
    /// `seconds` is the length of a run unless the options name another.
    pub fn new(side: Side, options: &Options, seconds: u64) -> Self {
        let duration = Duration::from_secs(options.seconds.unwrap_or(seconds));
        Self { side, duration, runs_per_row: options.runs, runs: HashMap::new() }
    }

    pub fn name(&self) -> &'static str {
        self.side.name
    }

    /// The rows that run a load share one warm ensemble, until a failure leaves it in doubt.
    pub fn throughput(&mut self, rows: &[Row]) {
        let mut waiting = rows.iter().filter(|row| {
            use Experiment::{OpenLoop, Rounds, Throughput};
            matches!(row.experiment, Throughput(_) | OpenLoop(..) | Rounds(..))
        });
        let side = self.side.clone();
        while let Some(mut row) = waiting.next() {
            let outcome = side.on_new_ensemble(&[], |ensemble| {
                side.warm(ensemble)?;
                loop {
                    self.run_load(ensemble, row)?;
                    let Some(next) = waiting.next() else { return Ok(()) };
                    row = next;
                }
            });
            if let Err(error) = outcome {
                self.record(row, Err(&error));
            }
        }
    }

    /// The rows that need other servers than three voters.
    pub fn topologies(&mut self, rows: &[Row]) {
        for row in rows {
            let Experiment::Topology(topology, _) = row.experiment else { continue };
            let side = Side { topology, ..self.side.clone() };
            let outcome = side.on_new_ensemble(&[], |ensemble| {
                side.warm(ensemble)?;
                self.run_load(ensemble, row)
            });
            if let Err(error) = outcome {
                self.record(row, Err(&error));
            }
        }
    }

    fn run_load(&mut self, ensemble: &mut Ensemble, row: &Row) -> io::Result<()> {
        let duration = self.duration;
        // The warm-up does not reach the code that only some rows use.
        let long_lead_in = LEAD_IN.max(self.side.warm_up / 5);
        match row.experiment {
            Experiment::Throughput(workload) | Experiment::Topology(_, workload) => {
                with_load(ensemble, &workload, |ensemble, load| {
                    use load::Operation::{Get, Mixed, Set};
                    let is_warm = matches!(workload.operation, Set | Get | Mixed);
                    load.run(if is_warm { LEAD_IN } else { long_lead_in })?;
                    self.repeat(row, || Ok(measure_rate(ensemble, || load.run(duration))?.0))
                })
            }
            Experiment::OpenLoop(workload, rate) => {
                with_load(ensemble, &workload, |ensemble, load| {
                    load.run_at(rate, LEAD_IN)?;
                    self.repeat(row, || {
                        measure_latency(ensemble, 0.99, || load.run_at(rate, duration))
                    })
                })
            }
            Experiment::Rounds(run, size) => {
                let servers = leader_first(ensemble)?;
                let mut measure = |duration| {
                    rounds::prepare(servers[0])?;
                    let sample = measure_latency(ensemble, 0.5, || run(&servers, size, duration))?;
                    load::clean_up(servers[0], ROOT)?;
                    Ok(sample)
                };
                measure(long_lead_in)?;
                self.repeat(row, || measure(duration))
            }
            _ => unreachable!("{} runs no load", row.name),
        }
    }

    fn repeat(&mut self, row: &Row, mut run: impl FnMut() -> io::Result<Sample>) -> io::Result<()> {
        for _ in 0..self.runs_per_row {
            self.record(row, Ok(run()?));
        }
        Ok(())
    }

    /// Each run needs an empty tree, and yields all of these rows at once.
    pub fn million(&mut self, rows: &[Row]) {
        let figures = rows.iter().filter_map(|row| match row.experiment {
            Experiment::Million(figure) => Some((row, figure)),
            _ => None,
        });
        let figures: Vec<_> = figures.collect();
        for _ in (0..self.runs_per_row).filter(|_| !figures.is_empty()) {
            let samples = self.side.on_new_ensemble(million::SETTINGS, |ensemble| {
                self.side.warm(ensemble)?;
                million::measure(ensemble, &self.side.program)
            });
            for &(row, figure) in &figures {
                self.record(row, samples.as_ref().map(|samples| samples[figure as usize]));
            }
        }
    }

    /// Load would inflate idle memory, and does not reach the code that runs an election.
    pub fn on_cold_servers(&mut self, rows: &[Row]) {
        for row in rows {
            for run in 0..self.runs_per_row.into() {
                let sample = match row.experiment {
                    Experiment::IdleMemory => self.side.on_new_ensemble(&[], |ensemble| {
                        sleep(LEAD_IN);
                        measure_memory(ensemble)
                    }),
                    Experiment::Failover(signal) => self
                        .side
                        .on_new_ensemble(&[], |ensemble| failover::measure(ensemble, signal, run)),
                    _ => continue,
                };
                self.record(row, sample.as_ref().copied());
            }
        }
    }

    fn record(&mut self, row: &Row, run: Result<Sample, &io::Error>) {
        let run = run.map_err(|error| format!("{}: {error}", self.side.name));
        match &run {
            Ok(sample) => {
                eprintln!(
                    "{}: {}: {}",
                    row.name,
                    self.side.name,
                    table::describe(sample, row.goal)
                );
            }
            Err(failure) => eprintln!("{}: {failure}", row.name),
        }
        self.runs.entry(row.name).or_default().push(run);
    }

    /// One failed run fails the row.
    pub fn outcome(&self, row: &Row) -> Option<Outcome> {
        let runs: Result<Vec<Sample>, String> = self.runs.get(row.name)?.iter().cloned().collect();
        Some(runs.map(|runs| Sample::median(&runs)))
    }
}
