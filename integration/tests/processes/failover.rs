//! A client of a follower does not notice that the leader is gone.

use std::time::Instant;

use integration::client::{Client, CreateMode, Request};
use integration::process::{Backends, Ensemble, PATIENCE, Signal};

use crate::matrix::on_every_backend;
use crate::support::{Outcome, common_tree, connect};

on_every_backend!(
    writes_apply_once_when_the_leader_is_killed,
    writes_apply_once_when_the_leader_hands_over,
    writes_apply_once_when_the_leader_freezes,
);

const PATH: &str = "/counter";
const WINDOW: i32 = 50;

/// Each write names the version that it expects, so one that is lost, repeated or out of order
/// fails the next.
struct Pipeline {
    client: Client,
    sent: i32,
    answered: i32,
}

impl Pipeline {
    /// Fills the window and takes one reply.
    fn step(&mut self) -> Outcome {
        while self.sent < self.answered + WINDOW {
            self.client.send(&Request::set_data(PATH, &self.sent.to_be_bytes(), self.sent))?;
            self.sent += 1;
        }
        self.receive()
    }

    fn receive(&mut self) -> Outcome {
        self.answered += 1;
        assert_eq!(self.client.receive()?.body()?.stat()?.version, self.answered);
        Ok(())
    }

    fn advance(&mut self) -> Outcome {
        (0..10 * WINDOW).try_for_each(|_| self.step())
    }

    fn epoch(&self) -> i64 {
        self.client.session().last_zxid >> 32
    }
}

/// Returns once every write is answered, on the one connection, with the old leader's id.
fn write_through(ensemble: &mut Ensemble, signal: Signal) -> Outcome<(usize, i32)> {
    let (leader, follower) = (ensemble.await_leader()?, ensemble.await_followers()?[0]);
    let mut client = connect(&ensemble[follower])?;
    client.create(PATH, b"", CreateMode::Persistent)?;
    let mut pipeline = Pipeline { client, sent: 0, answered: 0 };
    pipeline.advance()?;

    let (old_epoch, signalled) = (pipeline.epoch(), Instant::now());
    ensemble[leader].signal(signal);
    while pipeline.epoch() == old_epoch {
        assert!(signalled.elapsed() < PATIENCE, "the old leader still leads");
        pipeline.step()?;
    }

    pipeline.advance()?;
    while pipeline.answered < pipeline.sent {
        pipeline.receive()?;
    }
    assert_ne!(ensemble.await_leader()?, leader);
    Ok((leader, pipeline.sent))
}

fn assert_all_applied(ensemble: &mut Ensemble, writes: i32) -> Outcome {
    ensemble.start_all()?;
    let (data, stat) = &common_tree(ensemble)?[PATH];
    assert_eq!((&data[..], stat.version), (&(writes - 1).to_be_bytes()[..], writes));
    Ok(())
}

fn writes_apply_once_when_the_leader_is_killed(backends: Backends) -> Outcome {
    let mut ensemble = Ensemble::builder().backends(backends).start()?;
    let (old_leader, writes) = write_through(&mut ensemble, Signal::KILL)?;
    ensemble[old_leader].await_exit()?;
    assert_all_applied(&mut ensemble, writes)
}

fn writes_apply_once_when_the_leader_hands_over(backends: Backends) -> Outcome {
    let mut ensemble = Ensemble::builder().backends(backends).start()?;
    let (old_leader, writes) = write_through(&mut ensemble, Signal::TERM)?;
    assert!(ensemble[old_leader].await_exit()?.success());
    assert_all_applied(&mut ensemble, writes)
}

fn writes_apply_once_when_the_leader_freezes(backends: Backends) -> Outcome {
    let mut ensemble = Ensemble::builder().backends(backends).start()?;
    let (old_leader, writes) = write_through(&mut ensemble, Signal::STOP)?;
    ensemble[old_leader].thaw();
    assert_all_applied(&mut ensemble, writes)
}
