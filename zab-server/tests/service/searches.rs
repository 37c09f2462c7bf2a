//! multiRead, getEphemerals and getAllChildrenNumber.

use zab_server::wire::{Reader, opcode};

use crate::client::Client;
use crate::ensemble::{Ensemble, bytes_of};
use crate::requests::*;

const UNREADABLE: Acl<'_> = &[(30, "world", "anyone")];

fn multi_read(reads: impl IntoIterator<Item = Request>) -> Request {
    Request { opcode: opcode::MULTI_READ, ..multi(reads) }
}

fn ephemerals(prefix: Option<&str>) -> Request {
    Request::new(opcode::GET_EPHEMERALS).data(prefix)
}

fn descendants(path: &str) -> Request {
    Request::new(opcode::GET_ALL_CHILDREN_NUMBER).text(path)
}

fn count(client: &mut Client, path: &str) -> i32 {
    Reader::new(&client.ok(descendants(path)).body).i32().unwrap()
}

#[test]
fn each_read_of_a_multi_read_succeeds_or_fails_alone_and_sets_no_watch() {
    let ensemble = Ensemble::new();
    let mut client = ensemble.client(1);
    client.ok(multi([create2("/large", Some(&"x".repeat(5_000))), create2("/null", None)]));
    client.ok(multi((0..500).map(|number| create(&format!("/large/{number}")))));
    client.ok(create_as("/secret", PERSISTENT, UNREADABLE));
    let reads = |watch| {
        let paths = ["/large", "/missing", "/null", "/secret", "/"];
        paths.into_iter().flat_map(move |path| [get(path, watch), children(path, watch)])
    };
    let mut expected = Request::new(0);
    for read in reads(false) {
        let (opcode, alone) = (read.opcode, client.call(read));
        expected = match alone.error {
            0 => expected.int(opcode).flag(false).int(0),
            error => expected.int(-1).flag(false).int(error).int(error),
        };
        expected.body.extend(alone.body);
    }
    assert_eq!(client.ok(multi_read(reads(true))).body, expected.int(-1).flag(true).int(-1).body);
    assert_eq!(ensemble.service(1).stats().watches, 0);
    client.expect_errors([
        (multi_read([]), 0),
        (multi_read([get("/", false), create("/a")]), -5),
        (multi_read([exists("/", false)]), -5),
    ]);
}

#[test]
fn get_ephemerals_lists_the_sessions_own_by_plain_prefix() {
    let ensemble = Ensemble::new();
    let mut client = ensemble.client(1);
    client.ok(create("/a"));
    ensemble.client(0).ok(create_as("/a/theirs", EPHEMERAL, OPEN));
    let all = ["/a/x", "/b", "/ab", "/a/y"];
    all.iter().for_each(|path| drop(client.ok(create_as(path, EPHEMERAL, UNREADABLE))));
    for prefix in [None, Some(""), Some(" / ")] {
        assert_eq!(client.ok(ephemerals(prefix)).names(), all);
    }
    assert_eq!(client.ok(ephemerals(Some("/a"))).names(), ["/a/x", "/ab", "/a/y"]);
    assert_eq!(client.ok(ephemerals(Some("/a/"))).names(), ["/a/x", "/a/y"]);
}

#[test]
fn a_multi_read_of_over_64_mib_is_refused_and_the_connection_goes_on() {
    let mut client = Ensemble::new().client(0);
    client.ok(create2("/large", Some(&"x".repeat(900_000))));
    let reads = |count| multi_read(vec![get("/large", false); count]);
    client.expect_errors([(reads(75), -8), (reads(20_000), -8), (reads(2), 0)]);
}

#[test]
fn long_searches_wait_for_earlier_writes_and_let_go_of_the_tree_between_them() {
    let ensemble = Ensemble::new();
    let mut client = ensemble.client(1);
    client.ok(multi(vec![create_as("/e", EPHEMERAL | SEQUENTIAL, OPEN); 2_000]));
    let search = || ephemerals(Some("/new"));
    client.send([create_as("/new", EPHEMERAL, OPEN), search(), search(), delete("/new", -1)]);
    ensemble.commit();
    let received = || ensemble.service(1).stats().packets_received;
    let before = received();
    client.pump();
    assert_eq!(received(), before + 1);
    let replies = client.replies();
    assert_eq!([replies[1].names(), replies[2].names()], [["/new"]; 2]);
}

#[test]
fn a_run_of_shorter_searches_lets_go_of_the_tree_too() {
    let ensemble = Ensemble::new();
    let mut client = ensemble.client(1);
    client.ok(multi(vec![create_as("/e", EPHEMERAL | SEQUENTIAL, OPEN); 500]));
    client.send(vec![ephemerals(Some("/none")); 100]);
    let taken = ensemble.service(1).stats().packets_received;
    assert!(taken < 10, "{taken} requests were taken");
    assert_eq!(client.replies().len(), 100);
}

#[test]
fn searches_behind_a_write_that_take_far_more_than_expected_end_the_connection() {
    let ensemble = Ensemble::new();
    let mut client = ensemble.client(1);
    client.ok(multi(["/q", "/q/short", &format!("/q/{}", "n".repeat(1_000_000))].map(create)));
    // Each is refused, so their replies alone would never stop the apply step.
    let search = multi_read(vec![children("/q", false); 70]);
    client.send([set("/q", "", -1), search.clone(), search]);
    ensemble.commit();
    assert!(client.is_closed());
}

#[test]
fn get_all_children_number_counts_descendants_also_after_a_snapshot() {
    let ensemble = Ensemble::new();
    let mut client = ensemble.client(0);
    assert_eq!(count(&mut client, "/"), 3);
    client.ok(multi(["/a", "/a/b", "/a/b/c", "/a/b/d", "/a/e", "/ab"].map(create)));
    client.ok(multi([delete("/a/b/c", -1), create_as("/a/e/secret", EPHEMERAL, UNREADABLE)]));
    client.expect_errors([(descendants("/missing"), -101), (descendants("/a/e/secret"), -102)]);
    ensemble.restore(1, &bytes_of(&ensemble.snapshot(0)));
    client.ok(close());
    for server in 0..2 {
        let mut client = ensemble.client(server);
        assert_eq!(["/", "/a", "/a/b", "/a/e"].map(|path| count(&mut client, path)), [8, 3, 1, 0]);
    }
}
