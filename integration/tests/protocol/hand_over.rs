//! Passing leadership on without an election.

use crate::story::*;

#[test]
fn leadership_passes_on_request_with_no_election_and_no_request_lost() {
    let mut ensemble = Ensemble::of(3);
    let [leader, successor, other] = ensemble.cast();
    let epoch = ensemble.status(leader).epoch;
    ensemble.forget_notes();
    ensemble.propose_at(other, "in flight");
    ensemble.await_note(leader, is!(Reported(Proposed { .. })));
    ensemble.hand_over_to(successor);
    ensemble.propose_at(other, "held back");

    assert_eq!(ensemble.await_leader_other_than(leader), successor);
    assert!(ensemble.status(successor).epoch > epoch);
    ensemble.assert_all_delivered(["in flight", "held back"]);
    assert_no_election(&ensemble);
}

#[test]
fn a_hand_over_waits_until_the_successor_has_the_whole_history() {
    let mut ensemble = Ensemble::of(3);
    let [leader, successor, _] = ensemble.cast();
    ensemble.stall_disk(successor, |_| true);
    ensemble.commit("unknown to the successor");
    ensemble.forget_notes();
    ensemble.hand_over_to(successor);
    ensemble.run_for(A_MOMENT);
    assert!(ensemble.status(leader).handing_over);

    ensemble.mend_disk(successor);
    assert_eq!(ensemble.await_leader_other_than(leader), successor);
    ensemble.assert_nothing_lost();
}

#[test]
fn a_leader_resumes_when_its_hand_over_times_out() {
    let mut ensemble = Ensemble::of(3);
    let [leader, successor, other] = ensemble.cast();
    ensemble.stall_disk(successor, |_| true);
    ensemble.commit("unknown to the successor");
    ensemble.forget_notes();
    ensemble.hand_over_to(successor);
    ensemble.propose_at(other, "held back");
    ensemble.run_for(A_MOMENT);
    assert_eq!(ensemble.log_of(leader), ["unknown to the successor"]);

    ensemble.await_delivered(other, "held back");
    assert!(!ensemble.status(leader).handing_over);
    assert_still_leads(&ensemble, leader);
}

#[test]
fn a_leader_hands_over_before_it_stops() {
    let mut ensemble = Ensemble::of(3);
    let [leader, follower, _] = ensemble.cast();
    ensemble.forget_notes();
    ensemble.propose_at(follower, "pending");
    ensemble.terminate(leader);

    ensemble.await_stopped(leader);
    ensemble.assert_all_delivered(["pending"]);
    assert_no_election(&ensemble);
}

#[test]
fn a_successor_that_dies_is_replaced_by_an_election() {
    let mut ensemble = Ensemble::of(3);
    ensemble.commit("before");
    let [leader, successor, _] = ensemble.cast();
    ensemble.hand_over_to(successor);
    ensemble.await_note(leader, is!(Sent(_, HandOver(_))));
    ensemble.power_off(successor);

    ensemble.commit("after");
    ensemble.assert_nothing_lost();
}

#[test]
fn only_a_leader_hands_over_and_only_to_a_voter_that_follows_it() {
    let mut ensemble = with_observers(1);
    let [leader, follower, absent, observer] = ensemble.cast();
    ensemble.crash(absent, Ending::Kill);
    ensemble.run_for(A_MOMENT);

    assert_eq!(ensemble.call(follower, |it| it.hand_over(None)), Err(Refusal::NotLeader));
    for unfit in [absent, observer, ServerId(99)] {
        assert_eq!(
            ensemble.call(leader, |it| it.hand_over(Some(unfit))),
            Err(Refusal::NoSuccessor)
        );
    }
}
