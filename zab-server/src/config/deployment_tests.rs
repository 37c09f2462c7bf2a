//! Files in the shapes that other products and their installers write.

use super::tests::{assert_shows, load_with};

const PROMETHEUS: &str = "org.apache.zookeeper.metrics.prometheus.PrometheusMetricsProvider";

#[track_caller]
fn assert_means(lines: &str, files: &[(&str, &str)], expected: &str, warnings: &[&str]) {
    let config = load_with(lines, files, &[]).unwrap();
    assert_shows(&config, expected);
    assert_eq!(config.warnings.len(), warnings.len(), "{:?}", config.warnings);
    for (warning, part) in config.warnings.iter().zip(warnings) {
        assert!(warning.contains(part), "{warning:?} lacks {part:?}");
    }
}

#[test]
fn a_file_that_is_bundled_with_another_product_needs_no_timing() {
    let lines = "clientPort=2190\nmaxClientCnxns=-1\nadmin.serverPort=0";
    let meant =
        "standaloneEnabled=true maxClientCnxns=0 admin.serverPort=0 maxSessionTimeout=60000";
    assert_means(lines, &[], meant, &[]);
}

#[test]
fn a_containers_file_may_give_the_client_port_twice_or_only_in_a_server_line() {
    let servers = "server.1=127.1.0.1:7000:7001;2190\nserver.2=127.1.0.2:7000:7001;2190\n";
    for port in ["", "clientPort=2190", "clientPort=0"] {
        let meant = "clientPort=2190 clientPortAddress=0.0.0.0 standaloneEnabled=false";
        assert_means(&format!("{servers}{port}"), &[], meant, &[]);
    }
}

#[test]
fn an_operators_file_keeps_its_members_in_a_versioned_one() {
    let members = "server.1=127.1.0.1:7000:7001:participant;0.0.0.0:2190
                   server.2=127.1.0.2:7000:7001:observer;0.0.0.0:2190";
    let lines = "reconfigEnabled=true\nstandaloneEnabled=false\nskipACL=yes\ncommitLogCount=500
                 dynamicConfigFile=DIR/zoo.cfg.dynamic.300000002";
    let meant = "reconfigEnabled=true skipACL=yes clientPort=2190
                 server.2=127.1.0.2:7000:7001:observer;0.0.0.0:2190";
    assert_means(lines, &[("zoo.cfg.dynamic.300000002", members)], meant, &[]);
}

#[test]
fn an_observer_may_listen_on_ipv6() {
    let lines = "peerType=observer\nserver.1=[0::1]:7000:7001;[::1]:2191
                 server.2=[::1]:7002:7003:observer;[0:0::1]:2192";
    assert_means(lines, &[("myid", "2")], "serverId=2 clientPortAddress=::1 clientPort=2192", &[]);
}

#[test]
fn keys_for_reloading_certificates_turn_no_tls_on() {
    let lines = "clientPort=2190\nclient.certReload=true\nsslQuorumReloadCertFiles=true";
    let config = load_with(lines, &[], &[]).unwrap();
    assert!(config.clients.ports.tls.is_none() && config.ensemble.peer_policy.keys.is_none());
}

#[test]
fn the_prometheus_provider_brings_its_port() {
    if crate::backends::PROMETHEUS {
        let lines = format!("clientPort=2190\nmetricsProvider.className={PROMETHEUS}");
        assert_means(&lines, &[], "metricsProvider.httpPort=7000", &[]);
    }
}

#[test]
fn slips_that_zookeeper_passes_over_are_pointed_out() {
    for (line, warning) in [
        ("4lw.commands.whitelist=ruok,mtnr", "there is no word mtnr"),
        ("zookeeper.4lw.commands.whitelist=*", "did you mean 4lw.commands.whitelist?"),
        ("admin.serverAdress=127.0.0.1", "did you mean admin.serverAddress?"),
        ("server.1=a:1:2|b:1:2", "only the first address is used"),
    ] {
        let meant = "admin.serverAddress=0.0.0.0";
        assert_means(&format!("clientPort=2190\n{line}"), &[], meant, &[warning]);
    }
}
