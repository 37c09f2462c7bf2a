//! A leader moves to a later epoch without giving up its office.

use crate::story::*;

#[test]
fn zk_1277_counter_overflow() {
    const LIMIT: u32 = 3;
    let mut ensemble = Ensemble::with(3, |config| config.epoch_entries = LIMIT);
    let [leader, follower, _] = ensemble.cast();
    let first_epoch = ensemble.status(leader).epoch;
    ensemble.forget_notes();
    let lines = ["1", "2", "3", "4", "5", "6", "7", "8", "9", "10"];
    for line in lines {
        ensemble.propose_at(follower, line);
        ensemble.await_delivered(follower, line);
    }

    ensemble.assert_all_delivered(lines);
    assert_eq!(ensemble.status(leader).epoch.0, first_epoch.0 + 3);
    assert!(!ensemble.has_noted(leader, is!(Delivered(zxid) if zxid.counter > LIMIT)));
    assert_eq!(ensemble.leader(), Some(leader));
    assert_no_election(&ensemble);
}

#[test]
fn a_leader_renews_its_epoch_for_a_joiner_that_has_promised_a_later_one() {
    let mut ensemble = Ensemble::of(3);
    let [absent, backer, joiner] = ensemble.cast();
    ensemble.cut(absent, backer);
    ensemble.commit("so that the joiner outranks the backer");
    ensemble.reset_links(backer);
    // Each attempt that fails costs the nominee an epoch, which nobody else hears of.
    ensemble.hold(joiner, backer, is!(NewEpoch { .. }));
    ensemble.crash(absent, Ending::Kill);
    for _ in 0..3 {
        ensemble.await_note(joiner, is!(Sent(_, NewEpoch { .. })));
        ensemble.reset_links(joiner);
    }
    ensemble.crash(joiner, Ending::Kill);
    ensemble.heal();
    ensemble.start(absent);
    ensemble.commit("without the joiner");
    let (leader, promised) = (ensemble.await_leader(), ensemble.record(joiner).accepted_epoch);
    assert!(ensemble.status(leader).epoch < promised);

    ensemble.start(joiner);
    ensemble.assert_nothing_lost();
    assert_eq!(ensemble.leader(), Some(leader));
    assert!(ensemble.status(leader).epoch > promised);
}

#[test]
fn a_faulty_joiner_cannot_spend_the_epochs() {
    let mut ensemble = Ensemble::of(3);
    let [leader, ..] = ensemble.cast::<3>();
    let record = ensemble.record(leader).clone();
    for (cluster, epoch) in [(None, 9), (record.cluster(), i32::MAX as u32 - 1)] {
        let (incarnation, accepted_epoch) = (zab_core::Incarnation(1), zab_core::Epoch(epoch));
        let info = zab_core::protocol::FollowerInfo { cluster, incarnation, accepted_epoch };
        ensemble.call(leader, |replica| {
            let link = replica.on_link_accepted(ServerId(99));
            replica.on_message(link, FollowerInfo(info));
        });
        ensemble
            .await_note(leader, is!(Reported(LearnerDropped(_, PeerFault::ImplausibleEpoch(_)))));
    }
    ensemble.run_for(A_WHILE);
    assert_eq!(ensemble.record(leader).accepted_epoch, record.accepted_epoch);
}
