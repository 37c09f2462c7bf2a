//! Runs the simulator over many seeds, or replays one.

use std::panic::catch_unwind;
use std::process::ExitCode;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use clap::Parser;
use integration::sim::Coverage;
use integration::sim::campaign::{self, replay_command};
use parking_lot::Mutex;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Fails if any seed breaks a guarantee, or if the seeds together miss a rare path.
#[derive(Parser)]
struct Options {
    /// How many seeds to run.
    #[arg(long, default_value_t = 100_000)]
    seeds: u64,
    /// The first of them.
    #[arg(long, default_value_t = 0)]
    from: u64,
    /// Stop after this many seeds have failed.
    #[arg(long, default_value_t = 1)]
    failures: usize,
    /// By default, one for each core.
    #[arg(long)]
    threads: Option<usize>,
    /// Play only this seed, and print what happens.
    #[arg(long, value_name = "SEED")]
    replay: Option<u64>,
}

#[derive(Default)]
struct Totals {
    passed: u64,
    failed: Vec<u64>,
    coverage: Coverage,
    steps: u64,
    duration: Duration,
}

fn main() -> ExitCode {
    let options = Options::parse();
    if let Some(seed) = options.replay {
        campaign::run(seed, true);
        return ExitCode::SUCCESS;
    }

    let (started, next, totals) = (Instant::now(), AtomicU64::new(0), Mutex::default());
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    std::thread::scope(|scope| {
        for _ in 0..options.threads.unwrap_or(cores) {
            scope.spawn(|| work(&options, &next, &totals));
        }
    });

    let Totals { passed, failed, coverage, steps, duration } = totals.into_inner();
    let (hours, seconds) = (duration.as_secs_f64() / 3600.0, started.elapsed().as_secs());
    println!("{coverage}{steps} steps and {hours:.1} simulated hours in {seconds} s");
    println!("seeds: {passed} passed, {} failed", failed.len());
    let missed = coverage.missed();
    if failed.is_empty() && !missed.is_empty() {
        println!("never reached: {missed:?}");
    }
    if failed.is_empty() && missed.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn work(options: &Options, next: &AtomicU64, totals: &Mutex<Totals>) {
    while let index = next.fetch_add(1, Ordering::Relaxed)
        && index < options.seeds
        && totals.lock().failed.len() < options.failures
    {
        let seed = options.from.wrapping_add(index);
        let outcome = catch_unwind(|| campaign::run(seed, false));
        let mut totals = totals.lock();
        match outcome {
            Ok(outcome) => {
                totals.passed += 1;
                totals.coverage.add(&outcome.coverage);
                totals.steps += outcome.steps;
                totals.duration += outcome.duration;
            }
            Err(_) => {
                totals.failed.push(seed);
                eprintln!("seed {seed} failed; replay it with\n  {}", replay_command(seed));
            }
        }
    }
}
