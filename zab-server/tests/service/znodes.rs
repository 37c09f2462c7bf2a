//! What each operation does, and which check fails first.

use zab_core::Zxid;
use zab_server::wire::{Stat, opcode};

use crate::ensemble::{Ensemble, START_UNIX_MS};
use crate::requests::*;

#[test]
fn a_fresh_tree_has_zookeepers_built_in_nodes() {
    let ensemble = Ensemble::new();
    let mut client = ensemble.client(0);
    let root = Stat { cversion: -1, num_children: 1, ..Stat::default() };
    assert_eq!(client.ok(exists("/", false)).stat(), root);
    assert_eq!(client.ok(exists("", false)).stat(), root);
    assert_eq!(client.ok(exists("/zookeeper", false)).stat().cversion, -2);
    assert_eq!(client.ok(children("/zookeeper", false)).names(), ["config", "quota"]);
    assert_eq!(client.ok(exists("/zookeeper/config", false)).stat().aversion, -1);
    assert_eq!(client.call(set("/zookeeper/config", "x", -1)).error, -102);
    assert_eq!(ensemble.service(0).stats().node_count, 5);
}

#[test]
fn each_change_moves_exactly_its_own_stat_fields() {
    let ensemble = Ensemble::new();
    let mut client = ensemble.client(1);
    let zxid = |counter| Zxid::new(1, counter);
    let mut expected = Stat {
        czxid: zxid(2),
        mzxid: zxid(2),
        pzxid: zxid(2),
        ctime: START_UNIX_MS,
        mtime: START_UNIX_MS,
        data_length: 3,
        ..Stat::default()
    };
    assert_eq!(client.ok(create2("/a", Some("one"))).stat(), expected);

    ensemble.pass_ms(200);
    let mtime = START_UNIX_MS + 200;
    expected = Stat { mzxid: zxid(3), mtime, version: 1, data_length: 5, ..expected };
    assert_eq!(client.ok(set("/a", "three", 0)).stat(), expected);
    expected.aversion = 1;
    assert_eq!(client.ok(set_acl("/a", OPEN, 0)).stat(), expected);

    client.ok(create("/a/b"));
    client.ok(create_as("/a/c", EPHEMERAL, OPEN));
    assert_eq!(client.ok(delete("/a/b", 0)).zxid, 0x1_0000_0007);
    expected = Stat { cversion: 3, num_children: 1, pzxid: zxid(7), ..expected };
    assert_eq!(client.ok(get("/a", false)).stat(), expected);
    assert_eq!(client.ok(exists("/a/c", false)).stat().ephemeral_owner, client.session.id);
}

#[test]
fn null_and_empty_data_stay_apart() {
    let mut client = Ensemble::new().client(0);
    client.ok(create2("/a", None));
    assert_eq!(client.ok(get("/a", false)).text(), None);
    client.ok(set("/a", "", -1));
    assert_eq!(client.ok(get("/a", false)).text(), Some(""));
}

#[test]
fn sequence_numbers_count_creations_and_nothing_else() {
    let mut client = Ensemble::new().client(0);
    client.ok(create("/q"));
    client.ok(create("/q/plain"));
    client.expect_errors([(create("/q/plain"), -110)]);
    client.ok(delete("/q/plain", -1));
    assert_eq!(client.ok(create_as("/q/n-", SEQUENTIAL, OPEN)).text(), Some("/q/n-0000000001"));
    assert_eq!(client.ok(create_as("/q/", SEQUENTIAL, OPEN)).text(), Some("/q/0000000002"));
}

#[test]
fn checks_fail_in_zookeepers_order() {
    let mut client = Ensemble::new().client(0);
    client.ok(create("/locked"));
    client.ok(create("/locked/child"));
    client.ok(set_acl("/locked", &[(0, "world", "anyone")], -1));
    client.ok(create("/full"));
    client.ok(create("/full/child"));
    client.ok(create_as("/ephemeral", EPHEMERAL, OPEN));
    client.expect_errors([
        (create_as("/missing/a", 7, &[]), -8),
        (create_as("no-slash", PERSISTENT, &[]), -8),
        (create_as("/missing/a", PERSISTENT, &[]), -114),
        (create("/missing/."), -101),
        (create("/locked/."), -102),
        (create("/locked/child"), -102),
        (create("/full/"), -8),
        (create("/"), -110),
        (create("/ephemeral/a"), -108),
        (delete("/", -1), -8),
        (delete("/zookeeper/quota", -1), -8),
        (delete("/locked/missing", 9), -102),
        (delete("/full/", -1), -101),
        (delete("/full", 9), -103),
        (delete("/full", 0), -111),
        (set("/missing/", "", 9), -8),
        (set("/missing", "", 9), -101),
        (set("/locked", "", 9), -102),
        (set("/full", "", 9), -103),
        (set_acl("/missing", &[], 9), -114),
        (set_acl("/locked", OPEN, 9), -102),
        (set_acl("/full", OPEN, 9), -103),
        (get("/full/", false), -101),
        (get("/locked", false), -102),
        (children("/locked", false), -102),
        (get_acl("/locked"), -102),
        (exists("/locked", false), -102),
        (exists("/a\0", false), -8),
    ]);
}

#[test]
fn a_multi_reports_each_step_as_it_stood_then() {
    let mut client = Ensemble::new().client(0);
    let steps =
        [create2("/a", None), set("/a", "x", 0), check("/a", 1), delete("/a", 1), create("/a")];
    let reply = client.ok(multi(steps));

    let (zxid, time) = (Zxid::new(1, 2), START_UNIX_MS);
    let new =
        Stat { czxid: zxid, mzxid: zxid, pzxid: zxid, ctime: time, mtime: time, ..Stat::default() };
    let with_stat = |mut result: Request, stat: Stat| {
        stat.encode(&mut result.body);
        result
    };
    let step = |results: Request, opcode| results.int(opcode).flag(false).int(0);
    let mut results = with_stat(step(Request::new(0), opcode::CREATE2).text("/a"), new);
    results =
        with_stat(step(results, opcode::SET_DATA), Stat { version: 1, data_length: 1, ..new });
    results = step(step(step(results, opcode::CHECK), opcode::DELETE), opcode::CREATE).text("/a");
    assert_eq!(reply.body, results.int(-1).flag(true).int(-1).body);
    assert_eq!(client.ok(multi([])).body, multi([]).body);
}

#[test]
fn a_failed_multi_leaves_no_trace_for_the_writes_behind_it() {
    let ensemble = Ensemble::new();
    let mut client = ensemble.client(0);
    let failing = [set("/a", "x", 0), create("/a/b"), check("/a", 0), delete("/a/b", -1)];
    client.send([
        create("/a"),
        multi(failing),
        create_as("/a/", SEQUENTIAL, OPEN),
        set("/a", "", 0),
    ]);
    ensemble.commit();
    let [_, failed, created, set] = client.replies().try_into().unwrap();

    let entry = |body: Request, code| body.int(-1).flag(false).int(code).int(code);
    let entries = [0, 0, -103, -2].into_iter().fold(Request::new(0), entry);
    assert_eq!((failed.error, failed.body), (0, entries.int(-1).flag(true).int(-1).body));
    assert_eq!(created.text(), Some("/a/0000000000"));
    assert_eq!((set.stat().version, set.stat().num_children), (1, 1));
}

#[test]
fn what_is_malformed_or_lacking_is_refused_and_the_connection_lives() {
    let mut client = Ensemble::new().client(0);
    client.expect_errors([
        (Request::new(opcode::SET_DATA).text("/a"), -5),
        (Request::new(opcode::GET_DATA).data(None).flag(false), -5),
        (multi([get("/", false)]), -5),
        (multi([set_acl("/", OPEN, -1)]), -5),
        (multi([create_as("/a", 9, OPEN)]), -5),
        (Request::new(opcode::ADD_WATCH).text("/").int(2), -5),
        (get("/", false).text("surplus"), 0),
    ]);
}
