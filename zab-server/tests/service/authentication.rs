//! The schemes that settings turn on and off, and servers that insist on one.

use zab_server::clients::{Access, DigestAlgorithm};
use zab_server::tree::Scheme;
use zab_server::wire::opcode;

use crate::client::Client;
use crate::ensemble::Ensemble;
use crate::requests::*;

fn with(adjust: impl Fn(&mut Access)) -> Ensemble {
    Ensemble::with(|settings| adjust(&mut settings.access))
}

fn with_every_scheme(adjust: impl Fn(&mut Access)) -> Ensemble {
    with(|access| {
        access.schemes = access.schemes.with(Scheme::Sasl, true).with(Scheme::X509, true);
        adjust(access);
    })
}

fn certified(ensemble: &Ensemble, subject: &str) -> Client {
    let mut client = ensemble.client(1);
    client.connection.secure(Some(subject));
    client
}

#[track_caller]
pub fn assert_is(client: &mut Client, users: &[(&str, &str)]) {
    let count = Request::new(0).int(users.len() as i32 + 1).text("ip").text("10.0.0.7");
    let expected = users.iter().fold(count, |list, (scheme, user)| list.text(scheme).text(user));
    assert_eq!(client.ok(Request::new(opcode::WHO_AM_I)).body, expected.body);
}

#[test]
fn who_am_i_names_each_identity_without_its_hash() {
    for skip_acl in [false, true] {
        let mut client = certified(&with_every_scheme(|it| it.skip_acl = skip_acl), "CN=ann");
        client.ok(auth("digest", "ann:secret"));
        assert_is(&mut client, &[("x509", "CN=ann"), ("digest", "ann")]);
    }
}

#[test]
fn an_x509_entry_matches_the_certificates_subject() {
    let ensemble = with_every_scheme(|access| access.super_subject = Some("CN=root".into()));
    let mut ann = certified(&ensemble, "CN=ann,O=acme");
    ann.ok(auth("x509", ""));
    ann.ok(create_as("/a", PERSISTENT, &[(31, "auth", "")]));
    let expected = Request::new(0).acl(&[(31, "x509", "CN=ann,O=acme")]).body;
    assert!(ann.ok(get_acl("/a")).body.starts_with(&expected));
    ann.ok(set("/a", "", -1));
    certified(&ensemble, "CN=root").ok(set("/a", "", -1));
    certified(&ensemble, "CN=ann").expect_errors([(set("/a", "", -1), -102)]);
    ensemble.client(0).expect_errors([(get("/a", false), -102), (auth("x509", "CN=ann"), -115)]);
}

#[test]
fn an_id_must_be_well_formed_for_its_scheme() {
    let mut client = with_every_scheme(|_| {}).client(0);
    for (scheme, id, error) in [
        ("x509", r#"CN=a\,b+UID=1, o="x,y";1.2.3=#1600"#, 0),
        ("x509", "ann", -114),
        ("x509", "CN=a,b", -114),
        ("x509", "NAME=a", -114),
        ("sasl", "a/b/c", 0),
        ("sasl", "zk/host@REALM", 0),
        ("sasl", "a@b@c", -114),
        ("ip", "2001:db8::/32", 0),
        ("ensemble", "a", -114),
    ] {
        let request = create_as("/a", SEQUENTIAL, &[(31, scheme, id)]);
        assert_eq!(client.call(request).error, error, "{scheme}:{id}");
    }
}

#[test]
fn the_clients_own_server_decides_which_schemes_an_acl_may_use() {
    let ensemble = Ensemble::with(|settings| {
        let access = &mut settings.access;
        access.schemes = access.schemes.with(Scheme::Sasl, settings.server_id.0 == 2);
    });
    let request = || create_as("/a", PERSISTENT, &[(31, "sasl", "ann")]);
    ensemble.client(0).expect_errors([(request(), -114)]);
    ensemble.client(1).ok(request());
    ensemble.client(0).expect_errors([(get("/a", false), -102)]);
}

#[test]
fn digests_can_use_another_hash_or_be_turned_off() {
    // As `openssl dgst -binary -ALGORITHM | openssl base64` gives them.
    for (algorithm, id) in [
        (DigestAlgorithm::Sha256, "ann:gW+b8HZum3TwTstGfpl32bPArFr4tjcyRtV13gDSyK0="),
        (DigestAlgorithm::Sha3_256, "ann:UX6NEyZzCavaSL9pxCOlQRya9nMGxytoMcPFAs8Q+FA="),
    ] {
        let mut client = with(|access| access.digest_algorithm = algorithm).client(0);
        client.ok(create_as("/a", PERSISTENT, &[(31, "digest", id)]));
        client.ok(auth("digest", "ann:secret"));
        client.ok(get("/a", false));
    }
    with(|access| access.schemes = access.schemes.with(Scheme::Digest, false))
        .client(0)
        .expect_errors([
            (create_as("/a", PERSISTENT, &[(31, "digest", "ann:x")]), -114),
            (auth("digest", "ann:secret"), -115),
        ]);
}

#[test]
fn a_client_that_looks_for_another_ensemble_is_dropped_without_a_reply() {
    let ensemble = with(|access| access.ensemble_names = Some(["blue".into()].into()));
    let mut client = ensemble.client(0);
    client.send([auth("ensemble", "blue"), auth("ensemble", "green"), ping()]);
    assert_eq!(client.summaries(), ["reply 1"]);
    assert!(client.is_closed());
    Ensemble::new().client(0).expect_errors([(auth("ensemble", "blue"), -115)]);
}

#[test]
fn nothing_is_served_until_a_required_identity_is_shown() {
    let ensemble = with_every_scheme(|it| it.required = vec![Scheme::Digest, Scheme::X509]);
    for request in [ping(), create("/a"), get("/", false), sync(), close()] {
        let mut stranger = ensemble.client(1);
        stranger.send([auth("ip", ""), request, create("/a")]);
        ensemble.commit();
        assert_eq!(stranger.summaries(), ["reply 1", "error -124"]);
        assert!(stranger.is_closed());
    }
    certified(&ensemble, "CN=ann").ok(create("/a"));
    let mut ann = ensemble.client(0);
    ann.ok(auth("digest", "ann:secret"));
    ann.ok(get("/a", false));
}

#[test]
fn a_node_that_may_not_be_read_gives_no_stat_and_no_events() {
    let ensemble = with_every_scheme(|_| {});
    let (mut ann, mut other) = (certified(&ensemble, "CN=ann"), ensemble.client(0));
    other.expect_errors([(exists("/a", true), -101)]);
    other.ok(Request::new(opcode::ADD_WATCH).text("/").int(1));
    ann.ok(create_as("/a", PERSISTENT, &[(31, "auth", "")]));
    other.expect_errors([(exists("/a", true), -102)]);
    ann.ok(set("/a", "", -1));
    ann.ok(delete("/a", -1));
    ann.ok(create("/open"));
    assert_eq!(other.summaries(), ["created /open"]);
}
