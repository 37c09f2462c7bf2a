//! ZooKeeper's multi-threaded C library.

use std::io;

use integration::process::Builder;

use crate::program;

on_both_servers!(sessions_watches_and_writes_outlive_the_leader);

fn sessions_watches_and_writes_outlive_the_leader(builder: Builder) -> io::Result<()> {
    let mut ensemble = builder.start()?;
    let mut command = program::c("c_client", ensemble.dir())?;
    command.args(ensemble.client_addresses().iter().map(ToString::to_string));
    let checks = ["counter", "sessions", "acls", "watches", "pipeline", "close"];
    program::run_through_leader_kill(&mut ensemble, &mut command, &checks)
}
