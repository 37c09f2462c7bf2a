//! Clients that misbehave, or ask too much.

use bytes::Buf;

use crate::client::Client;
use crate::ensemble::{Ensemble, TIMEOUT_MS};
use crate::requests::*;

#[test]
fn a_malformed_frame_ends_the_connection_once_earlier_writes_are_answered() {
    let ensemble = Ensemble::new();
    for frame in [&b"\xff\xff\xff\xff"[..], b"\x00\x10\x00\x00", b"\0\0\0\x03abc", b"ruok"] {
        let mut client = ensemble.client(0);
        client.send([set("/", "", -1)]);
        client.send_bytes(frame);
        ensemble.commit();
        assert_eq!((client.summaries(), client.is_closed()), (vec!["reply 1".into()], true));
    }
}

#[test]
fn an_unknown_opcode_is_refused_and_ends_the_connection() {
    let mut client = Ensemble::new().client(0);
    let reply = client.call(Request::new(-10));
    assert_eq!((reply.error, reply.zxid, client.is_closed()), (-6, -1, true));
}

#[test]
fn a_connection_may_open_with_a_word_but_not_with_nonsense() {
    let ensemble = Ensemble::new();
    for (rest, word) in [(b"ok\n", Some(*b"ruok")), (b"OK\n", None)] {
        let mut client = Client::new(&ensemble, 0);
        client.send_bytes(b"ru");
        assert_eq!(client.connection.take_word(), None);
        client.connection.input().unwrap().extend(rest);
        assert_eq!(client.connection.take_word(), word);
        client.pump();
        assert!(client.read_bytes().is_empty() && client.is_closed());
    }
}

#[test]
fn a_connection_without_a_handshake_lasts_ten_seconds() {
    let ensemble = Ensemble::new();
    let client = Client::new(&ensemble, 0);
    ensemble.pass_ms(9_900);
    assert!(!client.is_closed());
    ensemble.pass_ms(100);
    assert!(client.is_closed());
}

#[test]
fn an_address_gets_no_more_connections_than_its_limit() {
    let service = Ensemble::with(|settings| settings.max_connections_per_address = 2).service(0);
    let connect = |host| service.connect(([10, 0, 0, host], 1).into());
    let [first, second, third, elsewhere] = [1, 1, 1, 2].map(connect);
    assert!(second.is_some() && third.is_none() && elsewhere.is_some());
    drop(first);
    assert!(connect(1).is_some());
}

#[test]
fn requests_sent_before_the_client_closed_its_side_are_carried_out() {
    let ensemble = Ensemble::new();
    let mut client = ensemble.client(0);
    client.send([create("/a"), get("/a", false)]);
    client.connection.end_input();
    client.pump();
    assert!(!client.is_closed());
    ensemble.commit();
    assert_eq!((client.replies().len(), client.is_closed()), (2, true));
}

#[test]
fn a_length_field_alone_reserves_no_memory() {
    let mut client = Ensemble::new().client(0);
    client.send_bytes(&0xfffff_i32.to_be_bytes());
    assert!(client.connection.input().unwrap().capacity() < 4 << 10);
}

#[test]
fn a_client_that_does_not_read_is_paused_and_loses_nothing() {
    let ensemble = Ensemble::new();
    let mut client = ensemble.client(0);
    client.send((0..50_000).map(|_| get("/", false)));
    assert!(client.unsent() > 0 && client.connection.output().remaining() < 300 << 10);
    assert!(client.replies().iter().map(|reply| reply.xid).eq(1..=50_000));
}

#[test]
fn a_client_that_never_reads_does_not_keep_its_locks() {
    let ensemble = Ensemble::new();
    let mut client = ensemble.client(0);
    client.send((0..50_000).map(|_| get("/", false)));
    ensemble.pass_ms(2 * TIMEOUT_MS);
    assert_eq!((client.is_closed(), ensemble.service(0).stats().sessions), (true, 0));
}

#[test]
fn the_window_counts_writes_and_the_replies_expected_behind_them() {
    let (ensemble, large) = (Ensemble::new(), "x".repeat(1_000_000));
    let mut client = ensemble.client(0);
    client.ok(create2("/large", Some(&large)));
    for request in [set("/large", &large, -1), get("/large", false)] {
        client.send([set("/", "", -1)].into_iter().chain(vec![request; 8]));
        assert_eq!(ensemble.service(0).stats().outstanding, 6);
        let mut replies = 0;
        for _ in 0..2 {
            ensemble.commit();
            replies += client.replies().len();
        }
        assert_eq!(replies, 9);
    }
}

#[test]
fn reads_that_others_enlarge_without_bound_behind_a_write_end_the_connection() {
    let ensemble = Ensemble::new();
    let (mut client, mut other) = (ensemble.client(0), ensemble.client(1));
    client.ok(create("/q"));
    other.send([create(&format!("/q/{}", "n".repeat(1_000_000)))]);
    client.send((0..100).flat_map(|n| [create(&format!("/q/{n}")), children("/q", false)]));
    ensemble.commit();
    assert!(client.is_closed());
}

#[test]
fn a_long_list_of_children_is_shared_until_it_changes() {
    let ensemble = Ensemble::new();
    let mut client = ensemble.client(0);
    let mut names: Vec<_> = (0..1_000).map(|number| number.to_string()).collect();
    client.ok(create("/q"));
    client.ok(multi(names.iter().map(|name| create(&format!("/q/{name}")))));

    let mut readers = [0, 0].map(|server| ensemble.client(server));
    let [first, second] = readers.each_mut().map(|reader| {
        reader.send([children("/q", false)]);
        let output = reader.connection.output();
        output.advance(20);
        output.chunk().as_ptr()
    });
    assert_eq!(first, second);

    client.ok(multi([delete("/q/0", -1), create("/q/0")]));
    names.rotate_left(1);
    for opcode in [8, 12] {
        let reply = client.ok(Request { opcode, ..children("/q", false) });
        assert_eq!(reply.names(), names);
        assert_eq!(reply.body.len(), if opcode == 8 { 6_894 } else { 6_894 + 68 });
    }
}

#[test]
fn a_client_that_lists_a_node_while_filling_it_is_paused_and_not_closed() {
    let ensemble = Ensemble::new();
    let mut client = ensemble.client(0);
    client.ok(create("/q"));
    let pair = |number| [create(&format!("/q/{number:01000}")), children("/q", false)];
    client.send((0..400).flat_map(pair));
    let mut lengths = Vec::new();
    while ensemble.service(0).stats().outstanding > 0 && !client.is_closed() {
        ensemble.commit();
        let lists = client.replies().into_iter().filter(|reply| reply.xid % 2 == 1);
        lengths.extend(lists.map(|list| list.names().len()));
    }
    assert_eq!((lengths, client.is_closed()), (Vec::from_iter(1..=400), false));
}

#[test]
fn the_window_counts_the_identities_that_each_write_carries() {
    let ensemble = Ensemble::new();
    let mut client = ensemble.client(0);
    client.ok(auth("digest", &format!("{}:secret", "u".repeat(16_000))));
    client.send(vec![set("/", "", -1); 1_000]);
    assert_eq!(ensemble.service(0).stats().outstanding, 257);
}

#[test]
fn a_long_list_behind_a_write_is_left_to_the_connection_and_keeps_its_place() {
    let ensemble = Ensemble::new();
    let mut client = ensemble.client(0);
    client.ok(create("/q"));
    client.ok(multi((0..2_000).map(|number| create(&format!("/q/{number}")))));
    client.send([create("/q/before"), children("/q", false), create("/q/after")]);
    assert_eq!(ensemble.service(0).stats().outstanding, 1);
    ensemble.commit();
    let [_, list] = client.replies().try_into().unwrap();
    assert_eq!(list.names().last(), Some(&"before"));
    ensemble.commit();
    assert_eq!(client.summaries(), ["reply 5"]);
}
