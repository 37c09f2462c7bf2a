//! An open loop: requests fall due on a timetable, whatever the servers do.
//!
//! Latency counts from when a request was due. A stall is therefore charged to every request that
//! it held up, and not only to those already sent, which would be coordinated omission.

use std::io;
use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use mio::Events;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use super::{Generator, Report, SILENCE_LIMIT, Stopwatch};

impl Generator {
    /// Issues `rate` requests a second, evenly spaced and on the connections in turn, for
    /// `duration`, and waits for the last replies. A request that finds its window full is sent
    /// late, and the wait counts as latency.
    pub fn run_at(&mut self, rate: NonZeroU32, duration: Duration) -> io::Result<Report> {
        let connections = self.pipelines.len();
        let mut events = Events::with_capacity(connections);
        let mut stopwatch = Stopwatch::start()?;
        let start = stopwatch.started;
        let due_at = |request: usize| start + Duration::from_secs(request as u64) / rate.get();
        // The number of each connection's next request.
        let mut next: Vec<usize> = (0..connections).collect();
        let (mut in_flight, mut last_progress) = (0, start);
        loop {
            let (now, is_stopped) = (Instant::now(), self.is_stopped());
            let mut wake_at = None;
            for (pipeline, next) in self.pipelines.iter_mut().zip(&mut next) {
                while pipeline.room() > 0 && !is_stopped {
                    let due = due_at(*next);
                    if due - start >= duration {
                        break;
                    } else if due > now {
                        wake_at = Some(due.min(wake_at.unwrap_or(due)));
                        break;
                    } else if now - due > SILENCE_LIMIT {
                        return Err(io::Error::other(format!(
                            "the load fell {SILENCE_LIMIT:?} behind {rate} requests a second"
                        )));
                    }
                    pipeline.issue(1, due);
                    in_flight += 1;
                    *next += connections;
                }
                pipeline.flush()?;
            }
            match (in_flight, wake_at) {
                (0, None) => return stopwatch.stop(),
                (0, Some(due)) => last_progress = due,
                _ if now - last_progress >= SILENCE_LIMIT => return Err(super::silence()),
                _ => {}
            }
            self.wait(&mut events, wake_at.unwrap_or(now + SILENCE_LIMIT))?;
            for event in events.iter().filter(|event| event.is_readable()) {
                let pipeline = &mut self.pipelines[event.token().0];
                let replies = pipeline.receive()?;
                last_progress = Instant::now();
                pipeline.record(replies, last_progress, &mut stopwatch.latency_ns);
                in_flight -= replies;
            }
        }
    }

    /// Epoll rounds its own timeout up to a millisecond, which would show as latency.
    fn wait(&mut self, events: &mut Events, until: Instant) -> io::Result<()> {
        let timeout = Timespec::try_from(until - Instant::now()).map_err(io::Error::other)?;
        events.clear();
        let ready = poll(&mut [PollFd::new(self.poll.registry(), PollFlags::IN)], Some(&timeout));
        match ready {
            Ok(0) | Err(Errno::INTR) => Ok(()),
            Ok(_) => self.poll.poll(events, Some(Duration::ZERO)),
            Err(error) => Err(error.into()),
        }
    }
}
