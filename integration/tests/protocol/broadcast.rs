//! Phase 3: proposals overlap, and every request takes effect exactly once.

use crate::story::*;

fn is_sync(write: Option<&Write>) -> bool {
    write.is_none()
}

#[test]
fn proposals_do_not_wait_for_earlier_ones_to_commit() {
    let mut ensemble = Ensemble::of(3);
    let [leader, b, c] = ensemble.cast();
    ensemble.hold(b, leader, is!(Ack(_)));
    ensemble.hold(c, leader, is!(Ack(_)));
    for line in ["one", "two", "three"] {
        ensemble.propose_at(leader, line);
        ensemble.await_logged(b, line);
    }
    assert!(ensemble.delivered_at(leader).is_empty());

    ensemble.heal();
    ensemble.assert_all_delivered(["one", "two", "three"]);
}

#[test]
fn requests_that_arrive_during_a_sync_share_the_next_batch() {
    let mut ensemble = Ensemble::of(3);
    let [leader, b, c] = ensemble.cast();
    for server in [leader, c] {
        ensemble.stall_disk(server, is_sync);
    }
    ensemble.propose_at(leader, "first");
    ensemble.await_logged(b, "first");
    for server in [leader, b, c] {
        ensemble.propose_at(server, "gathered");
        ensemble.run_for(A_MOMENT);
    }

    ensemble.mend_disk(leader);
    ensemble.mend_disk(c);
    ensemble.assert_all_delivered(["first", "gathered", "gathered", "gathered"]);
    assert!(ensemble.has_noted(leader, is!(Reported(Proposed { count: 3, .. }))));
}

#[test]
fn followers_commit_while_the_leaders_own_write_is_pending() {
    let mut ensemble = Ensemble::of(3);
    let [leader, follower, _] = ensemble.cast();
    ensemble.stall_disk(leader, is_sync);
    ensemble.propose_at(follower, "line");

    ensemble.await_delivered(follower, "line");
    assert_eq!(ensemble.leader(), Some(leader));
    assert!(ensemble.delivered_at(leader).is_empty());
}

#[test]
fn a_slow_follower_holds_nobody_up() {
    let mut ensemble = Ensemble::of(3);
    let [_, _, slow] = ensemble.cast();
    ensemble.stall_disk(slow, |_| true);
    ensemble.commit_some(20);
    assert!(ensemble.log_of(slow).is_empty());

    ensemble.mend_disk(slow);
    ensemble.assert_nothing_lost();
}

/// Submits at `origin` one request that commits unknown to it, and one that never gets through.
fn submit_two_of_unknown_fate(ensemble: &mut Ensemble, leader: ServerId, origin: ServerId) {
    ensemble.hold(leader, origin, is!(Propose { .. }));
    ensemble.propose_at(origin, "arrived");
    ensemble.await_delivered(leader, "arrived");
    ensemble.hold(origin, leader, is!(Forward { .. }));
    ensemble.propose_at(origin, "lost");
    ensemble.await_note(origin, is!(Sent(_, Forward { .. })));
    assert!(ensemble.log_of(origin).is_empty());
}

#[test]
fn requests_take_effect_once_across_a_link_reset() {
    let mut ensemble = Ensemble::of(3);
    let [leader, origin, _] = ensemble.cast();
    submit_two_of_unknown_fate(&mut ensemble, leader, origin);

    ensemble.reset_links(origin);
    ensemble.heal();
    ensemble.assert_all_delivered(["arrived", "lost"]);
}

#[test]
fn requests_take_effect_once_across_a_change_of_leader() {
    let mut ensemble = Ensemble::of(3);
    let [leader, origin, _] = ensemble.cast();
    submit_two_of_unknown_fate(&mut ensemble, leader, origin);

    ensemble.power_off(leader);
    ensemble.assert_all_delivered(["arrived", "lost"]);
}

#[test]
fn a_resent_request_that_is_still_in_flight_is_dropped() {
    let mut ensemble = Ensemble::of(5);
    let [leader, origin, others @ ..] = ensemble.cast::<5>();
    others.into_iter().for_each(|other| ensemble.hold(other, leader, is!(Ack(_))));
    ensemble.propose_at(origin, "once");
    ensemble.await_logged(leader, "once");

    ensemble.reset_links(origin);
    ensemble.await_note(leader, is!(Reported(Deduplicated(1))));
    ensemble.heal();
    ensemble.assert_all_delivered(["once"]);
}

#[test]
fn a_request_inside_an_installed_snapshot_is_not_resent() {
    let mut ensemble = snapshotting(3);
    let [leader, origin, _] = ensemble.cast();
    submit_two_of_unknown_fate(&mut ensemble, leader, origin);
    ensemble.commit_through_snapshots(3);

    ensemble.reset_links(origin);
    ensemble.heal();
    assert_eq!(ensemble.await_catch_up(origin), CatchUp::Snap);
    let mut history = ensemble.agreed_history();
    history.retain(|line| !line.starts_with("line"));
    assert_eq!(history, ["arrived", "lost"]);
}

#[test]
fn a_restarted_servers_requests_are_not_taken_for_its_earlier_ones() {
    let mut ensemble = Ensemble::of(3);
    let [_, origin, _] = ensemble.cast();
    let number = ensemble.propose_at(origin, "first life");
    ensemble.settle();

    ensemble.restart(origin);
    assert_eq!(ensemble.propose_at(origin, "second life"), number);
    ensemble.assert_all_delivered(["first life", "second life"]);
}

#[test]
fn a_new_leader_commits_the_uncommitted_tail_that_it_holds() {
    let mut ensemble = Ensemble::of(3);
    let [leader, holder, other] = ensemble.cast();
    ensemble.cut(leader, other);
    ensemble.cut(holder, leader);
    ensemble.propose_at(leader, "tail");
    ensemble.await_logged(holder, "tail");
    assert!(ensemble.delivered_at(leader).is_empty());

    ensemble.power_off(leader);
    ensemble.assert_all_delivered(["tail"]);
}

#[test]
fn a_standalone_server_commits_only_what_is_durable() {
    let mut ensemble = Ensemble::of(1);
    let [alone] = ensemble.cast();
    ensemble.commit("kept");
    ensemble.stall_disk(alone, |_| true);
    ensemble.propose_at(alone, "unwritten");
    ensemble.run_for(A_MOMENT);
    assert_eq!(ensemble.delivered_at(alone), ["kept"]);

    ensemble.restart(alone);
    ensemble.mend_disk(alone);
    ensemble.commit("after");
    ensemble.assert_all_delivered(["kept", "after"]);
}

#[test]
fn a_slow_disk_on_the_leader_does_not_hold_up_the_followers() {
    let mut ensemble = Ensemble::of(3);
    let [leader, follower, _] = ensemble.cast();
    ensemble.stall_disk(leader, |_| true);
    for line in ["first", "second", "third"] {
        ensemble.propose_at(follower, line);
        ensemble.await_delivered(follower, line);
    }
    assert_eq!((ensemble.leader(), ensemble.log_of(leader).len()), (Some(leader), 0));
}
