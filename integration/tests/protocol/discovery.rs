//! Phase 1: an epoch has one leader, chosen by durable promises of voters.

use zab_core::protocol::Message;

use crate::story::*;

#[test]
fn zk_335_epoch_reuse() {
    let mut ensemble = Ensemble::of(3);
    let [first, b, c] = ensemble.cast();
    log_in_isolation(&mut ensemble, first, "orphan");
    let orphan = ensemble.stored(first).last;
    ensemble.power_off_all();
    ensemble.heal();
    // Nothing in the others' logs shows that the epoch was used.
    assert!([b, c].iter().all(|server| ensemble.stored(*server).last.epoch < orphan.epoch));

    ensemble.start(b);
    ensemble.start(c);
    ensemble.commit("after");
    let second = ensemble.await_leader();
    assert!(ensemble.stored(second).last.epoch > orphan.epoch);
    ensemble.start(first);
    ensemble.assert_all_delivered(["after"]);
}

#[test]
fn zk_1343_epoch_tie() {
    let mut ensemble = Ensemble::of(3);
    let [nominee, b, c] = ensemble.cast();
    let tentative = ensemble.record(nominee).accepted_epoch.next().unwrap();
    log_in_isolation(&mut ensemble, nominee, "the longest log");
    let promiser =
        |it: &Ensemble| [b, c].into_iter().find(|id| it.record(*id).accepted_epoch == tentative);
    ensemble.run_until(|it| promiser(it).is_some());
    ensemble.power_off_all();
    ensemble.heal();

    let follower = promiser(&ensemble).unwrap();
    ensemble.forget_notes();
    ensemble.start(follower);
    ensemble.start(nominee);
    assert_eq!(ensemble.await_leader(), nominee);
    let tie = |note: &Note| matches!(note, Received(_, FollowerInfo(it)) if it.accepted_epoch == tentative);
    assert!(ensemble.has_noted(nominee, tie));
    assert!(
        !ensemble.has_noted(nominee, is!(Sent(_, NewEpoch { epoch, .. }) if *epoch <= tentative))
    );
}

#[test]
fn a_server_that_promised_the_epoch_to_a_rival_follows_without_promising_it_again() {
    let mut ensemble = Ensemble::of(3);
    let [a, rival, c] = ensemble.cast();
    ensemble.hand_over_to(rival);
    ensemble.await_note(rival, is!(Sent(_, NewEpoch { .. })));
    ensemble.power_off_all();
    ensemble.forget_notes();
    ensemble.start(a);
    ensemble.start(c);
    ensemble.commit("after");
    assert_eq!(ensemble.record(a).accepted_epoch, ensemble.record(rival).accepted_epoch);

    ensemble.start(rival);
    ensemble.assert_all_delivered(["after"]);
    assert!(ensemble.has_noted(rival, is!(Sent(_, AckEpoch { fresh: false, .. }))));
}

#[test]
fn zk_2959_observer_counted() {
    let answers: [fn(&Message) -> bool; 3] =
        [is!(FollowerInfo(_)), is!(AckEpoch { .. }), is!(AckNewLeader)];
    let next_steps: [fn(&Note) -> bool; 3] =
        [is!(Sent(_, NewEpoch { .. })), is!(Sent(_, Diff)), is!(Reported(Established(_)))];
    for (answer, next_step) in answers.into_iter().zip(next_steps) {
        let mut ensemble = with_observers(2);
        let [a, nominee, c, observers @ ..] = ensemble.cast::<5>();
        ensemble.hold(a, nominee, answer);
        ensemble.hold(c, nominee, answer);
        ensemble.forget_notes();
        ensemble.hand_over_to(nominee);
        ensemble.run_for(A_MOMENT);

        for observer in observers {
            assert!(ensemble.has_noted(nominee, is!(Received(from, _) if *from == observer)));
        }
        assert!(!ensemble.has_noted(nominee, next_step));
        ensemble.heal();
        assert_eq!(ensemble.await_leader(), nominee);
    }
}

#[test]
fn zk_2307_epoch_write_fails() {
    let mut ensemble = Ensemble::of(3);
    let [_, nominee, failing] = ensemble.cast();
    let promised = ensemble.record(failing).accepted_epoch;
    ensemble.forget_notes();
    ensemble.hand_over_to(nominee);
    ensemble.await_note(failing, is!(Received(_, NewEpoch { .. })));
    ensemble.fail_disk(failing, 0, Ending::Kill);

    ensemble.await_stopped(failing);
    assert!(!ensemble.has_noted(failing, is!(Sent(_, AckEpoch { .. }))));

    ensemble.commit("meanwhile");
    ensemble.mend_disk(failing);
    ensemble.start(failing);
    assert_eq!(ensemble.record(failing).accepted_epoch, promised);
    ensemble.assert_nothing_lost();
}

#[test]
fn zk_3109_voter_defects() {
    let mut ensemble = Ensemble::of(3);
    let [backer, nominee, absent] = ensemble.cast();
    ensemble.crash(absent, Ending::Kill);
    ensemble.hold(backer, nominee, is!(AckEpoch { .. }));
    ensemble.hand_over_to(nominee);
    ensemble.await_note(backer, is!(Sent(_, AckEpoch { .. })));
    assert_eq!((ensemble.status(nominee).role, ensemble.leader()), (Role::Leading, None));

    ensemble.forget_notes();
    ensemble.reset_links(backer);
    ensemble.run_for(A_MOMENT);
    assert!(ensemble.has_noted(nominee, is!(Reported(Departed(Departure::NoQuorum)))));
}
