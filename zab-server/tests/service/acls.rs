//! Identities and what they may do.

use crate::ensemble::Ensemble;
use crate::requests::*;

/// As `openssl dgst -binary -sha1 | openssl base64` gives it for `ann:secret`.
const ANN: &str = "ann:7RJfAeIvrl4zdj6sS2fXrQHDvHM=";

#[test]
fn an_auth_entry_stands_for_the_callers_digests() {
    let ensemble = Ensemble::new();
    let (mut ann, mut other) = (ensemble.client(1), ensemble.client(0));
    let requested: Acl<'_> = &[(31, "auth", ""), (1, "world", "anyone"), (1, "world", "anyone")];
    ann.expect_errors([(create_as("/a", PERSISTENT, requested), -114)]);
    assert_eq!(ann.ok(auth("digest", "ann:secret")).zxid, 0);
    ann.ok(create_as("/a", PERSISTENT, requested));

    let shown = |id| Request::new(0).acl(&[(31, "digest", id), (1, "world", "anyone")]).body;
    assert!(ann.ok(get_acl("/a")).body.starts_with(&shown(ANN)));
    assert!(other.ok(get_acl("/a")).body.starts_with(&shown("ann:x")));
    ann.ok(set("/a", "", -1));
    other.ok(auth("digest", "ann:wrong"));
    other.expect_errors([(set("/a", "", -1), -102)]);

    // Identities belong to the connection.
    ensemble.resume(0, &ann.session).expect_errors([(set("/a", "", -1), -102)]);
}

#[test]
fn an_ip_entry_matches_the_clients_address_on_the_leader_too() {
    let mut client = Ensemble::new().client(1);
    client.ok(create_as("/near", PERSISTENT, &[(31, "ip", "10.0.0.0/24")]));
    client.ok(create_as("/far", PERSISTENT, &[(31, "ip", "10.0.1.0/24")]));
    client.ok(create_as("/padded", PERSISTENT, &[(31, "ip", "010.000.000.000/24")]));
    client.expect_errors([
        (get("/padded", false), 0),
        (get("/near", false), 0),
        (set("/near", "", -1), 0),
        (get("/far", false), -102),
        (set("/far", "", -1), -102),
    ]);
}

#[test]
fn ill_formed_entries_are_invalid() {
    let mut client = Ensemble::new().client(0);
    let entries = [
        ("world", "me"),
        ("digest", "ann"),
        ("digest", "ann:"),
        ("digest", "a:b:c"),
        ("super", ""),
    ];
    for (scheme, id) in entries {
        let acl: Acl<'_> = &[OPEN[0], (31, scheme, id)];
        assert_eq!(client.call(create_as("/a", PERSISTENT, acl)).error, -114, "{scheme}:{id}");
    }
}

#[test]
fn the_super_user_and_skip_acl_pass_every_check() {
    let closed: Acl<'_> = &[(0, "world", "anyone")];
    let mut admin =
        Ensemble::with(|settings| settings.access.super_digest = Some(ANN.into())).client(1);
    admin.ok(create_as("/a", PERSISTENT, closed));
    admin.ok(auth("digest", "ann:wrong"));
    admin.expect_errors([(set("/a", "", -1), -102)]);
    admin.ok(auth("digest", "ann:secret"));
    admin.ok(set("/a", "", -1));

    let mut anyone = Ensemble::with(|settings| settings.access.skip_acl = true).client(1);
    anyone.ok(create_as("/a", PERSISTENT, closed));
    anyone.expect_errors([(get("/a", false), 0), (set_acl("/a", &[], -1), -114)]);
}

#[test]
fn an_unknown_scheme_or_endless_identities_end_the_connection() {
    let ensemble = Ensemble::new();
    let mut client = ensemble.client(0);
    client.expect_errors([(auth("kerberos", "x"), -115)]);
    assert!(client.is_closed());

    let mut client = ensemble.client(0);
    client.send((0..2_000).map(|_| auth("digest", "same:again")));
    assert!(client.replies().iter().all(|reply| reply.error == 0));
    client.send((0..2_000).map(|user| auth("digest", &format!("{user}:x"))));
    assert_eq!(client.replies().last().unwrap().error, -115);
    assert!(client.is_closed());
}

#[test]
fn an_expansion_out_of_all_proportion_is_refused() {
    let mut client = Ensemble::new().client(0);
    client.ok(auth("digest", &format!("{}:x", "u".repeat(10_000))));
    let entries: Vec<_> = (0..200).map(|rights| (rights, "auth", "")).collect();
    client.expect_errors([(create_as("/a", PERSISTENT, &entries), -114)]);
    client.ok(multi((0..10).map(|_| create_as("/a", SEQUENTIAL, &entries[..100]))));
    assert_eq!(client.ok(children("/", false)).names(), ["zookeeper"]);
}
