//! Opening, moving and ending sessions.

use crate::client::{Client, Session};
use crate::ensemble::{Ensemble, PEER_TIMEOUT_MS, TIMEOUT_MS, bytes_of};
use crate::requests::*;

fn sessions(ensemble: &Ensemble) -> u64 {
    ensemble.service(0).stats().sessions
}

#[test]
fn the_timeout_is_clamped_afresh_at_each_handshake() {
    let ensemble = Ensemble::new();
    let first = ensemble.resume(0, &Session { timeout_ms: -5, ..Session::default() }).session;
    assert_eq!((first.timeout_ms, first.id), (4_000, 0x0100_0001_0000_0001));
    let second = ensemble.resume(1, &Session { timeout_ms: i32::MAX, ..first.clone() }).session;
    assert_eq!(second, Session { timeout_ms: 40_000, ..first });
}

#[test]
fn a_wrong_password_reads_as_expiry_and_disturbs_nobody() {
    let ensemble = Ensemble::new();
    let mut owner = ensemble.client(0);
    let session = owner.session.clone();
    for wrong in [
        Session { password: vec![7; 16], ..session.clone() },
        Session { password: vec![], ..session.clone() },
        Session { id: 99, ..session },
    ] {
        let other = ensemble.resume(0, &wrong);
        assert_eq!(other.session, Session { timeout_ms: 0, id: 0, password: vec![0; 16] });
        assert!(other.is_closed());
    }
    owner.ok(create("/a"));
}

#[test]
fn a_client_from_the_future_is_closed_without_a_reply_or_a_session() {
    let ensemble = Ensemble::new();
    let mut client = Client::new(&ensemble, 1);
    client.greet(&Session::default(), 0x9_0000_0000, true);
    ensemble.commit();
    assert_eq!((client.read_bytes(), client.is_closed(), sessions(&ensemble)), (vec![], true, 0));
}

#[test]
fn a_move_shuts_the_old_connection_and_voids_its_late_writes() {
    for new_server in [0, 1] {
        let ensemble = Ensemble::new();
        let mut old = ensemble.client(1);
        let mut new = Client::new(&ensemble, new_server);
        old.send([create("/early")]);
        new.greet(&old.session, 0, true);
        old.send([create("/late")]);
        ensemble.commit_some(2);
        new.read_greeting();
        assert_eq!(new.ok(create("/new")).text(), Some("/new"));

        assert_eq!((old.summaries(), old.is_closed()), (vec!["reply 1".into()], true));
        drop(old);
        new.ok(create("/next"));
        assert_eq!(new.ok(children("/", false)).names(), ["zookeeper", "early", "new", "next"]);
    }
}

#[test]
fn closing_deletes_the_ephemerals_still_in_flight_too() {
    let ensemble = Ensemble::new();
    let (mut owner, mut other) = (ensemble.client(0), ensemble.client(1));
    owner.ok(multi([create("/p"), create_as("/p/old", EPHEMERAL, OPEN)]));
    other.ok(exists("/p/old", true));
    owner.send([create_as("/p/new", EPHEMERAL, OPEN), close(), create("/after")]);
    other.send([delete("/p", -1)]);
    ensemble.commit();
    assert_eq!(owner.summaries(), ["reply 2", "reply 3"]);
    assert!(owner.is_closed());
    assert_eq!(other.summaries(), ["deleted /p/old", "reply 2"]);
    assert_eq!(other.ok(children("/", false)).names(), ["zookeeper"]);
    assert_eq!(ensemble.resume(0, &owner.session).session.id, 0);
}

#[test]
fn a_silent_client_is_closed_at_its_timeout_and_expires_a_peer_timeout_later() {
    let ensemble = Ensemble::new();
    let mut client = ensemble.client(1);
    client.ok(create_as("/a", EPHEMERAL, OPEN));
    for _ in 0..10 {
        ensemble.pass_ms(TIMEOUT_MS / 3);
        client.ok(ping());
    }
    ensemble.pass_ms(TIMEOUT_MS);
    assert!(!client.is_closed());
    ensemble.pass_ms(PEER_TIMEOUT_MS);
    assert_eq!((client.is_closed(), ensemble.service(0).stats().ephemerals), (true, 1));
    ensemble.pass_ms(100);
    assert_eq!((sessions(&ensemble), ensemble.service(0).stats().ephemerals), (0, 0));
}

#[test]
fn the_last_ping_counts_although_its_connection_has_gone() {
    let ensemble = Ensemble::new();
    let mut client = ensemble.client(1);
    ensemble.pass_ms(TIMEOUT_MS / 3);
    client.ok(ping());
    drop(client);
    ensemble.pass_ms(TIMEOUT_MS);
    assert_eq!(sessions(&ensemble), 1);
}

#[test]
fn a_new_leader_grants_a_full_timeout() {
    let ensemble = Ensemble::new();
    drop(ensemble.client(0));
    ensemble.pass_ms(TIMEOUT_MS);
    ensemble.change_leader();
    ensemble.pass_ms(TIMEOUT_MS);
    assert_eq!(sessions(&ensemble), 1);
    ensemble.pass_ms(PEER_TIMEOUT_MS);
    assert_eq!(sessions(&ensemble), 0);
}

#[test]
fn a_cut_off_server_drops_its_clients_after_a_third_of_their_timeout() {
    let ensemble = Ensemble::new();
    let mut client = ensemble.client(1);
    ensemble.pass_ms(1_000);
    client.ok(ping());
    ensemble.pass_ms(100);
    ensemble.cut_off(1);
    ensemble.pass_ms(TIMEOUT_MS / 3 - 100);
    client.ok(ping());
    ensemble.pass_ms(100);
    assert!(client.is_closed());
    assert_eq!(ensemble.resume(0, &client.session).session, client.session);
}

/// An answer here would have the client trust its locks until 7.7 s, though the leader, who last
/// heard of it at 0.1 s, may give them away at 7.1 s. The close may never reach the client.
#[test]
fn a_cut_off_server_gives_no_answer_that_could_outlast_the_session() {
    let ensemble = Ensemble::new();
    let mut client = ensemble.client(1);
    ensemble.pass_ms(1_900);
    ensemble.cut_off(1);
    client.ok(ping());
    ensemble.pass_ms(1_800);
    client.send([ping()]);
    assert_eq!((client.replies().len(), client.is_closed()), (0, false));
}

#[test]
fn a_request_after_a_long_silence_is_answered_once_the_leader_knows() {
    let ensemble = Ensemble::new();
    let mut client = ensemble.client(1);
    ensemble.pass_ms(TIMEOUT_MS - 500);
    client.send([ping()]);
    ensemble.pass_ms(100);
    assert_eq!(client.replies().len(), 1);
}

#[test]
fn a_client_that_waits_for_the_server_stays_alive() {
    let ensemble = Ensemble::new();
    let mut client = ensemble.client(1);
    client.send([sync()]);
    ensemble.pass_ms(3 * TIMEOUT_MS);
    assert_eq!((client.is_closed(), sessions(&ensemble)), (false, 1));
}

#[test]
fn a_handshake_is_held_briefly_while_there_is_no_leader() {
    let ensemble = Ensemble::new();
    ensemble.service(1).set_serving(false);
    let mut client = Client::new(&ensemble, 1);
    client.greet(&Session::default(), 0, true);
    ensemble.pass_ms(1_900);
    assert!(!client.is_closed());
    ensemble.pass_ms(100);
    assert_eq!((client.read_bytes(), client.is_closed(), sessions(&ensemble)), (vec![], true, 0));
}

#[test]
fn installing_a_snapshot_closes_connections_and_keeps_sessions() {
    let ensemble = Ensemble::new();
    let mut client = ensemble.client(1);
    client.ok(create_as("/a", EPHEMERAL, OPEN));
    ensemble.restore(1, &bytes_of(&ensemble.snapshot(0)));
    assert!(client.is_closed());

    let mut client = ensemble.resume(1, &client.session);
    client.ok(exists("/a", false));
    client.ok(close());
    assert_eq!(ensemble.service(1).stats().node_count, 5);
}

#[test]
fn a_pause_of_the_server_keeps_its_clients_but_delays_answers_until_the_leader_knows() {
    let ensemble = Ensemble::new();
    let mut client = ensemble.client(1);
    ensemble.pass_ms(100);
    ensemble.pause_ms(TIMEOUT_MS);
    client.send([ping()]);
    assert_eq!(client.replies().len(), 0);
    ensemble.pass_ms(100);
    assert_eq!((client.replies().len(), client.is_closed()), (1, false));
}

#[test]
fn a_confirmation_does_not_vouch_for_a_session_that_a_pause_may_have_ended() {
    let ensemble = Ensemble::new();
    let mut client = ensemble.client(1);
    ensemble.pass_ms(100);
    ensemble.pause_ms(TIMEOUT_MS);
    ensemble.cut_off(1);
    client.send([ping()]);
    ensemble.pass_ms(100);
    ensemble.pause_ms(PEER_TIMEOUT_MS);
    ensemble.confirm_late(1);
    assert_eq!(client.replies().len(), 0);
    ensemble.pass_ms(100);
    assert!(client.is_closed());
}
