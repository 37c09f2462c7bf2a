//! Apache Curator.

use std::io;

use integration::process::{Builder, Ports};

use crate::program;
use crate::support::{SUPER_USER, connect_string, reconfigurable};

on_both_servers!(recipes_outlive_the_leader);

fn recipes_outlive_the_leader(builder: Builder) -> io::Result<()> {
    let mut ensemble = reconfigurable(builder)?;
    let spare = Ports::reserve()?;
    let [quorum, election, client] = [0, 1, 2].map(|index| spare.address(index));
    let observer = format!("server.4={quorum}:{}:observer;{client}", election.port());

    let mut command = program::java("CuratorClients", ensemble.dir())?;
    command.args([&connect_string(&ensemble.client_addresses()), SUPER_USER, &observer]);
    let checks = ["Mutex", "Latch", "Cache", "Counter", "Transaction", "sessions", "tracking"];
    program::run_through_leader_kill(&mut ensemble, &mut command, &checks)
}
