//! Containers and TTL nodes, and their removal by the leader.

use std::time::Duration;

use zab_core::{Requests, ServerId};
use zab_server::tree::{Rules, Submission};
use zab_server::wire::{Reader, Stat, opcode};

use crate::ensemble::{Ensemble, bytes_of};
use crate::requests::*;

/// An ensemble with TTL nodes that sweeps at every tick, unless `adjust` says otherwise.
fn ensemble_with(adjust: impl Fn(&mut Rules)) -> Ensemble {
    let reap_interval = Duration::from_millis(100);
    let mut rules = Rules { allow_ttl_nodes: true, reap_interval, ..Rules::default() };
    adjust(&mut rules);
    Ensemble::with_rules(rules)
}

fn names(ensemble: &Ensemble, path: &str) -> Vec<String> {
    ensemble.service(1).read_tree(|tree| {
        let children = tree.children(tree.get(path.as_bytes()).unwrap());
        let names = children.map(|child| String::from_utf8(child.name().into()).unwrap());
        names.filter(|name| name != "zookeeper").collect()
    })
}

fn used_container(path: &str) -> [Request; 3] {
    let child = format!("{path}/child");
    [container(path), create(&child), delete(&child, -1)]
}

#[test]
fn a_container_goes_with_the_usual_events_once_it_has_lost_its_last_child() {
    let ensemble = ensemble_with(|_| {});
    let mut client = ensemble.client(1);
    assert_eq!(client.ok(container("/outer")).stat().ephemeral_owner, 0);
    ensemble.pass_ms(500);
    client.ok(container("/outer/inner"));
    client.ok(create_as("/outer/inner/lock", EPHEMERAL, OPEN));
    ensemble.pass_ms(500);
    client.ok(delete("/outer/inner/lock", -1));
    client.ok(children("/outer", true));
    client.ok(exists("/outer/inner", true));
    ensemble.pass_ms(100);
    assert_eq!(client.summaries(), ["deleted /outer/inner", "children /outer"]);
    ensemble.pass_ms(100);
    assert_eq!(names(&ensemble, "/"), [""; 0]);
    assert_eq!(ensemble.service(1).stats().ephemerals, 0);
}

#[test]
fn a_container_that_never_had_a_child_is_kept_for_the_time_that_is_set() {
    for (lifetime_ms, left) in [(1_000, 0), (0, 1)] {
        let lifetime = Duration::from_millis(lifetime_ms);
        let ensemble = ensemble_with(|rules| rules.unused_container_lifetime = lifetime);
        ensemble.client(0).ok(container("/c"));
        ensemble.pass_ms(1_000);
        assert_eq!(names(&ensemble, "/"), ["c"]);
        ensemble.pass_ms(100);
        assert_eq!(names(&ensemble, "/").len(), left);
    }
}

#[test]
fn a_ttl_runs_from_the_last_set_and_waits_for_children() {
    let ensemble = ensemble_with(|_| {});
    let mut client = ensemble.client(0);
    assert_eq!(client.ok(create_ttl("/set", TTL, 1_000)).stat().ephemeral_owner, 0);
    client.ok(multi([create_ttl("/parent", TTL, 1_000), create("/parent/child")]));
    assert_eq!(client.ok(create_ttl("/n", SEQUENTIAL_TTL, 1_000)).text(), Some("/n0000000002"));
    ensemble.pass_ms(1_000);
    client.ok(set("/set", "", -1));
    assert_eq!(names(&ensemble, "/").len(), 3);
    ensemble.pass_ms(1_000);
    assert_eq!(names(&ensemble, "/"), ["set", "parent"]);
    client.ok(delete("/parent/child", -1));
    ensemble.pass_ms(100);
    assert_eq!(names(&ensemble, "/"), [""; 0]);
}

#[test]
fn a_ttl_must_be_enabled_and_in_range() {
    Ensemble::new().client(0).expect_errors([(create_ttl("/a", TTL, 0), -6)]);
    ensemble_with(|_| {}).client(0).expect_errors([
        (create_ttl("/missing/a", TTL, 0), -8),
        (create_ttl("/a", TTL, -1), -8),
        (create_ttl("/a", TTL, 1 << 40), -8),
        (create_ttl("/a", PERSISTENT, 5), -8),
        (create_as("/a", TTL, OPEN), -8),
        (create_ttl("/a", TTL, (1 << 40) - 1), 0),
    ]);
}

#[test]
fn the_flag_alone_makes_a_container_only_in_a_multi_whose_results_are_those_of_create2() {
    let ensemble =
        ensemble_with(|rules| rules.unused_container_lifetime = Duration::from_millis(1));
    let mut client = ensemble.client(0);
    client.ok(create_as("/plain", CONTAINER, OPEN));
    let steps = [create_as("/a", CONTAINER, OPEN), container("/b"), create_ttl("/c", TTL, 1)];
    let reply = client.ok(multi(steps));
    let mut results = Reader::new(&reply.body);
    for path in ["/a", "/b", "/c"] {
        assert_eq!(results.array(), Ok([0, 0, 0, opcode::CREATE2 as u8, 0, 0, 0, 0, 0]));
        assert_eq!(results.path(), Ok(path.as_bytes()));
        assert_eq!(Stat::decode(&mut results).unwrap().ephemeral_owner, 0);
    }
    ensemble.pass_ms(100);
    assert_eq!(names(&ensemble, "/"), ["plain"]);
}

#[test]
fn a_change_in_flight_saves_a_node_that_looks_out_of_use() {
    let ensemble = ensemble_with(|_| {});
    let mut client = ensemble.client(0);
    client.ok(multi(["/refilled", "/replaced", "/idle"].into_iter().flat_map(used_container)));
    client.ok(create_ttl("/refreshed", TTL, 500));
    ensemble.pause_ms(450);
    // The leader reads its clock anew after this commit.
    client.ok(multi([]));
    client.send([
        create("/refilled/child"),
        multi([delete("/replaced", -1), create("/replaced")]),
        set("/refreshed", "", -1),
    ]);
    ensemble.pass_ms(100);
    assert_eq!(names(&ensemble, "/"), ["refilled", "refreshed", "replaced"]);
}

#[test]
fn a_write_behind_a_removal_in_flight_finds_no_node() {
    let ensemble = ensemble_with(|_| {});
    let mut client = ensemble.client(0);
    client.ok(multi(used_container("/c")));
    let mut requests = Requests::default();
    for path in ["/c", "/c", "/zookeeper/quota", "/", ""] {
        requests.push_with(|out| Submission::Reap(path.as_bytes()).encode(out));
    }
    ensemble.prepare(None, &requests);
    client.expect_errors([(create("/c/late"), -101), (get("/zookeeper/quota", false), 0)]);
}

#[test]
fn sweeps_keep_to_their_interval_and_their_rate() {
    let ensemble = ensemble_with(|rules| {
        rules.reap_interval = Duration::from_secs(2);
        rules.max_reaped_per_minute = 1_200.try_into().unwrap();
    });
    ensemble.client(0).ok(multi((0..50).map(|n| create_ttl(&format!("/{n}"), TTL, 1))));
    ensemble.pass_ms(1_900);
    assert_eq!(names(&ensemble, "/").len(), 50);
    ensemble.pass_ms(1_000);
    assert_eq!(names(&ensemble, "/").len(), 30);
    ensemble.pass_ms(1_500);
    assert_eq!(names(&ensemble, "/").len(), 0);
}

#[test]
fn a_sweep_over_many_nodes_is_spread_over_ticks() {
    let ensemble = ensemble_with(|_| {});
    let mut client = ensemble.client(0);
    client.ok(multi((0..5_000).map(|number| container(&format!("/{number}")))));
    client.ok(create_ttl("/last", TTL, 1));
    ensemble.pass_ms(100);
    assert_eq!(names(&ensemble, "/").len(), 5_001);
    ensemble.pass_ms(100);
    assert_eq!(names(&ensemble, "/").len(), 5_000);
}

#[test]
fn a_new_leader_that_started_from_a_snapshot_takes_over() {
    let ensemble = ensemble_with(|_| {});
    let mut client = ensemble.client(0);
    client.ok(multi([container("/c"), create_as("/c/lock", EPHEMERAL, OPEN)]));
    client.ok(create_ttl("/t", TTL, 500));
    ensemble.restore(1, &bytes_of(&ensemble.snapshot(0)));
    ensemble.change_leader();
    ensemble.pass_ms(500);
    assert_eq!(names(&ensemble, "/"), ["c", "t"]);
    client.ok(close());
    ensemble.pass_ms(100);
    assert_eq!(names(&ensemble, "/"), [""; 0]);
}

#[test]
fn no_servers_sessions_are_mistaken_for_containers_or_ttl_nodes() {
    for server in [127, 128, 254, 255] {
        let ensemble = Ensemble::with(|settings| settings.server_id = ServerId(server));
        let mut client = ensemble.client(0);
        assert_eq!(client.session.id as u64 >> 56, server);
        client.ok(create_as("/e", EPHEMERAL, OPEN));
        assert_eq!(client.ok(exists("/e", false)).stat().ephemeral_owner, client.session.id);
        client.expect_errors([(create("/e/child"), -108)]);
        ensemble.restore(1, &bytes_of(&ensemble.snapshot(0)));
        client.ok(close());
        assert_eq!(names(&ensemble, "/"), [""; 0]);
    }
}
