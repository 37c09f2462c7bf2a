//! Phase 0: a lost leader is replaced quickly, and a live one is left alone.

use crate::story::*;

#[test]
fn zk_1419_vote_order() {
    let mut ensemble = Ensemble::of(3);
    let [later_epoch, backer, higher_id] = [1, 2, 3].map(ServerId);
    ensemble.settle();
    ensemble.crash(backer, Ending::Kill);
    ensemble.commit("shared");
    ensemble.settle();
    // A nominee stores its epoch before any follower does.
    ensemble.hand_over_to(later_epoch);
    ensemble.await_note(later_epoch, is!(Sent(_, Diff)));
    ensemble.power_off_all();
    assert_eq!(ensemble.stored(later_epoch).last, ensemble.stored(higher_id).last);
    assert!(ensemble.record(later_epoch).current_epoch > ensemble.record(higher_id).current_epoch);

    // The lagging backer lets the higher id stand first. Both hear the other, so they wait for it.
    ensemble.forget_notes();
    ensemble.cut(backer, later_epoch);
    ensemble.cut(higher_id, later_epoch);
    ensemble.cut(backer, higher_id);
    ensemble.cut(higher_id, backer);
    ensemble.start_all();
    ensemble.run_for(A_MOMENT);
    ensemble.heal_among(&[backer, higher_id]);
    let backs = |note: &Note, candidate| matches!(note, Voted(_, _, Stance::Looking(Some(vote))) if vote.candidate == candidate);
    ensemble.await_note(higher_id, |note| backs(note, higher_id));
    ensemble.heal();

    assert_eq!(ensemble.await_leader(), later_epoch);
    assert!(ensemble.has_noted(higher_id, |note| backs(note, later_epoch)));
}

#[test]
fn zk_1732_cannot_rejoin() {
    let mut ensemble = Ensemble::of(3);
    let [leader, restarted, restless] = ensemble.cast();
    for _ in 0..5 {
        ensemble.reset_links(restless);
        ensemble.await_catch_up(restless);
        ensemble.settle();
    }

    ensemble.forget_notes();
    ensemble.restart(restarted);
    ensemble.settle();
    ensemble.run_for(A_MOMENT);
    let round_of = |server| {
        let round = |note: &Note| if let Voted(_, round, _) = note { Some(*round) } else { None };
        ensemble.notes_of(server).find_map(round).expect("it has told its vote")
    };
    assert_ne!(round_of(leader), round_of(restless));
    assert_still_leads(&ensemble, leader);
}

#[test]
fn a_leader_whose_sockets_close_is_replaced_without_waiting_for_a_timeout() {
    for voters in [3, 5] {
        let mut ensemble = Ensemble::of(voters);
        ensemble.commit("before");
        ensemble.settle();
        let leader = ensemble.await_leader();

        ensemble.crash(leader, Ending::Kill);
        ensemble.run_for(A_MOMENT);
        assert!(ensemble.leader().is_some());
        ensemble.assert_nothing_lost();
    }
}

#[test]
fn a_leader_that_goes_silent_is_replaced_after_the_peer_timeout() {
    let mut ensemble = Ensemble::of(3);
    let [leader, follower, _] = ensemble.cast();
    ensemble.power_off(leader);

    ensemble.run_for(A_MOMENT);
    assert_eq!(ensemble.status(follower).leader, Some(leader));
    ensemble.run_for(A_WHILE);
    assert!(ensemble.leader().is_some());
}

#[test]
fn a_flapping_server_unseats_nobody() {
    let mut ensemble = Ensemble::of(3);
    let [leader, _, flapping] = ensemble.cast();
    ensemble.forget_notes();
    for _ in 0..5 {
        ensemble.isolate(flapping);
        ensemble.await_note(flapping, is!(Voted(_, _, Stance::Looking(_))));
        ensemble.commit_some(1);
        ensemble.heal();
        ensemble.await_catch_up(flapping);
    }
    ensemble.assert_nothing_lost();
    assert_still_leads(&ensemble, leader);
}

/// Cuts the paths that `choose` picks among the leader, a sound follower and a troubled one.
#[track_caller]
fn assert_unseats_nobody(choose: fn([ServerId; 3]) -> [(ServerId, ServerId); 2]) {
    let mut ensemble = Ensemble::of(3);
    let cast @ [leader, _, troubled] = ensemble.cast();
    ensemble.forget_notes();
    choose(cast).into_iter().for_each(|(from, to)| ensemble.cut(from, to));
    ensemble.run_for(4 * A_WHILE);
    assert!(ensemble.has_noted(troubled, is!(Voted(_, _, Stance::Looking(_)))));

    ensemble.commit("meanwhile");
    ensemble.heal();
    ensemble.assert_nothing_lost();
    assert_still_leads(&ensemble, leader);
}

#[test]
fn a_server_that_cannot_hear_unseats_nobody() {
    assert_unseats_nobody(|[leader, sound, deaf]| [(leader, deaf), (sound, deaf)]);
}

#[test]
fn a_server_that_cannot_be_heard_unseats_nobody() {
    assert_unseats_nobody(|[leader, sound, mute]| [(mute, leader), (mute, sound)]);
}

#[test]
fn a_server_that_reaches_only_a_follower_unseats_nobody() {
    assert_unseats_nobody(|[leader, _, cut_off]| [(leader, cut_off), (cut_off, leader)]);
}

#[test]
fn a_leader_that_can_send_but_not_receive_makes_way() {
    let mut ensemble = Ensemble::of(3);
    let [deaf, b, c] = ensemble.cast();
    ensemble.cut(b, deaf);
    ensemble.cut(c, deaf);

    ensemble.await_leader_other_than(deaf);
    ensemble.commit("after");
    assert!(!ensemble.status(deaf).serving);
}

#[test]
fn a_best_candidate_that_reaches_no_quorum_does_not_block_the_election() {
    let mut ensemble = Ensemble::of(5);
    let [best, _, strangers @ ..] = ensemble.cast::<5>();
    log_in_isolation(&mut ensemble, best, "orphan");
    ensemble.power_off_all();
    ensemble.heal();
    for stranger in strangers {
        ensemble.cut(best, stranger);
        ensemble.cut(stranger, best);
    }

    ensemble.start_all();
    assert_ne!(ensemble.await_leader(), best);
    ensemble.commit("after");
}

#[test]
fn a_pause_of_every_server_is_nobodys_silence() {
    let mut ensemble = Ensemble::of(3);
    let servers @ [leader, ..] = ensemble.cast::<3>();
    ensemble.forget_notes();
    servers.into_iter().for_each(|server| ensemble.pause(server));
    ensemble.run_for(10 * A_WHILE);
    servers.into_iter().for_each(|server| ensemble.resume(server));

    ensemble.run_for(A_WHILE);
    ensemble.commit("after");
    assert_still_leads(&ensemble, leader);
    assert_no_election(&ensemble);
}

#[test]
fn a_paused_follower_does_not_accuse_its_leader() {
    let mut ensemble = Ensemble::of(3);
    let [leader, paused, _] = ensemble.cast();
    ensemble.forget_notes();
    ensemble.pause(paused);
    ensemble.await_note(leader, is!(Reported(LearnerDropped(_, PeerFault::Silent))));
    ensemble.run_for(A_WHILE);
    ensemble.commit("meanwhile");

    ensemble.resume(paused);
    ensemble.assert_nothing_lost();
    let accusation = is!(&Reported(Departed(Departure::LostLeader(_, PeerFault::Silent))));
    assert!(!ensemble.notes_of(paused).any(accusation));
    assert_still_leads(&ensemble, leader);
}
