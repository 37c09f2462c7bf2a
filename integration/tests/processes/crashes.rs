//! A server that dies under write load loses no acknowledged write, session or ephemeral node.

use integration::process::{Backends, Ensemble};

use crate::load::Load;
use crate::matrix::on_every_backend;
use crate::support::*;

on_every_backend!(killing_all_three_at_once_loses_nothing,);

/// Snapshots are frequent, so that crashes land in and around them too.
fn survives(backends: Backends, fault: impl Fn(&mut Ensemble, &mut Load) -> Outcome) -> Outcome {
    let builder = Ensemble::builder().backends(backends);
    let mut ensemble = builder.config("zab.snapshotEntries=1000").start()?;
    let mut load = Load::start(&ensemble)?;
    load.await_progress()?;
    for _round in 0..2 {
        fault(&mut ensemble, &mut load)?;
        ensemble.start_all()?;
        load.await_progress()?;
    }
    load.assert_nothing_was_lost(&ensemble)
}

#[test]
fn killing_the_leader_loses_nothing() -> Outcome {
    survives(Backends::default(), |ensemble, load| {
        let leader = ensemble.await_leader()?;
        ensemble[leader].kill();
        load.await_progress()
    })
}

#[test]
fn killing_a_follower_loses_nothing() -> Outcome {
    survives(Backends::default(), |ensemble, load| {
        let follower = ensemble.await_followers()?[0];
        ensemble[follower].kill();
        load.await_progress()
    })
}

fn killing_all_three_at_once_loses_nothing(backends: Backends) -> Outcome {
    survives(backends, |ensemble, _| {
        ensemble.kill_all();
        Ok(())
    })
}

#[test]
fn a_server_whose_disk_fails_exits_with_the_cause() -> Outcome {
    let mut ensemble = Ensemble::builder().config(NO_HASTY_ELECTIONS).start()?;
    let (leader, follower) = (ensemble.await_leader()?, ensemble.await_followers()?[0]);
    let mut load = Load::start(&ensemble)?;
    load.await_progress()?;

    let data_dir = ensemble[follower].data_dir();
    let (log_dir, elsewhere) = (data_dir.join("zab/log"), data_dir.join("elsewhere"));
    std::fs::rename(&log_dir, &elsewhere)?;
    // The election makes it store a new epoch.
    ensemble[leader].kill();
    assert_eq!(ensemble[follower].await_exit()?.code(), Some(1));
    let log = ensemble[follower].log();
    let complaint = log.lines().find(|line| line.starts_with("error: ")).unwrap_or_default();
    assert_mentions(complaint, &log_dir.to_string_lossy());

    std::fs::rename(&elsewhere, &log_dir)?;
    ensemble.start_all()?;
    load.await_progress()?;
    load.assert_nothing_was_lost(&ensemble)
}
