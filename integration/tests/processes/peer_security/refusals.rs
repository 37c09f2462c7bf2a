//! A peer that does not belong is refused, learns nothing and disturbs nothing, and both logs say why.

use std::fs;

use integration::client::CreateMode;
use integration::process::{Ensemble, Server};

use super::stores::{give_stores, list_by_own_hosts};
use super::{epoch, give_secret, install, new_secret, on_tls_and_quic, prepare};
use super::{remove_setting, start_with_secret};
use crate::support::{Outcome, all_refuse_clients, await_log, common_tree, configure, connect};
use crate::support::{create_nodes, listing};

on_tls_and_quic!(
    a_wrong_secret_is_refused,
    a_peer_with_no_secret_is_refused,
    another_clusters_data_is_refused,
    #[ignore = "needs openssl; integration/test.sh runs it"]
    another_servers_certificate_is_refused_until_it_is_replaced
);

const CONFIDENTIAL: &str = "for members only";
/// One as the dialler and one as the listener, for each of two peers.
const MAX_COMPLAINTS: usize = 4;

/// Restarts server 3 after `spoil`, and leaves it running. `why` is what a member and what server 3
/// must log.
fn assert_third_is_refused(
    ensemble: &mut Ensemble,
    spoil: impl FnOnce(&Ensemble) -> Outcome,
    [members_why, outsiders_why]: [&str; 2],
) -> Outcome {
    ensemble[3].kill();
    spoil(ensemble)?;
    let leader = ensemble.await_leader()?;
    connect(&ensemble[leader])?.create(
        "/confidential",
        CONFIDENTIAL.as_bytes(),
        CreateMode::Persistent,
    )?;
    assert!(has_stored(&ensemble[leader], CONFIDENTIAL)?);
    let (before, mut client) = (epoch(&ensemble[leader])?, connect(&ensemble[1])?);

    ensemble[3].start()?;
    let complaints = [(1, members_why), (2, members_why), (3, outsiders_why)];
    complaints.iter().try_for_each(|&(id, why)| await_log(&ensemble[id], why))?;
    create_nodes(&mut client, 0..100)?;
    // This takes twenty beats, in which every server dials again several times.
    assert!(all_refuse_clients(ensemble, &[3])?);

    assert_eq!(epoch(&ensemble[leader])?, before, "there was an election");
    assert!(!has_stored(&ensemble[3], CONFIDENTIAL)?);
    for (id, why) in complaints {
        assert!(ensemble[id].log().matches(why).count() <= MAX_COMPLAINTS, "{id} floods its log");
    }
    Ok(())
}

fn has_stored(server: &Server, text: &str) -> Outcome<bool> {
    // A file may be renamed or recycled meanwhile.
    let mut contents = listing(&server.data_dir())?.into_keys().flat_map(fs::read);
    Ok(contents.any(|bytes| String::from_utf8_lossy(&bytes).contains(text)))
}

fn a_wrong_secret_is_refused(transport: &str) -> Outcome {
    let (mut ensemble, _) = start_with_secret(transport)?;
    let spoil = |ensemble: &Ensemble| give_secret(&ensemble[3], &new_secret(ensemble, "wrong")?);
    assert_third_is_refused(&mut ensemble, spoil, ["have different cluster secrets"; 2])?;
    ensemble.servers().iter().try_for_each(|server| await_log(server, "refused a peer connection"))
}

fn a_peer_with_no_secret_is_refused(transport: &str) -> Outcome {
    let (mut ensemble, _) = start_with_secret(transport)?;
    let why = match transport {
        "tcp" => {
            ["it speaks plain text, and this server TLS", "it speaks TLS, and this server plain"]
        }
        _ => ["have different cluster secrets"; 2],
    };
    let spoil = |ensemble: &Ensemble| remove_setting(&ensemble[3], "zab.clusterSecretFile");
    assert_third_is_refused(&mut ensemble, spoil, why)
}

#[test]
fn plain_tcp_finds_nothing_of_a_quic_ensemble() -> Outcome {
    let (mut ensemble, _) = start_with_secret("quic")?;
    let spoil = |ensemble: &Ensemble| {
        remove_setting(&ensemble[3], "zab.clusterSecretFile")?;
        configure(&ensemble[3], "zab.transport=tcp")
    };
    assert_third_is_refused(
        &mut ensemble,
        spoil,
        ["nothing listens for QUIC", "cannot reach server 1"],
    )
}

fn another_clusters_data_is_refused(transport: &str) -> Outcome {
    let (mut ensemble, _) = start_with_secret(transport)?;
    let mut other = Ensemble::builder().start()?;
    // A later epoch than ours, so that it would win any election that it took part in.
    for _ in 0..3 {
        other.kill_all();
        other.start_all()?;
    }
    other.kill_all();
    let spoil = |ensemble: &Ensemble| {
        fs::remove_dir_all(ensemble[3].data_dir())?;
        Ok(fs::rename(other[3].data_dir(), ensemble[3].data_dir())?)
    };
    assert_third_is_refused(&mut ensemble, spoil, ["belongs to another cluster"; 2])
}

fn another_servers_certificate_is_refused_until_it_is_replaced(transport: &str) -> Outcome {
    let mut ensemble = prepare(transport)?;
    let dir = ensemble.dir().to_owned();
    give_stores(&ensemble)?;
    ensemble.ids().try_for_each(|id| list_by_own_hosts(&ensemble, id, 3))?;
    ensemble.start_all()?;

    let spoil = |ensemble: &Ensemble| install(&ensemble[3], &dir.join("2.pem"));
    let why = [
        r#"its certificate does not name "127.0.0.3", the host of server 3"#,
        "it expected another certificate than that of this server, 3",
    ];
    assert_third_is_refused(&mut ensemble, spoil, why)?;

    install(&ensemble[3], &dir.join("3.pem"))?;
    ensemble[3].await_serving()?;
    assert!(common_tree(&ensemble)?.contains_key("/confidential"));
    Ok(())
}
