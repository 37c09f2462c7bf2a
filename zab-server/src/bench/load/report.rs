//! Taking a run's measurements.

use std::io;
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;
use rustix::time::{ClockId, clock_gettime};

const LONGEST_LATENCY: Duration = Duration::from_secs(3600);

/// What one run measured.
#[derive(Debug)]
pub struct Report {
    /// From the first request to the last reply.
    pub elapsed: Duration,
    /// The generator's own CPU time.
    pub cpu_time: Duration,
    latency_ns: Histogram<u64>,
}

impl Report {
    /// The number of operations, all of which succeeded.
    pub fn operations(&self) -> u64 {
        self.latency_ns.len()
    }

    /// Operations per second.
    pub fn rate(&self) -> f64 {
        self.operations() as f64 / self.elapsed.as_secs_f64()
    }

    /// The latency that this share of operations, such as 0.99, stayed within.
    pub fn latency(&self, quantile: f64) -> Duration {
        Duration::from_nanos(self.latency_ns.value_at_quantile(quantile))
    }
}

/// A run in progress on the calling thread.
#[derive(Debug)]
pub struct Stopwatch {
    pub(super) started: Instant,
    pub(super) latency_ns: Histogram<u64>,
    cpu_at_start: Duration,
}

impl Stopwatch {
    /// Starts a run.
    pub fn start() -> io::Result<Self> {
        let latency_ns = Histogram::new_with_max(LONGEST_LATENCY.as_nanos() as u64, 3)
            .map_err(io::Error::other)?;
        Ok(Self { latency_ns, started: Instant::now(), cpu_at_start: thread_cpu_time()? })
    }

    /// The time since the start.
    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// Counts `operation` as one, with the time that it takes as its latency.
    pub fn time<T>(&mut self, operation: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let outcome = operation();
        self.latency_ns.saturating_record(start.elapsed().as_nanos() as u64);
        outcome
    }

    /// Ends the run.
    pub fn stop(self) -> io::Result<Report> {
        let (elapsed, cpu_time) = (self.elapsed(), thread_cpu_time()? - self.cpu_at_start);
        Ok(Report { elapsed, cpu_time, latency_ns: self.latency_ns })
    }
}

fn thread_cpu_time() -> io::Result<Duration> {
    clock_gettime(ClockId::ThreadCPUTime).try_into().map_err(io::Error::other)
}
