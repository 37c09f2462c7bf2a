//! Changing the membership: by a call on the leader, or by edited lists and a rolling restart.

use zab_core::Config;

use crate::story::*;

fn voters_of(servers: &[ServerId]) -> Roster {
    voters(servers.iter().map(|server| server.0))
}

fn is_in_force(ensemble: &Ensemble, server: ServerId, roster: &Roster) -> bool {
    let membership = ensemble.status(server).membership;
    membership.next.is_none() && membership.current.shape() == roster.shape()
}

/// Runs until every server of `roster` has it in force, and switches all others off.
#[track_caller]
fn await_in_force(ensemble: &mut Ensemble, roster: &Roster) {
    ensemble.run_until(|it| roster.voters().all(|server| is_in_force(it, server, roster)));
    for removed in ensemble.servers().into_iter().filter(|id| !roster.0.contains_key(id)) {
        ensemble.run_until(|it| !it.status(removed).serving && it.leader() != Some(removed));
        ensemble.crash(removed, Ending::Kill);
    }
}

/// Checks that the new voters alone decide: the last majority of them carries on.
#[track_caller]
fn assert_a_bare_majority_carries_on(ensemble: &mut Ensemble, roster: &Roster) {
    ensemble.power_off_all();
    roster.voters().skip((roster.0.len() - 1) / 2).for_each(|server| ensemble.start(server));
    ensemble.commit("after");
    ensemble.assert_nothing_lost();
}

/// Starts an empty server that is configured with servers 1 to `size`.
fn add(ensemble: &mut Ensemble, id: u64, size: u64) -> ServerId {
    ensemble.configure(Config::new(ServerId(id), voters(1..=size)));
    ensemble.start(ServerId(id));
    ServerId(id)
}

#[track_caller]
fn request(ensemble: &mut Ensemble, roster: &Roster) {
    let leader = ensemble.await_leader();
    ensemble.call(leader, |replica| replica.reconfigure(roster.clone())).unwrap();
}

fn resize_by_call(from: u64, to: u64) {
    let (mut ensemble, roster) = (Ensemble::of(from), voters(1..=to));
    ensemble.commit("before");
    ensemble.settle();
    for id in from + 1..=to {
        add(&mut ensemble, id, to);
    }
    request(&mut ensemble, &roster);
    await_in_force(&mut ensemble, &roster);
    assert_a_bare_majority_carries_on(&mut ensemble, &roster);
}

#[test]
fn a_call_grows_one_server_to_three() {
    resize_by_call(1, 3);
}

#[test]
fn a_call_grows_three_servers_to_five() {
    resize_by_call(3, 5);
}

#[test]
fn a_call_shrinks_five_servers_to_three() {
    resize_by_call(5, 3);
}

fn resize_by_rolling_restart(from: u64, to: u64) {
    let mut ensemble = Ensemble::with(from, |config| config.adopts_edited_roster = true);
    let roster = voters(1..=to);
    ensemble.commit("before");
    for server in roster.voters().chain((to + 1..=from).map(ServerId)) {
        let mut config = Config::new(server, roster.clone());
        config.adopts_edited_roster = true;
        ensemble.configure(config);
        ensemble.crash(server, Ending::Kill);
        ensemble.start(server);
        ensemble.run_for(A_WHILE);
        ensemble.commit_some(1);
    }
    await_in_force(&mut ensemble, &roster);
    assert_a_bare_majority_carries_on(&mut ensemble, &roster);
}

#[test]
fn a_rolling_restart_grows_one_server_to_three() {
    resize_by_rolling_restart(1, 3);
}

#[test]
fn a_rolling_restart_grows_three_servers_to_five() {
    resize_by_rolling_restart(3, 5);
}

#[test]
fn a_rolling_restart_shrinks_five_servers_to_three() {
    resize_by_rolling_restart(5, 3);
}

#[test]
fn a_list_that_only_the_leader_runs_with_changes_nothing() {
    let mut ensemble = Ensemble::with(3, |config| config.adopts_edited_roster = true);
    let [_, edited, _] = ensemble.cast();
    ensemble.config(edited).roster = voters_of(&[edited]);
    ensemble.restart(edited);
    ensemble.settle();
    ensemble.hand_over_to(edited);

    ensemble.run_for(A_WHILE);
    assert_eq!(ensemble.leader(), Some(edited));
    assert!(is_in_force(&ensemble, edited, &voters(1..=3)));
}

#[test]
fn a_change_waits_for_its_newcomers_and_holds_no_request_up() {
    let (mut ensemble, roster) = (Ensemble::of(3), voters(1..=5));
    let [leader, ..] = ensemble.cast::<3>();
    add(&mut ensemble, 4, 5);
    request(&mut ensemble, &roster);
    ensemble.run_for(A_WHILE);
    ensemble.commit("meanwhile");
    assert!(is_in_force(&ensemble, leader, &voters(1..=3)));
    assert!(!ensemble.status(ServerId(4)).serving);

    add(&mut ensemble, 5, 5);
    await_in_force(&mut ensemble, &roster);
    ensemble.assert_nothing_lost();
}

#[test]
fn a_removed_leader_commits_its_removal_and_hands_over() {
    let mut ensemble = Ensemble::of(3);
    let [removed, b, c] = ensemble.cast();
    let roster = voters_of(&[b, c]);
    ensemble.forget_notes();
    request(&mut ensemble, &roster);

    ensemble.await_leader_other_than(removed);
    assert!(is_in_force(&ensemble, removed, &roster));
    assert_no_election(&ensemble);
    await_in_force(&mut ensemble, &roster);
    assert_a_bare_majority_carries_on(&mut ensemble, &roster);
}

/// Three voters and two newcomers that have caught up, just as the leader proposes JOINT.
fn proposing_joint(choose: fn([ServerId; 5]) -> Roster) -> (Ensemble, [ServerId; 5]) {
    let mut ensemble = Ensemble::of(3);
    ensemble.commit("before");
    let [leader, b, c] = ensemble.cast();
    let cast = [leader, b, c, add(&mut ensemble, 4, 5), add(&mut ensemble, 5, 5)];
    ensemble.run_for(A_WHILE);
    request(&mut ensemble, &choose(cast));
    ensemble.await_note(leader, is!(Reported(Proposed { .. })));
    (ensemble, cast)
}

#[test]
fn a_successor_finishes_the_change_of_a_leader_that_died_under_joint() {
    let (mut ensemble, cast @ [leader, ..]) = proposing_joint(|all| voters_of(&all));
    ensemble.await_note(leader, is!(Reported(Committed(_))));
    let refusal = ensemble.call(leader, |replica| replica.reconfigure(voters(1..=3)));
    assert_eq!(refusal, Err(Refusal::ChangeInProgress));
    ensemble.power_off(leader);

    let successor = ensemble.await_leader();
    assert!(ensemble.status(successor).membership.next.is_some());
    ensemble.start(leader);
    await_in_force(&mut ensemble, &voters_of(&cast));
    assert_a_bare_majority_carries_on(&mut ensemble, &voters_of(&cast));
}

#[test]
fn a_joint_entry_that_only_the_dead_leader_logged_is_undone() {
    let (mut ensemble, [leader, _, _, d, e]) =
        proposing_joint(|[a, _, _, d, e]| voters_of(&[a, d, e]));
    ensemble.isolate(leader);
    ensemble.await_note(leader, is!(Logged(_)));
    ensemble.reset_links(leader);
    [leader, d, e].into_iter().for_each(|server| ensemble.power_off(server));
    ensemble.heal();
    ensemble.commit("under the old roster");

    ensemble.start(leader);
    assert_eq!(ensemble.await_catch_up(leader), CatchUp::Trunc);
    ensemble.assert_nothing_lost();
    // It counts quorums by the old roster again, or it could not lead without the newcomers.
    ensemble.hand_over_to(leader);
    ensemble.run_until(|it| it.leader() == Some(leader));
}

#[test]
fn zk_1699_new_quorum_lost() {
    let (mut ensemble, [leader, b, c, d, e]) =
        proposing_joint(|[a, _, _, d, e]| voters_of(&[a, d, e]));
    let joint = ensemble.stored(leader).last;
    ensemble.forget_notes();
    ensemble.power_off(d);
    ensemble.power_off(e);

    ensemble.await_note(leader, is!(Reported(Departed(Departure::NoQuorum))));
    assert!([leader, b, c].iter().all(|server| ensemble.stored(*server).last > joint));
    assert!(!ensemble.has_noted(leader, is!(Reported(Committed(_)))));

    ensemble.start(d);
    ensemble.start(e);
    await_in_force(&mut ensemble, &voters_of(&[leader, d, e]));
    ensemble.assert_nothing_lost();
}

#[test]
fn a_change_that_the_configuration_would_undo_is_refused() {
    let mut ensemble = Ensemble::with(3, |config| config.adopts_edited_roster = true);
    let leader = ensemble.await_leader();
    let outcome = ensemble.call(leader, |replica| replica.reconfigure(voters([leader.0])));
    assert_eq!(outcome, Err(Refusal::RosterIsConfigured));
}

#[test]
fn a_wildcard_address_never_enters_the_membership() {
    let mut ensemble = Ensemble::of(3);
    let [leader, other, _] = ensemble.cast();
    let mut two = voters([leader.0, other.0]);
    two.0.get_mut(&leader).unwrap().address.as_mut().unwrap().host = "0.0.0.0".into();
    ensemble.call(leader, |replica| replica.reconfigure(two)).unwrap();
    ensemble.run_until(|it| it.status(other).membership.current.0.len() == 2);
    assert_eq!(ensemble.status(other).membership.member(leader).unwrap().address, None);
}
