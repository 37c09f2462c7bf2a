//! Read-only mode, and other reasons not to take a client.

use std::sync::Arc;
use std::time::Duration;

use zab_core::{Epoch, Member, Role, Roster, ServerId, Status};
use zab_server::wire::put_sized;

use crate::client::{Client, Session};
use crate::ensemble::Ensemble;
use crate::requests::*;

const DELAY_MS: u64 = 2_000;

fn status(role: Role, epoch: u32, voters: &[u64]) -> Status {
    let roster: Roster = voters.iter().map(|&id| (ServerId(id as _), Member::voter())).collect();
    let mut status = Status::default();
    (status.role, status.serving) = (role, role != Role::Looking);
    (status.epoch, status.membership) = (Epoch(epoch), Arc::new(roster.into()));
    status
}

/// Holds `/a`, and may go read-only.
fn ensemble() -> Ensemble {
    let delay = Some(Duration::from_millis(DELAY_MS));
    let ensemble = Ensemble::with(|settings| settings.admission.read_only_after = delay);
    ensemble.client(0).ok(create2("/a", Some("old")));
    ensemble
}

/// Server 1 loses its leader.
fn strand(ensemble: &Ensemble) {
    ensemble.cut_off(1);
    ensemble.service(1).set_status(&status(Role::Looking, 1, &[1, 2]));
}

fn stranded() -> Ensemble {
    let ensemble = ensemble();
    strand(&ensemble);
    ensemble.pass_ms(DELAY_MS);
    ensemble
}

/// Sends server 1 a handshake that allows read-only mode.
fn knock(ensemble: &Ensemble, session: &Session, last_zxid_seen: i64) -> Client {
    let mut handshake = Vec::new();
    put_sized(&mut handshake, |out| {
        let fields = Request::new(0).int(0).long(last_zxid_seen).int(6_000).long(session.id);
        out.extend(fields.text("0123456789abcdef").flag(true).body);
    });
    let mut client = Client::new(ensemble, 1);
    client.send_bytes(&handshake);
    client
}

fn reader(ensemble: &Ensemble) -> Client {
    let mut client = knock(ensemble, &Session::default(), 0);
    client.read_greeting();
    client
}

#[track_caller]
fn assert_is_turned_away(mut client: Client) {
    assert_eq!(client.read_bytes(), b"");
    assert!(client.is_closed());
}

#[test]
fn a_handshake_waits_through_an_election_and_is_then_answered_read_only() {
    let ensemble = ensemble();
    strand(&ensemble);
    let mut client = knock(&ensemble, &Session::default(), 0);
    ensemble.pass_ms(DELAY_MS - 100);
    assert_eq!(client.read_bytes(), b"");
    assert!(!ensemble.service(1).is_read_only());

    ensemble.pass_ms(100);
    let answer = client.read_bytes();
    assert_eq!((answer.len(), answer.last()), (41, Some(&1)));
    assert!(ensemble.service(1).is_read_only());
}

#[test]
fn a_read_only_session_reads_for_as_long_as_it_pings_and_changes_nothing() {
    let ensemble = stranded();
    let mut client = reader(&ensemble);
    for request in [create("/b"), set("/a", "", -1), multi([delete("/a", -1)]), sync()] {
        client.expect_errors([(request, -119)]);
    }
    for _ in 0..10 {
        ensemble.pass_ms(2_000);
        client.ok(ping());
    }
    assert_eq!(client.ok(get("/a", false)).text(), Some("old"));
    assert_eq!(ensemble.service(0).stats().sessions, 0);
    client.ok(close());
    assert!(client.is_closed());

    let silent = reader(&ensemble);
    ensemble.pass_ms(6_200);
    assert!(silent.is_closed());
}

#[test]
fn the_watches_of_a_read_only_session_are_listed() {
    let ensemble = stranded();
    let mut client = reader(&ensemble);
    client.ok(get("/a", true));
    let [(session, path)] = &ensemble.service(1).watches_by_session()[..] else { panic!() };
    assert_eq!((session.0, &path[..]), (client.session.id, &b"/a"[..]));
}

#[test]
fn only_a_local_session_can_be_resumed_and_none_goes_back_in_time() {
    let ensemble = ensemble();
    let global = ensemble.client(0).session;
    strand(&ensemble);
    ensemble.pass_ms(DELAY_MS);
    assert_is_turned_away(knock(&ensemble, &global, 0));
    assert_is_turned_away(knock(&ensemble, &Session::default(), 2 << 32));
    let mut writer = Client::new(&ensemble, 1);
    writer.greet(&Session::default(), 0, true);
    assert_is_turned_away(writer);

    let local = reader(&ensemble).session;
    let mut resumed = knock(&ensemble, &local, 0);
    resumed.read_greeting();
    assert_eq!(resumed.session.id, local.id);
    assert_eq!(ensemble.resume(0, &local).session.id, 0, "a leader calls it expired");
}

#[test]
fn a_global_session_is_never_answered_from_old_data() {
    let ensemble = ensemble();
    let timeout = Session { timeout_ms: 30_000, ..Session::default() };
    let mut client = ensemble.resume(1, &timeout);
    strand(&ensemble);
    ensemble.pass_ms(DELAY_MS);
    assert!(ensemble.service(1).is_read_only() && !client.is_closed());
    client.send([get("/a", false)]);
    ensemble.pass_ms(1_100);
    assert_is_turned_away(client);
}

#[test]
fn read_only_connections_close_when_a_leader_returns_or_the_server_is_removed() {
    for next in [status(Role::Following, 2, &[1, 2]), status(Role::Looking, 2, &[1])] {
        let ensemble = stranded();
        let mut client = reader(&ensemble);
        ensemble.service(1).set_status(&next);
        assert!(!ensemble.service(1).is_read_only());
        client.send([create("/b")]);
        assert_is_turned_away(client);
    }
}

#[test]
fn a_server_goes_read_only_only_if_asked_and_with_a_history() {
    for (ensemble, epoch) in [(Ensemble::new(), 1), (ensemble(), 0)] {
        ensemble.service(1).set_status(&status(Role::Looking, epoch, &[1, 2]));
        ensemble.pass_ms(5 * DELAY_MS);
        assert!(!ensemble.service(1).is_read_only());
    }
}

#[test]
fn a_spared_leader_sends_its_clients_to_the_others_if_there_are_any() {
    let ensemble = Ensemble::with(|settings| settings.admission.spares_leader = true);
    let mut client = ensemble.client(1);
    ensemble.service(1).set_status(&status(Role::Leading, 1, &[2]));
    client.ok(ping());
    ensemble.service(1).set_status(&status(Role::Leading, 1, &[1, 2]));
    assert!(client.is_closed());
    assert_is_turned_away(knock(&ensemble, &Session::default(), 0));
    ensemble.service(1).set_status(&status(Role::Following, 2, &[1, 2]));
    ensemble.resume(1, &client.session).ok(ping());
}

#[test]
fn connections_from_all_addresses_count_towards_one_limit() {
    let service = Ensemble::with(|settings| settings.admission.max_connections = 2).service(0);
    let connect = |host| service.connect(([10, 0, 0, host], 1).into());
    let (first, second) = (connect(1), connect(2));
    assert!(first.is_some() && second.is_some() && connect(3).is_none());
    drop(first);
    assert!(connect(3).is_some());
}
