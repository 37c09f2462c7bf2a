//! Keys change, and clients notice nothing.

use std::fs;

use integration::process::Ensemble;

use super::{epoch, give_secret, install, keygen, keys_of, new_secret, on_tls_and_quic, prepare};
use super::{remove_setting, start_with_secret};
use crate::load::Load;
use crate::support::{Outcome, await_log, configure, success};

on_tls_and_quic!(a_rotation_under_load_needs_no_election, a_bad_file_leaves_the_keys_as_they_were);

fn restart(ensemble: &mut Ensemble, load: &mut Load, id: usize) -> Outcome {
    ensemble[id].terminate()?;
    ensemble.start_all()?;
    load.await_progress()
}

fn a_rotation_under_load_needs_no_election(transport: &str) -> Outcome {
    let (mut ensemble, old) = start_with_secret(transport)?;
    let followers = ensemble.await_followers()?;
    let (before, mut load) = (epoch(&ensemble[1])?, Load::start(&ensemble)?);

    let printed = success(keygen(&old).arg("--rotate"))?;
    for (step, line) in ["1", "2", "3"].into_iter().zip(printed.lines()) {
        let keys = &line[line.find("signs with").expect("keygen names the keys")..];
        let (file, keys) = (old.with_added_extension(step), format!("{keys}\n"));
        let follower = followers[0];
        install(&ensemble[follower], &file)?;
        await_log(&ensemble[follower], &keys)?;
        // Open connections prove nothing, so it makes new ones while it is a step ahead.
        restart(&mut ensemble, &mut load, follower)?;
        ensemble.servers().iter().try_for_each(|server| install(server, &file))?;
        ensemble.servers().iter().try_for_each(|server| await_log(server, &keys))?;
    }
    load.await_progress()?;
    load.assert_nothing_was_lost(&ensemble)?;
    assert_eq!(epoch(&ensemble[1])?, before, "there was an election");
    assert!(ensemble.servers().iter().all(|server| !server.log().contains("is not trusted")));

    install(&ensemble[followers[0]], &old)?;
    ensemble[followers[0]].restart()?;
    await_log(&ensemble[followers[1]], "is not trusted")
}

fn a_bad_file_leaves_the_keys_as_they_were(transport: &str) -> Outcome {
    let (mut ensemble, _) = start_with_secret(transport)?;
    fs::write(keys_of(&ensemble[1]), "zab-cluster-secret 1\nAAAA")?;
    await_log(&ensemble[1], "line 2 is not a key of 32 bytes")?;
    // Server 2 now has only server 1 with which to form a quorum.
    ensemble[3].kill();
    ensemble[2].restart()?;
    ensemble[2].await_serving()?;
    Ok(())
}

#[test]
fn three_rolling_restarts_lead_from_plain_text_to_a_secret() -> Outcome {
    let mut ensemble = prepare("tcp")?;
    let secret = new_secret(&ensemble, "secret")?;
    ensemble.start_all()?;
    let mut load = Load::start(&ensemble)?;
    for round in 1..=3 {
        for id in ensemble.ids() {
            let server = &ensemble[id];
            match round {
                1 => give_secret(server, &secret).and(configure(server, "portUnification=true"))?,
                2 => configure(server, "sslQuorum=true")?,
                _ => remove_setting(server, "portUnification")?,
            }
            restart(&mut ensemble, &mut load, id)?;
        }
    }
    load.assert_nothing_was_lost(&ensemble)?;
    assert!(ensemble.servers().iter().all(|server| !server.log().contains("it speaks")));

    ["zab.clusterSecretFile", "sslQuorum"]
        .iter()
        .try_for_each(|key| remove_setting(&ensemble[3], key))?;
    ensemble[3].restart()?;
    await_log(&ensemble[1], "it speaks plain text")
}
