//! Ensembles other than three reachable voters.

use integration::client::{Client, CreateMode};
use integration::process::{Ensemble, Mode, Server, Signal, wait_until};

use crate::support::*;

#[test]
fn a_standalone_server_keeps_its_tree_and_sessions_however_it_stops() -> Outcome {
    let mut ensemble = Ensemble::builder().voters(1).config("zab.snapshotEntries=70").prepare()?;
    std::fs::remove_file(ensemble[1].data_dir().join("myid"))?;
    let log_dir = ensemble.dir().join("other-disk");
    configure(&ensemble[1], &format!("dataLogDir={}", log_dir.display()))?;
    ensemble.start_all()?;
    assert_eq!(ensemble[1].srvr()?.mode, Mode::Standalone);
    let mut client = connect(&ensemble[1])?;
    client.create("/ephemeral", b"", CreateMode::Ephemeral)?;

    for (round, signal) in [Signal::TERM, Signal::KILL, Signal::INT].into_iter().enumerate() {
        create_nodes(&mut client, round * 50..(round + 1) * 50)?;
        let before = client.walk("/")?;
        ensemble[1].signal(signal);
        assert_eq!(ensemble[1].await_exit()?.success(), signal != Signal::KILL);

        ensemble.start_all()?;
        client = Client::with_session(ensemble[1].client_address(), client.session())?;
        assert_eq!(client.walk("/")?, before);
    }
    assert!(log_dir.join("zab/log").is_dir());
    assert!(!ensemble[1].data_dir().join("zab/log").exists());
    Ok(())
}

#[test]
fn an_observer_serves_clients_but_makes_no_quorum() -> Outcome {
    let mut ensemble = Ensemble::builder().observers(1).start()?;
    assert_eq!(ensemble[4].srvr()?.mode, Mode::Observer);
    create_nodes(&mut connect(&ensemble[4])?, 0..50)?;

    // Two of four servers are a quorum, if they are voters.
    ensemble[4].kill();
    ensemble[1].kill();
    let leader = ensemble.await_leader()?;
    create_nodes(&mut connect(&ensemble[leader])?, 50..100)?;
    ensemble[4].start()?;
    ensemble[4].await_serving()?;

    // A leader and the observer are not.
    let follower = ensemble.await_followers()?[0];
    ensemble[follower].kill();
    wait_until("both to stop serving", || {
        [leader, 4].iter().all(|&id| ensemble[id].srvr().is_err())
    })?;

    ensemble.start_all()?;
    assert_has_nodes(&common_tree(&ensemble)?, 100);
    Ok(())
}

#[test]
fn a_rolling_restart_with_an_edited_line_makes_an_observer_a_voter() -> Outcome {
    let mut ensemble = Ensemble::builder().voters(2).observers(1).start()?;
    create_nodes(&mut connect(&ensemble[1])?, 0..10)?;
    for id in ensemble.ids() {
        configure(&ensemble[id], &voter_line(&ensemble[3], "127.0.0.1"))?;
        assert!(ensemble[id].terminate()?.success());
        ensemble.start_all()?;
    }
    await_voters(&ensemble, &[1, 2, 3])?;

    ensemble[1].kill();
    let leader = ensemble.await_leader()?;
    assert_has_nodes(&connect(&ensemble[leader])?.walk("/")?, 10);
    Ok(())
}

#[test]
fn a_heavy_voter_outweighs_a_majority() -> Outcome {
    let mut ensemble = Ensemble::builder().config("group.1=1:2:3").config("weight.1=3").start()?;
    assert_is_quorum(&mut ensemble, &[1])?;
    ensemble.start_all()?;
    assert_is_no_quorum(&mut ensemble, &[2, 3])
}

#[test]
fn two_of_three_groups_are_a_quorum_and_a_majority_in_one_is_not() -> Outcome {
    let groups = "group.1=1\ngroup.2=2\ngroup.3=3:4:5";
    let mut ensemble = Ensemble::builder().voters(5).config(groups).start()?;
    assert_is_quorum(&mut ensemble, &[1, 2])?;
    ensemble.start_all()?;
    assert_is_quorum(&mut ensemble, &[2, 3, 4, 5])?;
    assert_is_no_quorum(&mut ensemble, &[3, 4, 5])
}

/// The empty label makes the resolver refuse it without asking a name server.
const NO_SUCH_HOST: &str = "zk..invalid";

/// A `server.N` line that makes `server` a voter on `host`.
fn voter_line(server: &Server, host: &str) -> String {
    let (quorum, election) = (server.quorum_address().port(), server.election_address().port());
    format!("server.{}={host}:{quorum}:{election}", server.id())
}

#[test]
fn two_servers_carry_on_when_the_thirds_name_does_not_resolve() -> Outcome {
    let mut ensemble = Ensemble::builder().start()?;
    create_nodes(&mut connect(&ensemble[1])?, 0..10)?;
    ensemble.kill_all();

    for id in [1, 2] {
        configure(&ensemble[id], &voter_line(&ensemble[3], NO_SUCH_HOST))?;
        ensemble[id].start()?;
    }
    ensemble.await_leader()?;
    let mut client = connect(&ensemble[1])?;
    create_nodes(&mut client, 10..20)?;
    assert_has_nodes(&client.walk("/")?, 20);
    Ok(())
}

#[test]
fn a_server_waits_for_its_own_name_and_can_be_stopped_meanwhile() -> Outcome {
    let mut ensemble = Ensemble::builder().config("zab.peerSecurity=none").prepare()?;
    let server = &mut ensemble[1];
    configure(server, &voter_line(server, NO_SUCH_HOST))?;
    server.start()?;

    let warning = format!("{NO_SUCH_HOST:?} does not resolve");
    wait_until("a warning", || server.log().contains(&warning))?;
    assert!(server.is_running());
    assert!(server.terminate()?.success());
    Ok(())
}
