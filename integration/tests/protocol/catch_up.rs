//! Joining a leader that keeps committing, and compaction that must not strand a learner.

use crate::story::*;

/// Starts `joiner` while every running server keeps submitting, and checks that the stream which
/// it joins is unbroken.
#[track_caller]
fn join_under_load(ensemble: &mut Ensemble, joiner: ServerId) -> CatchUp {
    let (before, leader) = (ensemble.agreed_history().len(), ensemble.await_leader());
    ensemble.forget_notes();
    ensemble.start(joiner);
    let (servers, mut sent) = (ensemble.servers(), 0);
    while !ensemble.status(joiner).serving {
        assert!(sent < 3000, "the joiner never catches up");
        for &server in &servers {
            ensemble.propose_at(server, &format!("load {sent}"));
            sent += 1;
        }
        ensemble.run_for(std::time::Duration::from_millis(3));
    }
    assert!(ensemble.delivered_at(leader).len() > before, "the leader went on meanwhile");

    assert_eq!(ensemble.agreed_history().len(), before + sent);
    assert_still_leads(ensemble, leader);
    assert!(!ensemble.has_noted(joiner, is!(Reported(Departed(_)))));
    let way = |note: &Note| match note {
        Reported(CaughtUp { by, .. }) => Some(*by),
        _ => None,
    };
    ensemble.notes_of(joiner).find_map(way).unwrap()
}

#[test]
fn a_follower_that_is_behind_joins_under_load_by_diff() {
    let mut ensemble = Ensemble::of(3);
    let [_, _, behind] = ensemble.cast();
    ensemble.power_off(behind);
    ensemble.commit_some(20);
    assert_eq!(join_under_load(&mut ensemble, behind), CatchUp::Diff);
}

#[test]
fn a_deposed_leader_joins_under_load_by_trunc() {
    let mut ensemble = Ensemble::of(3);
    let [deposed, ..] = ensemble.cast::<3>();
    leave_divergent(&mut ensemble, deposed);
    assert_eq!(join_under_load(&mut ensemble, deposed), CatchUp::Trunc);
}

#[test]
fn a_follower_behind_the_log_joins_under_load_by_snap() {
    let mut ensemble = Ensemble::with(3, |config| config.snapshot_entries = Some(30));
    let [_, _, behind] = ensemble.cast();
    leave_behind_the_log(&mut ensemble, behind);
    assert_eq!(join_under_load(&mut ensemble, behind), CatchUp::Snap);
}

#[test]
fn a_restarted_leader_serves_a_diff_from_its_disk() {
    let mut ensemble = snapshotting(3);
    let [a, b, behind] = ensemble.cast();
    ensemble.commit_through_snapshots(1);
    ensemble.commit_some(1);
    ensemble.settle();
    ensemble.power_off(behind);
    ensemble.commit_through_snapshots(1);
    ensemble.run_for(A_MOMENT);
    ensemble.restart(a);
    ensemble.restart(b);
    ensemble.await_leader();

    ensemble.start(behind);
    assert_eq!(ensemble.await_catch_up(behind), CatchUp::Diff);
    assert!(ensemble.coverage.count(Path::ServedFromLog) > 0);
    ensemble.assert_nothing_lost();
}

/// A leader, and a learner whose transfer of a snapshot is stuck.
fn with_a_lagging_learner() -> (Ensemble, [ServerId; 2]) {
    let mut ensemble = snapshotting(3);
    let [leader, _, lagging] = ensemble.cast();
    leave_behind_the_log(&mut ensemble, lagging);
    ensemble.hold(leader, lagging, is!(Chunk(_)));
    ensemble.start(lagging);
    ensemble.await_note(lagging, is!(Received(_, Snap(_))));
    ensemble.forget_notes();
    (ensemble, [leader, lagging])
}

#[test]
fn compaction_waits_for_a_learner_that_still_needs_the_log() {
    let (mut ensemble, [leader, lagging]) = with_a_lagging_learner();
    ensemble.commit_through_snapshots(2);
    ensemble.run_for(A_MOMENT);

    ensemble.heal();
    assert_eq!(ensemble.await_catch_up(lagging), CatchUp::Snap);
    assert!(!ensemble.has_noted(leader, is!(Reported(LearnerDropped(..)))));
    ensemble.assert_nothing_lost();
}

#[test]
fn a_learner_cannot_hold_back_compaction_for_ever() {
    let (mut ensemble, [leader, _]) = with_a_lagging_learner();
    ensemble.commit_through_snapshots(8);
    ensemble.run_for(A_MOMENT);
    assert!(ensemble.has_noted(leader, is!(Reported(LearnerDropped(_, PeerFault::TooFarBehind)))));
    let snapshots = ensemble.files(leader).into_iter().filter(|it| it.starts_with("snapshot"));
    assert!(snapshots.count() <= 4);

    ensemble.heal();
    ensemble.assert_nothing_lost();
}
