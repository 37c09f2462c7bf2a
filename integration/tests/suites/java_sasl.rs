//! The Java client, with SASL DIGEST-MD5 from a JAAS file.

use std::fs;
use std::io;

use integration::process::Builder;

use crate::program;
use crate::support::connect_string;

on_both_servers!(identities_outlive_the_leader);

const JAAS: &str = r#"
Server {
    org.apache.zookeeper.server.auth.DigestLoginModule required
    user_alice="alice's secret"
    user_bob="bob's secret";
};
alice {
    org.apache.zookeeper.server.auth.DigestLoginModule required
    username="alice" password="alice's secret";
};
bob {
    org.apache.zookeeper.server.auth.DigestLoginModule required
    username="bob" password="bob's secret";
};
impostor {
    org.apache.zookeeper.server.auth.DigestLoginModule required
    username="alice" password="a guess";
};
"#;

fn identities_outlive_the_leader(builder: Builder) -> io::Result<()> {
    let jaas = tempfile::NamedTempFile::new()?;
    fs::write(&jaas, JAAS)?;
    let mut ensemble = builder
        .config("authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider")
        .property("java.security.auth.login.config", &jaas.path().display().to_string())
        .start()?;

    let mut command = program::java("AuthenticatedClients", ensemble.dir())?;
    command.args(["sasl", &connect_string(&ensemble.client_addresses())]).arg(jaas.path());
    program::run_through_leader_kill(&mut ensemble, &mut command, &program::AUTHENTICATED_CHECKS)
}
