use zab_net::PlainText;

use super::PeerKeys;
use super::tests::{THREE, assert_refused, assert_shows, load, load_with};
use crate::backends::TRANSPORTS;
use crate::tls::ClientAuth;

const SECRET: &str = "zab.clusterSecretFile=/secret\n";
const STORES: &str = "ssl.quorum.keyStore.location=/keys\nssl.quorum.trustStore.location=/trust\n";
const EXPOSED: &str = "server.1=zk1:2888:3888\n";
const OPT_OUT: &str = "zab.peerSecurity=none\n";
const TLS: &str = "sslQuorum=true\n";
const UNIFIED: &str = "portUnification=true\n";

fn is_built(transport: &str) -> bool {
    TRANSPORTS.iter().any(|(name, _)| *name == transport)
}

#[track_caller]
fn assert_stops(lines: &[&str], expected: &str) {
    assert_refused(load_with(&(THREE.to_owned() + &lines.concat()), &[], &[]), expected);
}

#[test]
fn a_secret_is_used_whatever_else_the_file_says() {
    for other in ["", "sslQuorum=false", TLS, OPT_OUT, STORES] {
        let policy = load(&[THREE, EXPOSED, SECRET, other].concat()).ensemble.peer_policy;
        assert_eq!(policy.keys, Some(PeerKeys::SecretFile("/secret".into())));
        assert_eq!(policy.plain_text, PlainText::Refused);
    }
}

#[test]
fn keys_that_are_off_missing_or_ambiguous_stop_start_up() {
    assert_stops(&[EXPOSED, STORES], "zab-server keygen");
    assert_stops(&[TLS], "need keys");
    assert_stops(&[TLS, SECRET, STORES], "remove one");
    let no_trust = "ssl.quorum.keyStore.location=/keys\nssl.quorum.clientAuth=none";
    assert_stops(&[TLS, no_trust], "trustStore.location is not set");
}

#[test]
fn peers_always_show_a_certificate_over_tls_1_3() {
    let lax = "ssl.quorum.clientAuth=want\nssl.quorum.protocol=TLSv1.2";
    let config = load(&[THREE, EXPOSED, TLS, STORES, lax].concat());
    assert_shows(&config, "ssl.quorum.clientAuth=need ssl.quorum.enabledProtocols=TLSv1.3");
    assert_eq!(config.warnings.len(), 2, "{:?}", config.warnings);
    let Some(PeerKeys::Stores(stores)) = config.ensemble.peer_policy.keys else { panic!() };
    assert!(stores.client_auth == ClientAuth::Need && stores.verifies_client_host);
}

#[test]
fn plain_text_is_let_in_off_loopback_only_by_opting_out() {
    if is_built("tcp") {
        assert_stops(&[EXPOSED, SECRET, TLS, UNIFIED], "set zab.peerSecurity=none");
        for (tls, step) in [("", PlainText::Dialled), (TLS, PlainText::Accepted)] {
            let config = load(&[THREE, EXPOSED, SECRET, OPT_OUT, UNIFIED, tls].concat());
            assert_eq!(config.ensemble.peer_policy.plain_text, step);
        }
    }
    if is_built("quic") {
        assert_stops(&["zab.transport=quic\n", EXPOSED, OPT_OUT], "QUIC cannot opt out");
        assert_stops(&["zab.transport=quic\n", SECRET, UNIFIED], "QUIC has no plain text");
    }
}
