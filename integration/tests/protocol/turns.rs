//! Nominees whose votes get through while their links do not, and how a sound one gets its turn.

use std::time::Duration;

use crate::story::*;

#[test]
fn the_best_candidates_give_way_if_only_their_votes_get_through() {
    let mut ensemble = Ensemble::of(5);
    ensemble.settle();
    ensemble.power_off_all();
    ensemble.forget_notes();
    let best = [ServerId(4), ServerId(5)];
    for from in best {
        ensemble.servers().into_iter().for_each(|to| ensemble.hold(from, to, |_| true));
    }
    ensemble.start_all();
    ensemble.run_until(|it| best.iter().any(|id| it.has_noted(*id, is!(Sent(_, NewEpoch { .. })))));
    assert!(!best.contains(&ensemble.await_leader()));
}

#[test]
fn learners_that_reconnect_in_turn_do_not_keep_a_hopeless_nominee_going() {
    let mut ensemble = Ensemble::of(3);
    ensemble.settle();
    ensemble.power_off_all();
    let (a, b, nominee) = (ServerId(1), ServerId(2), ServerId(3));
    ensemble.hold(nominee, a, |_| true);
    ensemble.hold(nominee, b, |_| true);
    ensemble.start(nominee);
    ensemble.start(a);
    ensemble.await_note(nominee, is!(Sent(_, NewEpoch { .. })));
    ensemble.run_for(A_WHILE);
    ensemble.start(b);
    assert_ne!(ensemble.await_leader(), nominee);
}

/// Three servers that are down, in rising order of rank. The first can only back the others.
fn a_backer_and_two_candidates() -> (Ensemble, [ServerId; 3]) {
    let mut ensemble = Ensemble::of(3);
    let [best, second, backer] = ensemble.cast();
    ensemble.crash(backer, Ending::Kill);
    ensemble.commit("missed");
    log_in_isolation(&mut ensemble, best, "orphan");
    ensemble.power_off_all();
    ensemble.heal();
    ensemble.forget_notes();
    (ensemble, [backer, second, best])
}

fn turns_of(ensemble: &Ensemble, server: ServerId) -> usize {
    ensemble.notes_of(server).filter(is!(&Reported(Nominated(id)) if *id == server)).count()
}

#[test]
fn the_next_election_waits_for_a_candidate_that_still_follows_the_failed_nominee() {
    let (mut ensemble, [backer, sound, broken]) = a_backer_and_two_candidates();
    // One hears the nominee's links close. The other finds out a peer timeout later.
    ensemble.hold(backer, broken, |_| true);
    ensemble.hold(broken, sound, |_| true);
    ensemble.start(broken);
    ensemble.start(sound);
    ensemble.await_note(broken, is!(Sent(_, NewEpoch { .. })));
    ensemble.start(backer);

    assert_eq!(ensemble.await_leader(), sound);
    assert_eq!(turns_of(&ensemble, broken), 1);
}

#[test]
fn a_candidate_that_has_often_failed_waits_only_one_turn() {
    let (mut ensemble, [backer, mended, broken]) = a_backer_and_two_candidates();
    ensemble.hold(mended, backer, |_| true);
    ensemble.start(backer);
    ensemble.start(mended);
    for _ in 0..5 {
        ensemble.await_note(mended, is!(Sent(_, NewEpoch { .. })));
    }
    ensemble.hold(broken, backer, |_| true);
    ensemble.hold(broken, mended, |_| true);
    ensemble.start(broken);
    ensemble.await_note(broken, is!(Sent(_, NewEpoch { .. })));

    ensemble.heal_among(&[backer, mended]);
    assert_eq!(ensemble.await_leader(), mended);
    assert_eq!(turns_of(&ensemble, broken), 1);
}

#[test]
fn the_only_candidate_tries_again_at_once_if_everyone_is_there() {
    let (mut ensemble, [backer, candidate, _]) = a_backer_and_two_candidates();
    ensemble.start(backer);
    ensemble.start(candidate);
    ensemble.await_note(candidate, is!(Sent(_, NewEpoch { .. })));
    ensemble.reset_links(candidate);

    ensemble.run_for(A_MOMENT / 4);
    assert_eq!((ensemble.leader(), turns_of(&ensemble, candidate)), (Some(candidate), 2));
}

#[test]
fn a_leader_that_refuses_links_is_redialled_once_a_tick() {
    let mut ensemble = Ensemble::of(3);
    let [_, refused, _] = ensemble.cast();
    let began = ensemble.now();
    for _ in 0..23 {
        ensemble.reset_links(refused);
        ensemble.await_note(refused, is!(Reported(Nominated(_))));
    }
    assert!(ensemble.now() - began > Duration::from_millis(1900));
}
