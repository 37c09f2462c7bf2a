//! Who counts: observers never, and voters by weight and group.

use zab_core::VotingPower;

use crate::story::*;

fn voter(group: u64, weight: u32) -> Member {
    Member { vote: Some(VotingPower { group, weight }), ..Member::voter() }
}

/// Restarts the ensemble with only these servers.
fn run_only(ensemble: &mut Ensemble, ids: &[u64]) {
    ensemble.power_off_all();
    ids.iter().for_each(|id| ensemble.start(ServerId(*id)));
}

#[test]
fn an_observer_forwards_requests_and_is_sent_only_what_is_committed() {
    let mut ensemble = with_observers(1);
    let [leader, b, c, observer] = ensemble.cast();
    assert_eq!(ensemble.status(observer).role, Role::Observing);
    ensemble.hold(b, leader, is!(Ack(_)));
    ensemble.hold(c, leader, is!(Ack(_)));
    ensemble.propose_at(observer, "forwarded");
    ensemble.await_logged(b, "forwarded");
    ensemble.run_for(A_MOMENT);
    assert!(!ensemble.has_noted(observer, is!(Received(_, Propose { .. }))));

    ensemble.heal();
    ensemble.assert_all_delivered(["forwarded"]);
}

#[test]
fn observers_neither_keep_a_leader_in_office_nor_elect_one() {
    let mut ensemble = with_observers(2);
    let [leader, b, c, ..] = ensemble.cast::<5>();
    ensemble.power_off(b);
    ensemble.power_off(c);
    ensemble.await_note(leader, is!(Reported(Departed(Departure::NoQuorum))));
    ensemble.run_for(A_MOMENT);
    ensemble.assert_nobody_serves();
}

#[test]
fn observers_are_not_needed_to_found_or_commit_and_follow_any_leader() {
    let members = [Member::voter(), Member::voter(), Member::voter(), Member::observer()];
    let mut ensemble = Ensemble::unstarted(roster((1..).zip(members)), |_| {});
    run_only(&mut ensemble, &[1, 2, 3]);
    ensemble.commit("without it");

    ensemble.start_all();
    let [leader, ..] = ensemble.cast::<4>();
    ensemble.crash(leader, Ending::Kill);
    ensemble.commit("under another leader");
    ensemble.assert_nothing_lost();
}

#[test]
fn weight_decides_and_not_the_number_of_servers() {
    let mut ensemble = ensemble_of([voter(0, 3), voter(0, 1), voter(0, 1)]);
    ensemble.settle();
    run_only(&mut ensemble, &[1]);
    ensemble.commit("by the heavy voter alone");

    run_only(&mut ensemble, &[2, 3]);
    ensemble.assert_nobody_serves();
    ensemble.start_all();
    ensemble.assert_nothing_lost();
}

#[test]
fn a_voter_of_no_weight_never_leads() {
    let mut ensemble = ensemble_of([voter(0, 1), voter(0, 1), voter(0, 0)]);
    let (weightless, [leader, ..]) = (ServerId(3), ensemble.cast::<3>());
    assert_ne!(leader, weightless, "though it has the highest id");
    let refusal = ensemble.call(leader, |replica| replica.hand_over(Some(weightless)));
    assert_eq!(refusal, Err(Refusal::NoSuccessor));
}

fn three_groups_of_three() -> Ensemble {
    let mut ensemble = ensemble_of((0..9).map(|index| voter(index / 3, 1)));
    ensemble.settle();
    ensemble
}

#[test]
fn four_of_nine_elect_a_leader_if_they_hold_two_groups_and_five_do_not_otherwise() {
    let mut ensemble = three_groups_of_three();
    run_only(&mut ensemble, &[1, 2, 4, 5]);
    ensemble.commit("by four");

    run_only(&mut ensemble, &[1, 2, 3, 4, 7]);
    ensemble.assert_nobody_serves();
    ensemble.start(ServerId(8));
    ensemble.assert_nothing_lost();
}

#[test]
fn the_commit_point_of_groups_is_no_median() {
    let mut ensemble = three_groups_of_three();
    let leader = ServerId(1);
    ensemble.hand_over_to(leader);
    ensemble.run_until(|it| it.leader() == Some(leader));
    ensemble.settle();
    [5, 6, 8, 9].into_iter().for_each(|id| ensemble.stall_disk(ServerId(id), |_| true));
    ensemble.propose_at(leader, "line");
    [1, 2, 3, 4, 7].into_iter().for_each(|id| ensemble.await_logged(ServerId(id), "line"));
    ensemble.run_for(A_MOMENT);
    assert!(ensemble.delivered_at(leader).is_empty());

    ensemble.mend_disk(ServerId(5));
    ensemble.await_delivered(leader, "line");
}
