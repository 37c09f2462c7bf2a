//! Runs one side through the experiments, and keeps its results.

use std::collections::HashMap;
use std::io;
use std::thread::sleep;
use std::time::Duration;

use super::rows::{Experiment, Row};
use super::sample::Sample;
use super::side::{LEAD_IN, Side, measure_memory, measure_rate, with_load};
use super::table::{self, Outcome};
use super::{Options, failover, million};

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

    /// The throughput rows share one warm ensemble, until a failure leaves it in doubt.
    pub fn throughput(&mut self, rows: &[Row]) {
        let mut waiting = rows.iter().filter_map(|row| match row.experiment {
            Experiment::Throughput(workload) => Some((row, workload)),
            _ => None,
        });
        let (side, duration) = (self.side.clone(), self.duration);
        while let Some((mut row, mut workload)) = waiting.next() {
            let outcome = side.on_new_ensemble(&[], |ensemble| {
                side.warm(ensemble)?;
                loop {
                    with_load(ensemble, &workload, |ensemble, generator| {
                        generator.run(LEAD_IN)?;
                        for _ in 0..self.runs_per_row {
                            self.record(row, Ok(measure_rate(ensemble, generator, duration)?.0));
                        }
                        Ok(())
                    })?;
                    let Some(next) = waiting.next() else { return Ok(()) };
                    (row, workload) = next;
                }
            });
            if let Err(error) = outcome {
                self.record(row, Err(&error));
            }
        }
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
                    Experiment::Throughput(_) | Experiment::Million(_) => continue,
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
