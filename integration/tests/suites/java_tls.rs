//! The Java client over TLS, with certificates and stores from `keytool`.

use std::io;
use std::path::Path;
use std::process::Command;

use integration::process::{Builder, Ports};

use crate::program;
use crate::support::{add_config, connect_string, output_of};

on_both_servers!(identities_outlive_the_leader);

const PASSWORD: &str = "changeit";

fn identities_outlive_the_leader(builder: Builder) -> io::Result<()> {
    let mut ensemble = builder.prepare()?;
    let dir = ensemble.dir().to_owned();
    make_stores(&dir)?;
    let ports = Ports::reserve()?;
    let addresses = [0, 1, 2].map(|index| ports.address(index));
    for (server, address) in ensemble.servers().iter().zip(addresses) {
        let lines = [
            "serverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory".to_owned(),
            format!("secureClientPortAddress={}", address.ip()),
            format!("secureClientPort={}", address.port()),
            format!("ssl.keyStore.location={}/server.p12", dir.display()),
            format!("ssl.keyStore.password={PASSWORD}"),
            format!("ssl.trustStore.location={}/trusted.jks", dir.display()),
            format!("ssl.trustStore.password={PASSWORD}"),
        ];
        add_config(server, &lines.join("\n"))?;
    }
    ensemble.start_all()?;

    let mut command = program::java("AuthenticatedClients", &dir)?;
    command.args(["x509", &connect_string(&addresses), PASSWORD]);
    program::run_through_leader_kill(&mut ensemble, &mut command, &program::AUTHENTICATED_CHECKS)
}

/// Everyone signs their own certificate. The impostor's has Alice's name, and is not trusted.
fn make_stores(dir: &Path) -> io::Result<()> {
    let keytool = |arguments: String| {
        let mut command = Command::new("keytool");
        command.current_dir(dir).args(arguments.split(' '));
        output_of(command.args(["-storepass", PASSWORD, "-noprompt"]))
    };
    let owners = [("server", "server"), ("alice", "alice"), ("bob", "bob"), ("impostor", "alice")];
    for (owner, name) in owners {
        let certificate = format!("-dname CN={name},O=Example -ext san=ip:127.0.0.1");
        keytool(format!("-genkeypair -keyalg RSA -keystore {owner}.p12 {certificate}"))?;
        if owner != "impostor" {
            let entry = format!("-alias {owner} -file {owner}.der");
            keytool(format!("-exportcert -keystore {owner}.p12 -file {owner}.der"))?;
            keytool(format!("-importcert -keystore trusted.jks -storetype JKS {entry}"))?;
        }
    }
    Ok(())
}
