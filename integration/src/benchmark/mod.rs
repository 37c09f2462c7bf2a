//! Runs ZooKeeper and `zab-server` through the same experiments and prints the comparison.

mod failover;
mod million;
mod pinger;
mod rows;
mod sample;
mod side;
mod table;

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::process::ExitCode;
use std::thread::sleep;
use std::time::Duration;

use clap::builder::{PossibleValue, PossibleValuesParser};
use clap::{Parser, ValueEnum, value_parser};

use crate::process::Program;
use rows::{Experiment, ROWS, Row};
use sample::Sample;
use side::{LEAD_IN, Side, measure_memory, measure_rate, with_load};
use table::{Line, Outcome, Table};

/// Compares zab-server with a tuned ZooKeeper, three servers each, with fsync on.
#[derive(Debug, Parser)]
#[command(override_usage = "integration/benchmark.sh [OPTIONS] [ROWS]...")]
#[command(after_help = "Example:\n  integration/benchmark.sh set get --only zab --runs 1")]
pub struct Options {
    /// The rows to measure [default: all]
    #[arg(value_parser = row_names())]
    rows: Vec<String>,
    /// Measure one side only
    #[arg(long)]
    only: Option<SideName>,
    /// The length of one run of a throughput row
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u64).range(1..))]
    seconds: u64,
    /// The number of runs that each median is taken over
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u16).range(1..))]
    runs: u16,
    /// Seconds of load that ZooKeeper gets before it is measured
    #[arg(long, default_value_t = 25)]
    warm_up: u64,
    /// The zab-server binary
    #[arg(long, hide = true)]
    server: PathBuf,
    /// Where the servers keep their data
    #[arg(long, hide = true)]
    scratch: PathBuf,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq, ValueEnum)]
enum SideName {
    Zookeeper,
    Zab,
}

fn row_names() -> PossibleValuesParser {
    ROWS.map(|row| PossibleValue::new(row.name).help(row.title)).into()
}

/// Prints progress to stderr and the table to stdout. Fails if a row could not be measured; a
/// missed goal is a result.
pub fn run(options: &Options) -> ExitCode {
    let is_chosen = |row: &Row| options.rows.is_empty() || options.rows.contains(&row.name.into());
    let rows: Vec<Row> = ROWS.into_iter().filter(is_chosen).collect();
    let side = |name, program, warm_up| {
        let (warm_up, scratch) = (Duration::from_secs(warm_up), options.scratch.clone());
        Campaign { options, side: Side { name, program, warm_up, scratch }, runs: HashMap::new() }
    };
    let mut zookeeper = side("ZooKeeper", Program::ZooKeeper, options.warm_up);
    let mut zab = side("Zab", Program::Zab(options.server.clone()), 0);

    // The sides take turns, so that a drift in the machine's speed hits both alike.
    for experiments in [Campaign::throughput, Campaign::million, Campaign::on_cold_servers] {
        if options.only != Some(SideName::Zab) {
            experiments(&mut zookeeper, &rows);
        }
        if options.only != Some(SideName::Zookeeper) {
            experiments(&mut zab, &rows);
        }
    }

    let line = |row: Row| Line { row, zookeeper: zookeeper.outcome(&row), zab: zab.outcome(&row) };
    let table = Table(rows.into_iter().map(line).collect());
    print!("{table}");
    let failed = table.0.iter().any(|line| line.failure().is_some());
    if failed { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}

/// One side's runs so far, by row name.
struct Campaign<'a> {
    options: &'a Options,
    side: Side,
    runs: HashMap<&'static str, Vec<Outcome>>,
}

impl Campaign<'_> {
    /// The throughput rows share one warm ensemble, until a failure leaves it in doubt.
    fn throughput(&mut self, rows: &[Row]) {
        let mut waiting = rows.iter().filter_map(|row| match row.experiment {
            Experiment::Throughput(workload) => Some((row, workload)),
            _ => None,
        });
        let (side, duration) = (self.side.clone(), Duration::from_secs(self.options.seconds));
        while let Some((mut row, mut workload)) = waiting.next() {
            let outcome = side.on_new_ensemble(&[], |ensemble| {
                side.warm(ensemble)?;
                loop {
                    with_load(ensemble, &workload, |ensemble, generator| {
                        generator.run(LEAD_IN)?;
                        for _ in 0..self.options.runs {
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
    fn million(&mut self, rows: &[Row]) {
        let figures = rows.iter().filter_map(|row| match row.experiment {
            Experiment::Million(figure) => Some((row, figure)),
            _ => None,
        });
        let figures: Vec<_> = figures.collect();
        for _ in (0..self.options.runs).filter(|_| !figures.is_empty()) {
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
    fn on_cold_servers(&mut self, rows: &[Row]) {
        for row in rows {
            for run in 0..self.options.runs.into() {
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
    fn outcome(&self, row: &Row) -> Option<Outcome> {
        let runs: Result<Vec<Sample>, String> = self.runs.get(row.name)?.iter().cloned().collect();
        Some(runs.map(|runs| Sample::median(&runs)))
    }
}
