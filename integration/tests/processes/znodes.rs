//! Records that must be read back, and nodes that must go, through restarts and failovers.

use integration::client::{CreateMode, Event, Request};
use integration::process::{Ensemble, wait_until};

use crate::support::{NO_HASTY_ELECTIONS, Outcome, common_tree, connect, metric};

/// ZooKeeper lists these nodes in the record that closes the session, and cannot read that back.
#[test]
fn a_session_with_megabytes_of_ephemeral_names_closes_and_the_ensemble_restarts() -> Outcome {
    let builder = Ensemble::builder().config(NO_HASTY_ELECTIONS);
    let mut ensemble = builder.config("zab.snapshotEntries=3000").start()?;
    let mut owner = connect(&ensemble[1])?;
    owner.create("/members", b"", CreateMode::Persistent)?;
    let paths = (0..3_000).map(|number| format!("/members/{number:01000}"));
    owner.call_all(paths.map(|path| Request::create(&path, b"", CreateMode::Ephemeral)))?;
    // So that the restart reads the close from the log, and nodes that it deletes from a snapshot.
    wait_until("a snapshot", || metric(&ensemble[1], "zab_snapshots_total") >= 1.0)?;
    assert_eq!(owner.exists("/members")?.map(|stat| stat.num_children), Some(3_000));
    owner.close()?;
    let closed = common_tree(&ensemble)?;
    assert_eq!((closed["/members"].1.num_children, closed["/members"].1.cversion), (0, 6_000));

    ensemble.kill_all();
    ensemble.start_all()?;
    assert_eq!(common_tree(&ensemble)?, closed);
    connect(&ensemble[2])?.create("/members/new", b"", CreateMode::Ephemeral)?;
    Ok(())
}

#[test]
fn the_next_leader_reaps_what_its_predecessor_left() -> Outcome {
    let builder = Ensemble::builder().config("extendedTypesEnabled=true");
    let mut ensemble = builder.config("znode.container.checkIntervalMs=100").start()?;
    let (leader, follower) = (ensemble.await_leader()?, ensemble.await_followers()?[0]);
    let mut client = connect(&ensemble[follower])?;
    let create = |opcode, path, flags| {
        let open = |request: Request| request.int(1).int(31).buffer("world").buffer("anyone");
        open(Request::new(opcode).buffer(path).buffer("")).int(flags)
    };
    let (container, ttl) = (create(19, "/container", 4), create(21, "/container/ttl", 5).long(1));
    let child = Request::create("/container/ttl/child", b"", CreateMode::Persistent);
    client.call(&Request::multi(&[container, ttl, child]))?;

    ensemble[leader].kill();
    ensemble.await_leader()?;
    let mut client = connect(&ensemble[follower])?;
    client.call(&Request::exists("/container", true))?;
    client.delete("/container/ttl/child")?;
    assert_eq!(client.next_event()?, Event::Deleted("/container".into()));
    Ok(())
}

#[test]
fn the_largest_write_that_can_be_configured_is_read_back_after_a_crash() -> Outcome {
    const MAX_FRAME_BYTES: usize = 32 << 20;
    let builder = Ensemble::builder().voters(1).config(NO_HASTY_ELECTIONS);
    let mut ensemble = builder.config(&format!("jute.maxbuffer={MAX_FRAME_BYTES}")).start()?;
    let overhead = Request::create("/large", b"", CreateMode::Persistent).frame(1).len() - 4;
    let data = vec![7; MAX_FRAME_BYTES - overhead];
    connect(&ensemble[1])?.create("/large", &data, CreateMode::Persistent)?;

    ensemble.kill_all();
    ensemble.start_all()?;
    assert!(connect(&ensemble[1])?.get_data("/large")?.0 == data);
    Ok(())
}
