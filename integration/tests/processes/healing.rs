//! A server that has lost data never serves without it, and heals with no operator.

use std::fs;

use integration::process::{Backends, Ensemble, Server, wait_until};

use crate::log_files::damage_log_at;
use crate::matrix::on_both_stores;
use crate::support::*;

on_both_stores!(a_damaged_server_and_a_stale_one_wait_for_the_one_with_the_writes,);

const A: usize = 1;
const B: usize = 2;
const C: usize = 3;
const AWAITING_A_LEADER: &str = "the files stay as they are until there is a leader";

/// A and B commit while C is down, B comes to harm, and A stays down.
fn lose_the_second_copy(
    backends: Backends,
    harm: fn(&mut Server) -> Outcome,
    b_says: &str,
) -> Outcome {
    let mut ensemble = Ensemble::builder().backends(backends).start()?;
    ensemble[C].kill();
    ensemble.await_leader()?;
    let mut client = connect(&ensemble[A])?;
    for round in 0..10 {
        create_nodes(&mut client, round * 10..(round + 1) * 10)?;
    }
    ensemble.kill_all();
    harm(&mut ensemble[B])?;

    ensemble[B].start()?;
    ensemble[C].start()?;
    await_log(&ensemble[B], b_says)?;
    wait_until("C to run", || ensemble[C].four_letter_word("ruok").is_ok())?;
    let before = listing(&ensemble[B].data_dir().join("zab/log"))?;
    assert!(all_refuse_clients(&ensemble, &[B, C])?);
    for id in [B, C] {
        // Serving takes a leader, and neither has settled on one since it started.
        assert_eq!(ensemble[id].metrics()?.get("zab_elections_total"), Some(0.0));
    }
    assert_eq!(listing(&ensemble[B].data_dir().join("zab/log"))?, before);

    ensemble.start_all()?;
    assert!(!all_refuse_clients(&ensemble, &[B, C])?);
    assert_is_quorum(&mut ensemble, &[B, C])?;
    assert_has_nodes(&common_tree_of(&ensemble, &[B, C])?, 100);
    Ok(())
}

#[test]
fn a_wiped_server_and_a_stale_one_wait_for_the_one_with_the_writes() -> Outcome {
    lose_the_second_copy(
        Backends::default(),
        |server| Ok(server.wipe()?),
        "this server has no data, and waits",
    )
}

fn a_damaged_server_and_a_stale_one_wait_for_the_one_with_the_writes(
    backends: Backends,
) -> Outcome {
    lose_the_second_copy(backends, |server| damage_log_at(server, "/n50"), AWAITING_A_LEADER)
}

#[test]
fn a_server_that_lost_one_of_its_two_directories_heals() -> Outcome {
    let mut ensemble = Ensemble::builder().config("zab.snapshotEntries=50").start()?;
    let mut count = 0;
    for lost in ["zab/log", "zab/snapshots"] {
        let mut client = connect(&ensemble[B])?;
        // By the third, the log no longer reaches back to the start.
        wait_until("three snapshots", || {
            create_nodes(&mut client, count..count + 50).expect("all servers are up");
            count += 50;
            metric(&ensemble[B], "zab_snapshots_total") >= 3.0
        })?;
        ensemble[B].kill();
        fs::remove_dir_all(ensemble[B].data_dir().join(lost))?;

        let earlier = ensemble[B].log().len();
        ensemble.start_all()?;
        assert_mentions(&ensemble[B].log()[earlier..], "discarding the damaged data");
        assert_is_quorum(&mut ensemble, &[B, C])?;
        ensemble[B].kill();
        ensemble.start_all()?;
        assert_has_nodes(&common_tree(&ensemble)?, count);
    }
    Ok(())
}

/// With no snapshot yet, an empty directory is the only trace of the data.
#[test]
fn a_log_directory_mistyped_on_every_server_spoils_nothing() -> Outcome {
    let mut ensemble = Ensemble::builder().start()?;
    create_nodes(&mut connect(&ensemble[A])?, 0..10)?;
    ensemble.kill_all();

    let typo = ensemble.dir().join("typo");
    for id in ensemble.ids() {
        configure(&ensemble[id], &format!("dataLogDir={}/{id}", typo.display()))?;
        ensemble[id].start()?;
        await_log(&ensemble[id], "correct dataLogDir")?;
    }
    assert!(all_refuse_clients(&ensemble, &[A, B, C])?);
    for id in ensemble.ids() {
        assert!(ensemble[id].terminate()?.success());
        configure(&ensemble[id], &format!("dataLogDir={}", ensemble[id].data_dir().display()))?;
    }
    assert!(!typo.exists());

    ensemble.start_all()?;
    assert_has_nodes(&common_tree(&ensemble)?, 10);
    Ok(())
}

#[test]
fn a_standalone_server_with_an_emptied_log_directory_does_not_start_empty() -> Outcome {
    let mut ensemble = Ensemble::builder().voters(1).start()?;
    ensemble.kill_all();
    let log_dir = ensemble[A].data_dir().join("zab/log");
    fs::remove_dir_all(&log_dir)?;
    fs::create_dir(&log_dir)?;
    assert_mentions(&refusal(&mut ensemble[A].command())?, "cannot replace the data");
    assert!(listing(&log_dir)?.is_empty());
    Ok(())
}
