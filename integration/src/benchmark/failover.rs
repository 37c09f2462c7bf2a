//! How long a follower's client waits when the leader fails.

use std::io;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use super::sample::Sample;
use super::side::LEAD_IN;
use crate::client::{Client, CreateMode, Error};
use crate::process::{Ensemble, PATIENCE, Signal, wait_for};

const PATH: &str = "/failover";
const VALUE: [u8; 100] = [7; 100];

/// How long writing goes on under the new leader, in case it stalls again.
const FOLLOW_THROUGH: Duration = Duration::from_millis(500);

/// The longest gap between two acknowledged writes, from the signal on. `run` picks the follower,
/// because one of the two becomes the leader.
pub fn measure(ensemble: &mut Ensemble, signal: Signal, run: usize) -> io::Result<Sample> {
    let leader = ensemble.await_leader()?;
    let followers = ensemble.await_followers()?;
    let mut writer = Writer::connect(ensemble[followers[run % followers.len()]].client_address())?;
    let old_epoch = writer.write_for(LEAD_IN)?;

    writer.longest_gap = Duration::ZERO;
    let signalled_at = Instant::now();
    ensemble[leader].signal(signal);
    while writer.write()? == old_epoch {
        if signalled_at.elapsed() > PATIENCE {
            return Err(io::Error::other("the leader never gave way"));
        }
    }
    writer.write_for(FOLLOW_THROUGH)?;
    let stall = Sample::of(writer.longest_gap.as_secs_f64());
    Ok(Sample { client_kept: Some(writer.kept_connection), ..stall })
}

/// Writes one request at a time. If dropped, it resumes its session as soon as the server lets it,
/// without the pause of up to a second that ZooKeeper's own client takes.
struct Writer {
    server: SocketAddr,
    client: Client,
    kept_connection: bool,
    acknowledged_at: Instant,
    longest_gap: Duration,
}

impl Writer {
    fn connect(server: SocketAddr) -> io::Result<Self> {
        let mut client = Client::connect(server)?;
        client.create(PATH, &VALUE, CreateMode::Ephemeral)?;
        let (acknowledged_at, longest_gap) = (Instant::now(), Duration::ZERO);
        Ok(Self { server, client, kept_connection: true, acknowledged_at, longest_gap })
    }

    /// Returns the epoch of the last write.
    fn write_for(&mut self, duration: Duration) -> io::Result<i64> {
        let start = Instant::now();
        while start.elapsed() < duration {
            self.write()?;
        }
        self.write()
    }

    /// Returns the epoch in which the write committed.
    fn write(&mut self) -> io::Result<i64> {
        let stat = loop {
            match self.client.set_data(PATH, &VALUE) {
                Err(Error::Closed) => self.resume()?,
                answer => break answer?,
            }
        };
        let now = Instant::now();
        self.longest_gap = self.longest_gap.max(now - self.acknowledged_at);
        self.acknowledged_at = now;
        Ok(stat.mzxid >> 32)
    }

    fn resume(&mut self) -> io::Result<()> {
        self.kept_connection = false;
        self.client =
            wait_for("the follower to take its client back", || {
                match Client::with_session(self.server, self.client.session()) {
                    Err(Error::Closed) => None,
                    answer => Some(answer),
                }
            })??;
        Ok(())
    }
}
