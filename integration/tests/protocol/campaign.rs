//! The seeded simulator itself, and the faults that it has found.
//!
//! A seed means another run once the simulator or the protocol changes. So each fault is also a
//! story here, and a planted bug that the simulator must find again.

use integration::sim::campaign::run;

use crate::story::*;

#[test]
fn a_seed_replays_exactly() {
    for seed in 0..6 {
        assert_eq!(run(seed, false), run(seed, false), "seed {seed}");
    }
    assert_ne!(run(0, false), run(1, false));
}

#[test]
fn the_seeds_that_have_found_faults_pass() {
    let forgotten_address = [49, 125, 205, 249, 277, 291, 417, 469];
    let commit_hint_at_close = [2743, 15_609, 15_744];
    let nominee_with_dead_links =
        [1007, 1097, 3989, 5243, 7557, 10_126, 13_624, 13_727, 43_660, 79_758, 129_325, 138_625];
    let vote_for_a_wiped_candidate = [41_348];
    let false_alarms = [5315, 55_299, 60_144, 112_349];
    let found = [
        &forgotten_address[..],
        &commit_hint_at_close,
        &nominee_with_dead_links,
        &vote_for_a_wiped_candidate,
    ];
    for seed in found.concat().into_iter().chain(false_alarms) {
        println!("seed {seed}");
        run(seed, false);
    }
}

#[test]
fn a_leader_whose_line_was_removed_can_still_be_dialled() {
    let mut ensemble = Ensemble::of(3);
    let [leader, restarted, down] = ensemble.cast();
    ensemble.crash(down, Ending::Kill);
    ensemble.crash(restarted, Ending::PowerCut);
    ensemble.config(restarted).roster.0.remove(&leader);
    // Only the server that the other has forgotten holds this, so only it can lead.
    ensemble.propose_at(leader, "last");
    ensemble.await_logged(leader, "last");
    ensemble.start(restarted);
    ensemble.assert_all_delivered(["last"]);
}

#[test]
fn a_server_that_stops_before_its_trunc_does_not_deliver_the_cut_tail() {
    let mut ensemble = Ensemble::of(3);
    let [deposed, ..] = ensemble.cast::<3>();
    ensemble.isolate(deposed);
    ensemble.propose_at(deposed, "orphan");
    ensemble.await_logged(deposed, "orphan");
    ensemble.crash(deposed, Ending::Kill);
    ensemble.await_leader_other_than(deposed);
    ensemble.commit("after");

    ensemble.heal();
    ensemble.stall_disk(deposed, |write| matches!(write, Some(Write::Truncate(_))));
    ensemble.start(deposed);
    ensemble.await_note(deposed, is!(Received(_, NewLeader(_))));
    ensemble.terminate(deposed);
    ensemble.run_until(|it| it.replica(deposed).is_none());
    ensemble.mend_disk(deposed);
    ensemble.start(deposed);
    assert_eq!(ensemble.log_of(deposed), ["orphan"]);
    ensemble.assert_all_delivered(["after"]);
}
