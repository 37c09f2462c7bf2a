//! Python's client. The jobs are in `kazoo_jobs.py`.

use std::process::Command;

use integration::process::Process;
use tempfile::NamedTempFile;

use crate::servers::{Servers, on_dev, on_zookeeper};

#[test]
#[ignore = "needs Python with kazoo; integration/test.sh runs it"]
fn does_the_four_jobs_on_dev() {
    on_dev(four_jobs);
}

#[test]
#[ignore = "needs Python with kazoo, and Debian's zookeeper; integration/test.sh runs it"]
fn does_the_four_jobs_on_zookeeper() {
    on_zookeeper(four_jobs);
}

fn four_jobs(servers: Servers) {
    let log = NamedTempFile::new().unwrap();
    let mut command = Command::new("python3");
    command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/clients/kazoo_jobs.py"));
    command.args(servers.map(|server| server.to_string()));
    let mut python = Process::spawn(&mut command, log.path()).unwrap();
    let status = python.await_exit();
    let output = python.output();
    assert!(status.is_ok_and(|status| status.success()), "{output}");
    assert!(output.contains("Ran 4 tests"), "{output}");
}
