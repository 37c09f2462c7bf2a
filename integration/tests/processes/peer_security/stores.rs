//! ZooKeeper's `sslQuorum` stores. Server N is on 127.0.0.N, so that certificates tell them apart.

use std::process::Command;

use integration::client::Request;
use integration::process::{Ensemble, Server, wait_for};

use super::{install, keys_of, remove_setting};
use crate::support::{Outcome, await_log, await_voters, configure, connect, success};

/// Makes `ca.crt`, and the key store `N.pem` for each argument N.
const MAKE_STORES: &str = r#"
new="-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
openssl req -x509 $new -keyout ca.key -out ca.crt -subj /CN=ca
for id; do
    echo "subjectAltName=IP:127.0.0.$id" > names
    openssl req $new -keyout $id.pem -subj /CN=server$id |
        openssl x509 -req -CA ca.crt -CAkey ca.key -set_serial $id -extfile names -out $id.crt
    cat $id.crt >> $id.pem
done"#;

pub fn give_stores(ensemble: &Ensemble) -> Outcome {
    let (dir, ids) = (ensemble.dir(), ensemble.ids().map(|id| id.to_string()));
    success(Command::new("sh").args(["-ec", MAKE_STORES, "sh"]).args(ids).current_dir(dir))?;
    for server in ensemble.servers() {
        install(server, &dir.join(format!("{}.pem", server.id())))?;
        configure(server, "sslQuorum=true")?;
        configure(server, &format!("ssl.quorum.keyStore.location={}", keys_of(server).display()))?;
        configure(server, &format!("ssl.quorum.trustStore.location={}/ca.crt", dir.display()))?;
    }
    Ok(())
}

/// Lists the first `voters` servers in the file of server `id`.
pub fn list_by_own_hosts(ensemble: &Ensemble, id: usize, voters: usize) -> Outcome {
    remove_setting(&ensemble[id], "server.")?;
    (1..=voters)
        .try_for_each(|peer| configure(&ensemble[id], &line(&ensemble[peer], "participant")))
}

fn line(server: &Server, role: &str) -> String {
    let (id, client) = (server.id(), server.client_address());
    let [main, side] = [server.quorum_address(), server.election_address()].map(|it| it.port());
    format!("server.{id}=127.0.0.{id}:{main}:{side}:{role};{client}")
}

#[test]
#[ignore = "needs openssl; integration/test.sh runs it"]
fn an_unknown_server_is_refused_until_reconfig_adds_it_as_an_observer() -> Outcome {
    let builder = Ensemble::builder().voters(4).config("reconfigEnabled=true\nskipACL=yes");
    let mut ensemble = builder.prepare()?;
    give_stores(&ensemble)?;
    ensemble.ids().try_for_each(|id| list_by_own_hosts(&ensemble, id, id.max(3)))?;
    ensemble.start_servers(&[1, 2, 3])?;
    ensemble[4].start()?;
    await_log(&ensemble[1], "it claims to be server 4, whose host is not known here")?;
    await_log(&ensemble[4], "it knows no host for server 4")?;

    for role in ["observer", "participant"] {
        let joining = line(&ensemble[4], role);
        let request = Request::new(16).buffer(&joining).buffer("").int(-1).long(-1);
        wait_for("the reconfig to succeed", || connect(&ensemble[1]).ok()?.call(&request).ok())?;
    }
    await_voters(&ensemble, &[1, 2, 3, 4])
}
