//! Edited `server.N` lines and a rolling restart resize an ensemble, under writes.

use std::net::{TcpListener, TcpStream};

use integration::process::{Ensemble, Mode, wait_until};

use crate::load::Load;
use crate::support::*;

const REMOVED: &str = "this server has been removed";

/// Starts `running` of `size` servers, each with `list`, and writes to them.
fn start(size: usize, running: &[usize], list: &[usize]) -> Outcome<(Ensemble, Load)> {
    let mut ensemble = Ensemble::builder().voters(size).prepare()?;
    running.iter().try_for_each(|&id| ensemble.edit_list(id, list))?;
    ensemble.start_servers(running)?;
    let mut load = Load::start_on(&ensemble, running)?;
    load.await_progress()?;
    Ok((ensemble, load))
}

/// One step of a rolling restart.
fn restart_with(ensemble: &mut Ensemble, load: &mut Load, id: usize, list: &[usize]) -> Outcome {
    ensemble.edit_list(id, list)?;
    assert!(ensemble[id].terminate()?.success());
    assert!(!ensemble[id].log().contains(REMOVED), "stopping is no removal");
    ensemble[id].start()?;
    let server = &ensemble[id];
    wait_until("it to serve or leave", || server.srvr().is_ok() || server.log().contains(REMOVED))?;
    load.await_progress()
}

fn grow(size: usize, old: &[usize], old_list: &[usize]) -> Outcome<Ensemble> {
    let (mut ensemble, mut load) = start(size, old, old_list)?;
    let all = Vec::from_iter(ensemble.ids());
    all[old.len()..].iter().try_for_each(|&id| ensemble[id].start())?;
    old.iter().try_for_each(|&id| restart_with(&mut ensemble, &mut load, id, &all))?;
    await_voters(&ensemble, &all)?;
    load.await_progress()?;
    load.assert_nothing_was_lost(&ensemble)?;
    Ok(ensemble)
}

/// Waits until `kept` are the voters, and checks that the others have stepped back.
fn assert_shrunk(ensemble: &Ensemble, mut load: Load, kept: &[usize]) -> Outcome {
    await_voters(ensemble, kept)?;
    let removed = Vec::from_iter(ensemble.ids().filter(|id| !kept.contains(id)));
    removed.iter().try_for_each(|&id| await_log(&ensemble[id], REMOVED))?;
    assert!(all_refuse_clients(ensemble, &removed)?);
    load.await_progress()?;
    load.assert_nothing_was_lost_on(ensemble, kept)
}

#[test]
fn a_standalone_server_grows_to_three() -> Outcome {
    let mut ensemble = grow(3, &[1], &[])?;
    assert_is_quorum(&mut ensemble, &[2, 3])?;
    assert_is_no_quorum(&mut ensemble, &[2])
}

#[test]
fn three_grow_to_five() -> Outcome {
    let mut ensemble = grow(5, &[1, 2, 3], &[1, 2, 3])?;
    assert_mentions(&ensemble[1].log(), "and for the new voters 4, 5 to catch up");
    assert_is_quorum(&mut ensemble, &[1, 2, 4])?;
    assert_is_no_quorum(&mut ensemble, &[1, 2])?;
    ensemble[2].kill();
    ensemble.start_servers(&[4, 5])?;
    assert_is_quorum(&mut ensemble, &[1, 4, 5])
}

/// Servers 4 and 5 are never told, and their clients must move on.
#[test]
fn five_shrink_to_three() -> Outcome {
    let (all, kept) = ([1, 2, 3, 4, 5], [1, 2, 3]);
    let (mut ensemble, mut load) = start(5, &all, &all)?;
    kept.iter().try_for_each(|&id| restart_with(&mut ensemble, &mut load, id, &kept))?;
    assert_shrunk(&ensemble, load, &kept)?;

    assert_is_quorum(&mut ensemble, &[1, 2])?;
    ensemble[4].start()?;
    ensemble[5].start()?;
    assert_is_no_quorum(&mut ensemble, &[1, 4, 5])
}

#[test]
fn three_shrink_to_one_through_lists_that_omit_their_own_server() -> Outcome {
    let (mut ensemble, mut load) = start(3, &[1, 2, 3], &[1, 2, 3])?;
    for id in [3, 2, 1] {
        restart_with(&mut ensemble, &mut load, id, &[1])?;
    }
    assert_shrunk(&ensemble, load, &[1])?;
    assert_is_quorum(&mut ensemble, &[1])
}

#[test]
fn a_server_with_no_list_keeps_its_peer_ports_until_it_is_alone() -> Outcome {
    let (mut ensemble, mut load) = start(3, &[1, 2, 3], &[1, 2, 3])?;
    restart_with(&mut ensemble, &mut load, 1, &[])?;
    TcpStream::connect(ensemble[1].quorum_address())?;
    assert_ne!(ensemble[1].srvr()?.mode, Mode::Standalone);
    restart_with(&mut ensemble, &mut load, 2, &[1])?;
    assert_shrunk(&ensemble, load, &[1])?;

    ensemble.kill_all();
    let _holder = TcpListener::bind(ensemble[1].quorum_address())?;
    ensemble.start_servers(&[1])?;
    assert_is_quorum(&mut ensemble, &[1])?;
    assert!(ensemble[1].terminate()?.success());
    Ok(())
}

#[test]
fn a_remembered_address_obeys_the_rule_on_peer_security() -> Outcome {
    let mut ensemble = Ensemble::builder().start()?;
    ensemble.kill_all();
    configure(&ensemble[3], "quorumListenOnAllIPs=true")?;
    for list in [&[1, 2][..], &[3], &[]] {
        ensemble.edit_list(3, list)?;
        assert_mentions(&refusal(&mut ensemble[3].command())?, "set zab.peerSecurity=none");
    }
    Ok(())
}

#[test]
fn a_blank_server_must_be_in_its_own_list() -> Outcome {
    let mut ensemble = Ensemble::builder().prepare()?;
    // Having run is not enough: it never joined a cluster.
    ensemble[3].start()?;
    await_log(&ensemble[3], "a new ensemble needs every voter")?;
    ensemble[3].kill();
    for id in [2, 3] {
        ensemble.edit_list(id, &[1])?;
        let output = refusal(&mut ensemble[id].command())?;
        assert_mentions(&output, &format!("myid: says {id}, but there is no server.{id} line"));
    }
    Ok(())
}

#[test]
fn an_edit_under_reconfig_enabled_changes_nothing_and_says_so() -> Outcome {
    let mut ensemble = Ensemble::builder().config("reconfigEnabled=true").start()?;
    for id in ensemble.ids() {
        assert!(!ensemble[id].log().contains("differ from the stored members"));
        ensemble.edit_list(id, &[1, 2])?;
        assert!(ensemble[id].terminate()?.success());
        ensemble.start_all()?;
        await_log(&ensemble[id], "with reconfigEnabled=true only reconfig changes the members")?;
    }
    assert_is_quorum(&mut ensemble, &[3, 2])
}
