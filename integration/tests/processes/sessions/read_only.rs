//! A server without a quorum serves the clients that allow it.

use std::time::Duration;

use integration::client::{Client, Session};
use integration::process::{Ensemble, Server, wait_until};

use crate::support::*;

fn await_isro(server: &Server, expected: &str) -> Outcome {
    let is_so = || server.four_letter_word("isro").is_ok_and(|answer| answer == expected);
    Ok(wait_until(&format!("isro to answer {expected}"), is_so)?)
}

fn reader(server: &Server) -> Outcome<Client> {
    let mut handshake = Session::new(Duration::from_secs(30)).handshake();
    *handshake.last_mut().expect("it ends with the read-only flag") = 1;
    let mut client = Client::without_handshake(server.client_address())?;
    client.send_bytes(&handshake)?;
    client.receive_frame()?;
    Ok(client)
}

#[test]
fn a_lone_server_is_read_only_even_after_a_restart_and_until_a_quorum_returns() -> Outcome {
    let mut ensemble = Ensemble::builder().config("readonlymode.enabled=true").start()?;
    create_nodes(&mut connect(&ensemble[1])?, 0..10)?;
    ensemble[2].kill();
    ensemble[3].kill();
    for is_restarted in [false, true] {
        if is_restarted {
            ensemble[1].terminate()?;
            ensemble[1].start()?;
        }
        await_isro(&ensemble[1], "ro")?;
        assert_mentions(&ensemble[1].four_letter_word("srvr")?, "Mode: read-only");
        assert!(connect(&ensemble[1]).is_err());
        let mut client = reader(&ensemble[1])?;
        client.get_data("/n9")?;
        assert!(create_nodes(&mut client, 10..11).is_err());
    }

    let mut client = reader(&ensemble[1])?;
    ensemble[2].start()?;
    await_isro(&ensemble[1], "rw")?;
    client.await_close()?;
    create_nodes(&mut connect(&ensemble[1])?, 10..11)
}
