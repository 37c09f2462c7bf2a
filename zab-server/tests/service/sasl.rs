//! SASL DIGEST-MD5.

use md5::{Digest, Md5};
use zab_server::clients::Access;
use zab_server::tree::Scheme;
use zab_server::wire::opcode;

use crate::authentication::assert_is;
use crate::client::{Client, Reply};
use crate::ensemble::Ensemble;
use crate::requests::*;

const NULL_TOKEN: [u8; 4] = [0xff; 4];

fn with_users(adjust: impl Fn(&mut Access)) -> Ensemble {
    Ensemble::with(|settings| {
        let (access, users) = (&mut settings.access, ["ann", "bob", "super", "root"]);
        access.schemes = access.schemes.with(Scheme::Sasl, true);
        access.sasl_users = Some(users.map(|user| (user.into(), "secret".into())).into());
        access.super_users.insert("root".into());
        adjust(access);
    })
}

fn sasl(token: &str) -> Request {
    Request::new(opcode::SASL).text(token)
}

/// Asks for a challenge. Returns the response that Java would send, and the proof it would expect.
fn respond(client: &mut Client, user: &str, password: &str, acting_as: &str) -> (String, String) {
    let challenge = client.ok(sasl(""));
    let challenge = challenge.text().unwrap().strip_prefix(r#"realm="zk-sasl-md5",nonce=""#);
    let nonce = challenge.unwrap().strip_suffix(r#"",charset=utf-8,algorithm=md5-sess"#).unwrap();
    let hex = |bytes: &[u8]| hex::encode(Md5::digest(bytes));
    let secret = Md5::digest(format!("{user}:zk-sasl-md5:{password}"));
    let session = hex(&[&secret, format!(":{nonce}:a,\"b:{acting_as}").as_bytes()].concat());
    let proof = |method| {
        let request = hex(format!("{method}:zookeeper/zk-sasl-md5").as_bytes());
        hex(format!("{session}:{nonce}:00000001:a,\"b:auth:{request}").as_bytes())
    };
    let response = format!(
        r#"charset=utf-8,username="{user}",realm="zk-sasl-md5",nonce="{nonce}",nc=00000001, cnonce="a,\"b",digest-uri="zookeeper/zk-sasl-md5",maxbuf=65536,response={},qop=auth,authzid="{acting_as}""#,
        proof("AUTHENTICATE")
    );
    (response, format!("rspauth={}", proof("")))
}

fn log_in(ensemble: &Ensemble, user: &str) -> Client {
    let mut client = ensemble.client(1);
    let (response, proof) = respond(&mut client, user, "secret", user);
    assert_eq!(client.ok(sasl(&response)).text(), Some(&*proof));
    client
}

fn guess(client: &mut Client, user: &str, password: &str) -> Reply {
    let (response, _) = respond(client, user, password, user);
    client.call(sasl(&response))
}

#[test]
fn a_user_gains_the_identity_that_sasl_entries_name() {
    let ensemble = with_users(|_| {});
    let mut ann = log_in(&ensemble, "ann");
    assert_is(&mut ann, &[("sasl", "ann")]);
    ann.ok(create_as("/ann", PERSISTENT, &[(31, "auth", "")]));
    ann.ok(create_as("/closed", PERSISTENT, &[(31, "ip", "10.9.9.9")]));
    for (user, on_ann, on_closed) in
        [("ann", 0, -102), ("bob", -102, -102), ("super", 0, -102), ("root", 0, 0)]
    {
        log_in(&ensemble, user)
            .expect_errors([(set("/ann", "", -1), on_ann), (get("/closed", false), on_closed)]);
    }
}

#[test]
fn a_user_cannot_act_as_another() {
    let mut ann = with_users(|_| {}).client(0);
    let (response, _) = respond(&mut ann, "ann", "secret", "root");
    ann.ok(sasl(&response));
    assert_is(&mut ann, &[("sasl", "ann")]);
}

#[test]
fn a_wrong_password_or_an_unknown_user_ends_the_connection() {
    let required = with_users(|access| {
        (access.required, access.allows_failed_sasl) = (vec![Scheme::Sasl], true);
    });
    for (ensemble, error) in [(with_users(|_| {}), -115), (required, -124)] {
        for (user, password) in [("ann", "wrong"), ("eve", "secret"), ("eve", "")] {
            let mut client = ensemble.client(0);
            let reply = guess(&mut client, user, password);
            assert_eq!((reply.error, &reply.body[..]), (error, &NULL_TOKEN[..]));
            assert!(client.is_closed());
        }
        log_in(&ensemble, "ann").ok(ping());
    }
}

#[test]
fn a_response_is_good_only_whole_and_for_its_own_challenge() {
    let ensemble = with_users(|_| {});
    let (recorded, _) = respond(&mut ensemble.client(0), "ann", "secret", "ann");
    // As a first token it only draws a new challenge.
    ensemble.client(0).expect_errors([(sasl(&recorded), 0), (sasl(&recorded), -115)]);
    ensemble.client(0).expect_errors([(sasl(""), 0), (sasl(&recorded), -115)]);
    for length in 0..recorded.len() {
        let mut client = ensemble.client(0);
        let (response, _) = respond(&mut client, "ann", "secret", "ann");
        client.expect_errors([(sasl(&response[..length]), -115)]);
    }
}

#[test]
fn a_failed_client_may_be_allowed_to_stay_but_not_to_guess_again() {
    let mut client = with_users(|access| access.allows_failed_sasl = true).client(0);
    let reply = guess(&mut client, "ann", "wrong");
    assert_eq!((reply.error, &reply.body[..]), (0, &NULL_TOKEN[..]));
    assert_eq!(client.ok(sasl("")).body, NULL_TOKEN);
    assert_is(&mut client, &[]);
}

#[test]
fn a_server_without_sasl_answers_with_no_token() {
    let mut client = Ensemble::new().client(0);
    assert_eq!(client.ok(sasl("")).body, NULL_TOKEN);
    client.ok(create("/a"));
}
