//! Which nodes are reaped. When is a matter of timers, so the two sides are not run in lockstep.

use std::collections::BTreeSet;

use integration::client::{Client, Request};
use integration::process::{Builder, wait_until};

use crate::call::*;
use crate::differences::is_ambiguous_step;
use crate::names::Names;
use crate::requests::{LONG_TTLS, create, multi};
use crate::sasl::Exchange;
use crate::setup::{Settings, Setup};

#[test]
#[ignore = "needs ZooKeeper"]
fn the_same_nodes_are_reaped_as_by_zookeeper() {
    let [reference, candidate] = [Setup::zookeeper, Setup::ours].map(|setup| {
        let often = |builder: Builder| builder.property("znode.container.checkIntervalMs", "50");
        let side = setup(Settings::Everything).with(often).start();
        reaped(&mut Client::connect(side.first_server()).unwrap())
    });
    for path in ["/CREATE_CONTAINER-4-0-alone-emptied", "/CREATE_TTL-5-1-step-unused"] {
        assert!(reference.contains(path), "{reference:?}");
    }
    assert_eq!(reference, candidate);
}

/// Makes a node in every way that there is, and returns those that then go by themselves.
fn reaped(client: &mut Client) -> BTreeSet<String> {
    let mut ways = vec![(CREATE_TTL, 5, 1), (CREATE_TTL, 5, LONG_TTLS[0])];
    for op in [CREATE, CREATE2, CREATE_CONTAINER] {
        ways.extend([0, 1, 4].map(|flags| (op, flags, 0)));
    }
    let mut paths = BTreeSet::new();
    for (op, flags, ttl) in ways {
        for (life, length) in [("unused", 1), ("occupied", 2), ("emptied", 3)] {
            let story = |place| {
                let path = format!("/{op:?}-{flags}-{ttl}-{place}-{life}");
                let mut node = create(op, &path, "", flags);
                node.fields.extend((op == CREATE_TTL).then_some(("ttl", Field::Long(ttl))));
                (life_of(node)[..length].to_vec(), path)
            };

            // This makes nothing if it gives an ephemeral node a child.
            let (steps, path) = story("step");
            if !is_ambiguous_step(&steps[0]) {
                send(client, &multi(MULTI, steps));
                paths.insert(path);
            }
            // A short TTL could run out before the child is made.
            if ttl != 1 || length == 1 {
                let (calls, path) = story("alone");
                calls.iter().for_each(|call| send(client, call));
                paths.insert(path);
            }
        }
    }
    // A scan that finds the second bait begins after one has seen all those nodes.
    for _ in 0..2 {
        send(client, &multi(MULTI, life_of(create(CREATE_CONTAINER, "/bait", "", 4)).to_vec()));
        wait_until("a scan", || client.exists("/bait").unwrap().is_none()).unwrap();
    }
    paths.retain(|path| client.exists(path).unwrap().is_none());
    paths
}

/// A node is created, gains a child and loses it.
fn life_of(node: Call) -> [Call; 3] {
    let child = [node.path().bytes(), b"/child"].concat();
    [node, create(CREATE, &child, "", 0), Call::at(DELETE, &child).int("version", -1)]
}

fn send(client: &mut Client, call: &Call) {
    let recipient = &mut (&Names::default(), &mut Exchange::default());
    client.send(&call.encode(Request::new(call.op.0), recipient)).unwrap();
    client.receive().unwrap();
}
