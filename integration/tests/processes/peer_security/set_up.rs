//! What an operator must do before peers can talk, and is told otherwise.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use integration::process::{Mode, wait_within};

use super::{give_secret, keygen, keys_of, new_secret, on_tls_and_quic, prepare};
use crate::support::{Outcome, assert_has_nodes, assert_mentions, configure, connect};
use crate::support::{create_nodes, listing, refusal, success, tool};

on_tls_and_quic!(off_loopback_start_up_stops_until_there_is_a_secret);

fn off_loopback_start_up_stops_until_there_is_a_secret(transport: &str) -> Outcome {
    let ensemble = prepare(transport)?;
    let server = &ensemble[1];
    configure(server, "quorumListenOnAllIPs=true")?;
    let printed = refusal(&mut server.command())?;
    assert_mentions(&printed, "run `zab-server keygen");
    assert_mentions(&printed, "zab.clusterSecretFile");

    give_secret(server, &new_secret(&ensemble, "secret")?)?;
    success(&mut tool(server, "check"))?;

    fs::write(keys_of(server), "hunter2")?;
    for mut command in [tool(server, "check"), server.command()] {
        let printed = refusal(&mut command)?;
        assert_mentions(&printed, "keys: is not a cluster secret");
        assert!(!printed.contains("hunter2"));
    }
    Ok(())
}

#[test]
fn keygen_writes_private_files_and_never_overwrites() -> Outcome {
    let dir = tempfile::tempdir()?;
    let here = |arguments: &[&str]| {
        let mut command = keygen("secret".as_ref());
        command.args(arguments).current_dir(&dir);
        command
    };
    assert_mentions(&refusal(&mut here(&["--rotate"]))?, "cannot read it");
    let printed = success(&mut here(&[]))? + &success(&mut here(&["--rotate"]))?;

    let files = listing(dir.path())?;
    assert_eq!(files.len(), 4);
    for file in files.keys() {
        assert_eq!(file.metadata()?.permissions().mode() & 0o777, 0o600);
        let text = fs::read_to_string(file)?;
        assert!(!printed.contains(text.lines().last().expect("it ends with a key")));
    }
    assert_mentions(&refusal(&mut here(&[]))?, "never overwritten");
    assert_mentions(&refusal(&mut here(&["--rotate"]))?, "never overwritten");
    assert_eq!(listing(dir.path())?, files);
    Ok(())
}

#[test]
fn quic_on_loopback_needs_no_set_up_nor_a_timeout_to_notice_a_killed_leader() -> Outcome {
    let mut ensemble = prepare("quic")?;
    for server in ensemble.servers() {
        configure(server, "zab.peerTimeoutMs=100000\nsyncLimit=100")?;
    }
    for round in 0..3 {
        let leader = ensemble.start_all()?;
        create_nodes(&mut connect(&ensemble[leader])?, round * 10..(round + 1) * 10)?;
        ensemble[leader].kill();
        wait_within(Duration::from_secs(20), "a new leader", || {
            let mut answers = ensemble.servers().iter().flat_map(|server| server.srvr());
            answers.find(|srvr| srvr.mode == Mode::Leader)
        })?;
    }
    let leader = ensemble.await_leader()?;
    assert_has_nodes(&connect(&ensemble[leader])?.walk("/")?, 30);
    Ok(())
}
