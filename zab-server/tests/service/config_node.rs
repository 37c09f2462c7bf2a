//! `/zookeeper/config`, which both the membership and clients with WRITE can change.

use zab_core::{Membership, Roster, Zxid};
use zab_server::clients::{Directory, RosterEdit};

use crate::ensemble::{Ensemble, bytes_of};
use crate::requests::*;

const CONFIG: &str = "/zookeeper/config";

/// Describes a membership by its version alone.
struct Versions;

impl Directory for Versions {
    fn describe(&self, membership: &Membership) -> String {
        format!("version={}", membership.version.counter)
    }

    fn accepts_edits(&self) -> bool {
        false
    }

    fn is_standalone(&self) -> bool {
        false
    }

    fn edit(&self, _: &Roster, _: RosterEdit<'_>) -> Result<Roster, String> {
        unreachable!("it accepts no edits")
    }
}

#[test]
fn a_clients_write_outlasts_a_restart_and_yields_to_the_next_membership() {
    let ensemble = Ensemble::with(|settings| settings.access.skip_acl = true);
    for server in 0..2 {
        ensemble.service(server).set_directory(Versions);
        ensemble.announce(server, Zxid::ZERO);
    }
    let mut client = ensemble.client(0);
    client.ok(set(CONFIG, "scribble", -1));
    ensemble.restore(1, &bytes_of(&ensemble.snapshot(0)));
    ensemble.announce(1, Zxid::ZERO);
    assert_eq!(ensemble.client(1).ok(get(CONFIG, false)).text(), Some("scribble"));

    client.ok(exists(CONFIG, true));
    (0..2).for_each(|server| ensemble.announce(server, Zxid::new(1, 100)));
    assert_eq!(client.summaries(), [format!("changed {CONFIG}")]);
    assert_eq!(client.ok(get(CONFIG, false)).text(), Some("version=100"));
    assert_eq!(bytes_of(&ensemble.snapshot(0)), bytes_of(&ensemble.snapshot(1)));
}
