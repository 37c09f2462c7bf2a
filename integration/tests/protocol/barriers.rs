//! Linearizable reads: behind a barrier, a server has all that was committed before it began.

use crate::story::*;

fn has_passed(ensemble: &Ensemble, server: ServerId, barrier: u64) -> bool {
    ensemble.replica(server).unwrap().passed_barrier() >= barrier
}

#[test]
fn zk_1675_stale_sync() {
    let mut ensemble = Ensemble::of(3);
    let [deposed, ..] = ensemble.cast::<3>();
    ensemble.isolate(deposed);
    ensemble.pause(deposed);
    ensemble.await_leader_other_than(deposed);
    ensemble.commit("by the successor");

    ensemble.resume(deposed);
    let barrier = ensemble.barrier(deposed);
    ensemble.run_for(A_MOMENT);
    assert_eq!(ensemble.status(deposed).role, Role::Leading, "it does not know yet");
    ensemble.run_for(A_WHILE);
    assert!(!has_passed(&ensemble, deposed, barrier));

    ensemble.heal();
    ensemble.run_until(|it| has_passed(it, deposed, barrier));
    assert_eq!(ensemble.delivered_at(deposed), ["by the successor"]);
}

#[test]
fn an_echo_of_an_earlier_ping_confirms_no_barrier() {
    let mut ensemble = Ensemble::of(3);
    let [leader, b, c] = ensemble.cast();
    ensemble.cut(leader, c);
    ensemble.await_note(b, is!(Sent(_, Echo(_))));
    ensemble.cut(leader, b);
    ensemble.cut(b, leader);
    let barrier = ensemble.barrier(leader);
    ensemble.await_note(leader, is!(Sent(_, Ping(_))));

    ensemble.heal_among(&[leader, b]);
    ensemble.cut(leader, b);
    ensemble.await_note(leader, is!(Received(from, Echo(_)) if *from == b));
    ensemble.run_for(A_MOMENT);
    assert!(!has_passed(&ensemble, leader, barrier));
}

#[test]
fn a_barrier_waits_until_a_lagging_follower_has_delivered() {
    let mut ensemble = Ensemble::of(3);
    let [_, _, slow] = ensemble.cast();
    ensemble.stall_disk(slow, |_| true);
    ensemble.commit("elsewhere");

    let barrier = ensemble.barrier(slow);
    ensemble.await_note(slow, is!(Received(_, BarrierConfirmed { .. })));
    ensemble.run_for(A_MOMENT);
    assert!(!has_passed(&ensemble, slow, barrier));
    ensemble.mend_disk(slow);
    ensemble.run_until(|it| has_passed(it, slow, barrier));
    assert_eq!(ensemble.delivered_at(slow), ["elsewhere"]);
}

#[test]
fn a_barrier_outlives_its_leader_and_writes_nothing() {
    let mut ensemble = Ensemble::of(3);
    ensemble.commit("before");
    let [leader, asker, _] = ensemble.cast();
    let end = ensemble.stored(asker).last;
    let barrier = ensemble.barrier(asker);
    ensemble.await_note(leader, is!(Received(_, Barrier { .. })));

    ensemble.crash(leader, Ending::Kill);
    ensemble.run_until(|it| has_passed(it, asker, barrier));
    assert_eq!(ensemble.stored(asker).last, end);
}

#[test]
fn a_note_is_confirmed_without_waiting_for_the_disk() {
    let mut ensemble = Ensemble::of(3);
    let [_, slow, _] = ensemble.cast();
    ensemble.stall_disk(slow, |_| true);
    ensemble.commit("not logged there");
    let barrier = ensemble.barrier(slow);
    ensemble.run_for(A_MOMENT);
    assert_eq!(ensemble.replica(slow).unwrap().confirmed_barrier(), barrier);
    assert!(!has_passed(&ensemble, slow, barrier));
}
