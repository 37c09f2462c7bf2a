//! The reconfig request and `/zookeeper/config`.

use integration::client::{Client, Error, Event, Request};
use integration::process::{Ensemble, Server};

use crate::load::Load;
use crate::support::*;

const CONFIG: &str = "/zookeeper/config";
const ENABLED: &str = "reconfigEnabled=true\nskipACL=yes";
const ANY_VERSION: i64 = -1;

/// The new text, or the error code.
fn reconfig(client: &mut Client, joining: &str, leaving: &str, from: i64) -> Result<String, i32> {
    let request = Request::new(16).buffer(joining).buffer(leaving).int(-1).long(from);
    match client.call(&request) {
        Err(Error::Refused(code)) => Err(code),
        reply => Ok(reply.unwrap().string().unwrap()),
    }
}

fn line(server: &Server) -> String {
    let (id, peer, client) = (server.id(), server.quorum_address(), server.client_address());
    format!("server.{id}={peer}:{}:participant;{client}", server.election_address().port())
}

fn config(server: &Server) -> Outcome<(String, i64)> {
    let mut client = connect(server)?;
    client.sync()?;
    let (text, stat) = client.get_data(CONFIG)?;
    Ok((String::from_utf8(text)?, stat.mzxid))
}

#[test]
fn a_voter_joins_through_a_follower_and_outlasts_a_restart_of_all() -> Outcome {
    let mut ensemble = Ensemble::builder().voters(4).config(ENABLED).prepare()?;
    [1, 2, 3].into_iter().try_for_each(|id| ensemble.edit_list(id, &[1, 2, 3]))?;
    ensemble.start_servers(&[1, 2, 3])?;
    let mut load = Load::start_on(&ensemble, &[1, 2, 3])?;
    let follower = ensemble.await_followers()?[0];
    let (mut client, newcomer) = (connect(&ensemble[follower])?, line(&ensemble[4]));
    client.call(&Request::get_data(CONFIG, true))?;
    assert_eq!(reconfig(&mut client, &newcomer, "", 0), Err(-13), "it is not running");

    ensemble[4].start()?;
    let text = integration::process::wait_for("it to catch up", || {
        reconfig(&mut client, &newcomer, "", 0).ok()
    })?;
    assert_eq!(client.take_events(), [Event::DataChanged(CONFIG.into())]);
    let version = config(&ensemble[follower])?.1;
    assert!(text.ends_with(&format!("\n{newcomer}\nversion={version:x}")), "{text}");
    assert_eq!(reconfig(&mut client, "", "4", 0), Err(-103));
    load.await_progress()?;
    load.assert_nothing_was_lost(&ensemble)?;

    ensemble.kill_all();
    ensemble.start_all()?;
    assert_eq!(config(&ensemble[follower])?, (text, version));
    assert_is_quorum(&mut ensemble, &[1, 2, 4])?;
    assert_is_no_quorum(&mut ensemble, &[1, 2])
}

#[test]
fn a_leader_answers_the_request_that_removes_it_and_can_come_back() -> Outcome {
    let mut ensemble = Ensemble::builder().config(ENABLED).start()?;
    let (leader, others) = (ensemble.await_leader()?, ensemble.await_followers()?);
    let mut client = connect(&ensemble[leader])?;
    let text = reconfig(&mut client, "", &leader.to_string(), ANY_VERSION).unwrap();
    assert!(!text.contains(&format!("server.{leader}=")), "{text}");
    client.await_close()?;
    await_voters(&ensemble, &others)?;

    let mut client = connect(&ensemble[others[0]])?;
    integration::process::wait_for("it to follow", || {
        reconfig(&mut client, &line(&ensemble[leader]), "", ANY_VERSION).ok()
    })?;
    await_voters(&ensemble, &[1, 2, 3])?;
    assert_is_quorum(&mut ensemble, &[leader, others[0]])
}

#[test]
fn a_whole_list_may_end_in_a_version_as_the_command_line_client_sends_a_file() -> Outcome {
    let mut ensemble = Ensemble::builder().config(ENABLED).start()?;
    let (leader, follower) = (ensemble.await_leader()?, ensemble.await_followers()?[0]);
    let members = format!("{}\n{}\nversion=0", line(&ensemble[leader]), line(&ensemble[follower]));
    let request = Request::new(16).int(-1).int(-1).buffer(&members).long(ANY_VERSION);
    let text = connect(&ensemble[follower])?.call(&request)?.string()?;
    assert_eq!(text.matches("server.").count(), 2, "{text}");
    Ok(())
}

#[test]
fn requests_that_make_no_sense_change_nothing() -> Outcome {
    let ensemble = Ensemble::builder().config(ENABLED).start()?;
    let (mut client, before) = (connect(&ensemble[1])?, config(&ensemble[1])?);
    let clashing = line(&ensemble[2]).replace("server.2", "server.9");
    for (joining, leaving, code) in [
        ("some thing", "", -8),
        ("server.9=127.0.0.1:1:2:observer", "", -8),
        ("server.2=127.0.0.1:1:2;3", "", -8),
        (&clashing, "", -8),
        ("", "2,3", -8),
        ("", "two", -5),
    ] {
        assert_eq!(reconfig(&mut client, joining, leaving, ANY_VERSION), Err(code), "{joining}");
    }
    assert_mentions(&ensemble[1].log(), "which outranks reconfig");
    assert_eq!(config(&ensemble[1])?, before);
    Ok(())
}

#[test]
fn it_takes_the_setting_an_ensemble_and_permission() -> Outcome {
    for (voters, settings, code) in
        [(3, "", -123), (1, ENABLED, -6), (3, "reconfigEnabled=true", -102)]
    {
        let ensemble = Ensemble::builder().voters(voters).config(settings).start()?;
        assert_eq!(reconfig(&mut connect(&ensemble[1])?, "", "3", ANY_VERSION), Err(code));
        assert_eq!(config(&ensemble[1])?.0.lines().count(), if voters == 1 { 0 } else { 4 });
    }
    Ok(())
}
