//! `kill -9` under write load loses no acknowledged write, session or ephemeral node.

use integration::process::Ensemble;

use crate::load::Load;
use crate::support::Outcome;

/// Snapshots are frequent, so that crashes land in and around them too.
fn survives(fault: impl Fn(&mut Ensemble, &mut Load) -> Outcome) -> Outcome {
    let mut ensemble = Ensemble::builder().config("zab.snapshotEntries=1000").start()?;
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
    survives(|ensemble, load| {
        let leader = ensemble.await_leader()?;
        ensemble[leader].kill();
        load.await_progress()
    })
}

#[test]
fn killing_a_follower_loses_nothing() -> Outcome {
    survives(|ensemble, load| {
        let follower = ensemble.await_followers()?[0];
        ensemble[follower].kill();
        load.await_progress()
    })
}

#[test]
fn killing_all_three_at_once_loses_nothing() -> Outcome {
    survives(|ensemble, _| {
        ensemble.kill_all();
        Ok(())
    })
}
