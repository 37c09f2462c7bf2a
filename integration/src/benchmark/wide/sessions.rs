//! Opening and closing sessions.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use super::{create_nodes, expect_no_nodes};
use crate::benchmark::rounds::{call_on_each, repeat, sessions};
use crate::client::{Client, CreateMode, Request};
use crate::load::Report;

/// Opens `count` sessions one after another, and closes them all at once.
pub fn churn(servers: &[SocketAddr], count: usize, duration: Duration) -> io::Result<Report> {
    repeat(duration, |stopwatch| {
        stopwatch.time(|| call_on_each(&mut sessions(servers, count)?, &Request::close_session()))
    })
}

/// From closing the owner of `ephemerals` nodes until a session on a follower sees them gone.
pub fn close_owner(
    servers: &[SocketAddr],
    ephemerals: usize,
    duration: Duration,
) -> io::Result<Report> {
    repeat(duration, |stopwatch| {
        let mut owner = Client::connect(servers[0])?;
        create_nodes(&mut owner, ephemerals, CreateMode::Ephemeral)?;
        let mut witness = Client::connect(servers[1])?;
        stopwatch.time(|| {
            owner.close()?;
            witness.sync()?;
            expect_no_nodes(&mut witness)
        })?;
        Ok(witness.close()?)
    })
}
