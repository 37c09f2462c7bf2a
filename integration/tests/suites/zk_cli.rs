//! An operator's work in `zkCli.sh`: quotas, ACLs and changes of membership.

use std::collections::BTreeSet;
use std::io;

use integration::process::{Builder, Ensemble, Shell, wait_for, wait_until};

use crate::support::{SUPER_USER, connect_string, kill_leader, member_line, reconfigurable};

on_both_servers!(quotas_acls_and_reconfig_outlive_the_leader);

const TIMEOUT_MS: u32 = 30_000;
const COMMITTED: &str = "Committed new configuration:\n";

fn quotas_acls_and_reconfig_outlive_the_leader(builder: Builder) -> io::Result<()> {
    let mut ensemble = reconfigurable(builder.config("enforceQuota=true"))?;
    let mut alice = shell_on_the_leader(&mut ensemble)?;
    let mut guest = Shell::open(connect_string(&ensemble.client_addresses()), TIMEOUT_MS);
    set_quotas(&mut alice);
    set_acls(&mut alice);
    assert_eq!(alice.run("create -e /alice"), "Created /alice");
    check_quotas(&mut alice);
    check_acls(&mut alice, &mut guest);

    let dead = kill_leader(&mut ensemble)?;
    await_connection(&mut alice)?;
    await_connection(&mut guest)?;
    assert_eq!(alice.run("getEphemerals /"), "[/alice]");
    check_quotas(&mut alice);
    check_acls(&mut alice, &mut guest);
    lift_limits(&mut alice, &mut guest);

    remove_and_add(&mut ensemble, dead, &mut alice, &mut guest)?;
    // Two of the three are a quorum only if the one that came back has a vote again.
    let other = ensemble.ids().find(|&id| id != dead).unwrap();
    ensemble[other].kill();
    ensemble.await_leader()?;
    await_connection(&mut alice)?;
    assert_eq!(alice.run("create /last"), "Created /last");
    Ok(())
}

/// The client picks a server at random, so it is asked to pick again until it has the leader.
fn shell_on_the_leader(ensemble: &mut Ensemble) -> io::Result<Shell> {
    let leader = ensemble.await_leader()?;
    let servers = connect_string(&ensemble.client_addresses());
    let mut shell = Shell::open(&servers, TIMEOUT_MS);
    wait_until("zkCli.sh to pick the leader", || {
        shell.run(&format!("connect {servers}"));
        shell.run("sync /") == "Sync is OK"
            && ensemble[leader].four_letter_word("cons").is_ok_and(|list| list.contains("sid=0x"))
    })?;
    Ok(shell)
}

fn await_connection(shell: &mut Shell) -> io::Result<()> {
    wait_until("zkCli.sh to connect", || shell.run("sync /") == "Sync is OK")
}

fn set_quotas(shell: &mut Shell) {
    for (path, limit) in [("/nodes", "-N 2"), ("/bytes", "-B 10"), ("/soft", "-n 1")] {
        assert_eq!(shell.run(&format!("create {path}")), format!("Created {path}"));
        assert_eq!(shell.run(&format!("setquota {limit} {path}")), "");
        assert_eq!(shell.run(&format!("create {path}/a 12345")), format!("Created {path}/a"));
    }
}

fn check_quotas(shell: &mut Shell) {
    assert_eq!(shell.run("create /nodes/b"), "Quota has exceeded : /nodes/b");
    assert_eq!(shell.run("set /bytes/a 12345678901"), "Quota has exceeded : /bytes/a");
    assert_eq!(shell.run("set /bytes/a 1234567890"), "");
    for (path, usage) in [("/nodes", 5), ("/bytes", 10), ("/soft", 5)] {
        let listed = shell.run(&format!("listquota {path}"));
        assert!(listed.ends_with(&format!("stat for {path} count=2,bytes={usage}")), "{listed}");
    }
}

fn set_acls(alice: &mut Shell) {
    assert_eq!(alice.run("addauth digest alice:secret"), "");
    assert_eq!(alice.run("create /private hers auth::cdrwa"), "Created /private");
    assert_eq!(alice.run("create /public ours auth::cdrwa,ip:127.0.0.0/8:r"), "Created /public");
}

fn check_acls(alice: &mut Shell, guest: &mut Shell) {
    assert_eq!(alice.run("get /private"), "hers");
    let acl = alice.run("getAcl /private");
    assert_eq!(acl, "'digest,'alice:aYXlLOpEooaV1cRAvUL1fp9Qt7E=\n: cdrwa");
    assert!(alice.run("whoami").lines().any(|line| line == "digest: alice"));

    assert_eq!(guest.run_synced("get /private"), "Insufficient permission : /private");
    assert_eq!(guest.run("get /public"), "ours");
    assert_eq!(guest.run("set /public mine"), "Insufficient permission : /public");
    assert_eq!(guest.run("setAcl /public world:anyone:a"), "Insufficient permission : /public");
    assert_eq!(guest.run("getAcl /public"), "'digest,'alice:x\n: cdrwa\n'ip,'127.0.0.0/8\n: r");
}

fn lift_limits(alice: &mut Shell, guest: &mut Shell) {
    assert_eq!(alice.run("delquota /nodes"), "");
    assert_eq!(guest.run_synced("create /nodes/b"), "Created /nodes/b");
    assert_eq!(alice.run("setAcl /private world:anyone:r"), "");
    assert_eq!(guest.run_synced("get /private"), "hers");
}

fn remove_and_add(
    ensemble: &mut Ensemble,
    dead: usize,
    operator: &mut Shell,
    guest: &mut Shell,
) -> io::Result<()> {
    let everyone = Vec::from_iter(ensemble.servers().iter().map(member_line));
    let mut survivors = everyone.clone();
    let returning = survivors.remove(dead - 1);
    let first = version_of(&guest.run_synced("config"), &everyone);

    let remove = format!("reconfig -v {first:x} -remove {dead}");
    assert_eq!(guest.run(&remove), "Insufficient permission : ");
    assert_eq!(operator.run(&format!("addauth digest {SUPER_USER}")), "");
    let answer = operator.run(&remove);
    let second = version_of(answer.strip_prefix(COMMITTED).expect(&answer), &survivors);
    assert_eq!(version_of(&guest.run_synced("config"), &survivors), second);
    assert_eq!(operator.run(&remove), "version No is not valid : ");

    ensemble[dead].start()?;
    let third = wait_for("the server to be added again", || {
        let answer = operator.run(&format!("reconfig -add {returning}"));
        Some(version_of(answer.strip_prefix(COMMITTED)?, &everyone))
    })?;
    assert!(first < second && second < third, "{first:x}, {second:x}, {third:x}");
    ensemble.start_all()?;

    let summary = guest.run_synced("config -c");
    let (version, addresses) = summary.split_once(' ').expect(&summary);
    assert_eq!(version, format!("{third:x}"));
    let addresses = BTreeSet::from_iter(addresses.split(',').map(|text| text.parse().unwrap()));
    assert_eq!(addresses, BTreeSet::from_iter(ensemble.client_addresses()));
    Ok(())
}

/// The version of a configuration, which must list exactly these members.
fn version_of(config: &str, members: &[String]) -> u64 {
    let (listed, version) = config.split_once("\nversion=").expect(config);
    assert_eq!(Vec::from_iter(listed.lines()), members);
    u64::from_str_radix(version, 16).expect(config)
}
