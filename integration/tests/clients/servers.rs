//! Three servers for a client to work with.

use std::net::SocketAddr;
use std::process::Command;

use integration::process::{
    Ensemble, Ports, Process, Program, Signal, Srvr, wait_until, zab_server_binary,
};
use tempfile::TempDir;

pub type Servers = [SocketAddr; 3];

pub fn on_zookeeper(jobs: impl FnOnce(Servers)) {
    let ensemble = Ensemble::builder().program(Program::ZooKeeper).start().unwrap();
    jobs(ensemble.client_addresses().try_into().unwrap());
}

pub fn on_dev(jobs: impl FnOnce(Servers)) {
    let (ports, dir) = (Ports::reserve().unwrap(), TempDir::new().unwrap());
    let servers = [0, 1, 2].map(|index| ports.address(index));
    let mut command = Command::new(zab_server_binary());
    command.args(["dev", "--port", &servers[0].port().to_string()]);
    command.current_dir(&dir).env("TMPDIR", dir.path());
    let mut dev = Dev(Process::spawn(&mut command, &dir.path().join("dev.log")).unwrap());
    wait_until("dev's three servers to serve", || {
        assert_eq!(dev.0.exit_status(), None, "dev has ended");
        servers.iter().all(|&server| Srvr::fetch(server).is_ok())
    })
    .unwrap();
    jobs(servers);
}

struct Dev(Process);

impl Drop for Dev {
    fn drop(&mut self) {
        // SIGTERM lets `dev` stop its servers.
        self.0.signal(Signal::TERM);
        let status = self.0.await_exit();
        eprintln!("---- output of dev, which ended with {status:?} ----\n{}", self.0.output());
    }
}
