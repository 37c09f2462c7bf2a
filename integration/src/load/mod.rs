//! A load generator for any server that speaks ZooKeeper's protocol.
//!
//! It shares its cores with the servers, so it does as little as it can: requests are encoded
//! beforehand, and a wake-up costs one read, one look at the clock and one write, however many
//! requests it moves. Every reply's length, xid and error are checked.

mod pipeline;
mod workload;

use std::io;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;
use mio::{Events, Interest, Poll, Token};
use rustix::time::{ClockId, clock_gettime};

use crate::client::{ANY_VERSION, Client, CreateMode, Request};
use pipeline::Pipeline;
pub use workload::{Operation, Workload};

/// The longest that all connections may stay silent.
const SILENCE_LIMIT: Duration = Duration::from_secs(30);
const LONGEST_LATENCY: Duration = Duration::from_secs(3600);

/// What one [`Generator::run`] measured.
#[derive(Debug)]
pub struct Report {
    /// From the first request to the last reply.
    pub elapsed: Duration,
    /// The generator's own CPU time.
    pub cpu_time: Duration,
    latency_ns: Histogram<u64>,
}

impl Report {
    /// The number of requests, all of which succeeded.
    pub fn operations(&self) -> u64 {
        self.latency_ns.len()
    }

    /// Operations per second.
    pub fn rate(&self) -> f64 {
        self.operations() as f64 / self.elapsed.as_secs_f64()
    }

    /// The latency that this share of requests, such as 0.99, stayed within.
    pub fn latency(&self, quantile: f64) -> Duration {
        Duration::from_nanos(self.latency_ns.value_at_quantile(quantile))
    }
}

/// A workload's connections, driven by the calling thread.
#[derive(Debug)]
pub struct Generator {
    poll: Poll,
    pipelines: Vec<Pipeline>,
    /// The same sockets, for before and after the load.
    clients: Vec<Client>,
}

impl Generator {
    /// Creates the workload's nodes under `/load`, which must not exist, and opens its connections
    /// on `servers` in turn.
    pub fn connect(servers: &[SocketAddr], workload: &Workload) -> io::Result<Self> {
        create_fixtures(servers[0], workload)?;
        let mut generator = Self { poll: Poll::new()?, pipelines: Vec::new(), clients: Vec::new() };
        for (index, &server) in servers.iter().cycle().take(workload.connections).enumerate() {
            let mut client = Client::connect(server)?;
            client.sync()?;
            client.socket().set_nonblocking(true)?;
            let mut socket = mio::net::TcpStream::from_std(client.socket().try_clone()?);
            let interest = Interest::READABLE | Interest::WRITABLE;
            generator.poll.registry().register(&mut socket, Token(index), interest)?;
            generator.pipelines.push(Pipeline::new(
                socket,
                workload.script(index),
                workload.window,
            ));
            generator.clients.push(client);
        }
        Ok(generator)
    }

    /// Keeps every window full for `duration`, or until the workload has finished, and then waits
    /// for the last replies. Fails on the first reply that is wrong.
    pub fn run(&mut self, duration: Duration) -> io::Result<Report> {
        let mut latency_ns = Histogram::new_with_max(LONGEST_LATENCY.as_nanos() as u64, 3)
            .map_err(io::Error::other)?;
        let mut events = Events::with_capacity(self.pipelines.len());
        let (start, cpu_at_start) = (Instant::now(), thread_cpu_time()?);
        let mut in_flight = 0;
        for pipeline in &mut self.pipelines {
            in_flight += pipeline.refill(Instant::now());
            pipeline.flush()?;
        }
        while in_flight > 0 {
            self.poll.poll(&mut events, Some(SILENCE_LIMIT))?;
            if events.is_empty() {
                return Err(io::Error::other(format!("no reply for {SILENCE_LIMIT:?}")));
            }
            for event in &events {
                let pipeline = &mut self.pipelines[event.token().0];
                if event.is_readable() {
                    let replies = pipeline.receive()?;
                    let now = Instant::now();
                    pipeline.record(replies, now, &mut latency_ns);
                    in_flight -= replies;
                    if now - start < duration {
                        in_flight += pipeline.refill(now);
                    }
                }
                pipeline.flush()?;
            }
        }
        let (elapsed, cpu_time) = (start.elapsed(), thread_cpu_time()? - cpu_at_start);
        Ok(Report { elapsed, cpu_time, latency_ns })
    }

    /// Closes the sessions, so that their expiry disturbs no later measurement.
    pub fn close(self) -> io::Result<()> {
        for client in self.clients {
            client.socket().set_nonblocking(false)?;
            client.close()?;
        }
        Ok(())
    }
}

/// Deletes all that a [`Generator`] created.
pub fn clean_up(server: SocketAddr) -> io::Result<()> {
    let mut client = Client::connect(server)?;
    let tree = client.walk(workload::ROOT)?;
    // Children sort after their parent.
    client.call_all(tree.keys().rev().map(|path| Request::delete(path, ANY_VERSION)))?;
    Ok(client.close()?)
}

fn create_fixtures(server: SocketAddr, workload: &Workload) -> io::Result<()> {
    let mut client = Client::connect(server)?;
    let mut value = vec![0; workload.value_bytes];
    client.call_all(workload.fixtures().iter().map(|path| {
        fastrand::fill(&mut value);
        Request::create(path, &value, CreateMode::Persistent)
    }))?;
    Ok(client.close()?)
}

fn thread_cpu_time() -> io::Result<Duration> {
    clock_gettime(ClockId::ThreadCPUTime).try_into().map_err(io::Error::other)
}
