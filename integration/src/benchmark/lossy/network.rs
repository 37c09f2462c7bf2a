//! Three hosts that reach their clients directly, and each other through the router.
//!
//! This process is the clients' host. It has a namespace of its own too, so nothing here touches
//! the machine's network, and all of it vanishes with the process.

use std::fs::{self, File};
use std::io;
use std::net::{Ipv4Addr, UdpSocket};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;

use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};
use tun_tap::{Iface, Mode};

use super::router::Router;
use crate::process::{Host, Process, run, wait_until};

pub struct Network {
    pub hosts: Vec<Host>,
    pub router: Router,
    /// Each keeps a namespace alive until its input ends.
    _holders: Vec<Process>,
}

impl Network {
    pub fn create(scratch: &Path) -> io::Result<Self> {
        ip(Command::new("ip"), "link set lo up")?;
        let (mut hosts, mut ports, mut _holders) = (Vec::new(), Vec::new(), Vec::new());
        for id in 1..=3 {
            let (holder, namespace) = new_namespace(scratch)?;
            let (client_ip, peer_ip) = (Ipv4Addr::new(10, 1, id, 2), Ipv4Addr::new(10, 2, 0, id));
            let host = Host { namespace, client_ip: client_ip.into(), peer_ip: peer_ip.into() };
            let tunnel = Iface::without_packet_info("peers", Mode::Tun).map_err(|error| {
                io::Error::other(format!("cannot make a device with /dev/net/tun: {error}"))
            })?;
            let pid = holder.id();
            for here in [
                format!("link set peers netns {pid}"),
                format!("link add host{id} type veth peer name clients netns {pid}"),
                format!("address add 10.1.{id}.1/24 dev host{id}"),
                format!("link set host{id} up"),
            ] {
                ip(Command::new("ip"), &here)?;
            }
            for there in [
                "link set lo up",
                &format!("address add {client_ip}/24 dev clients"),
                "link set clients up",
                &format!("address add {peer_ip}/24 dev peers"),
                // A burst must not overflow the device while the router waits for a core.
                "link set peers txqueuelen 20000 up",
            ] {
                ip(host.command("ip"), there)?;
            }
            hosts.push(host);
            ports.push((peer_ip, tunnel));
            _holders.push(holder);
        }
        Ok(Self { hosts, router: Router::start(ports), _holders })
    }

    /// Two sockets on different hosts, connected through the router.
    pub fn socket_pair(&self) -> io::Result<[UdpSocket; 2]> {
        let [near, far] = [bind_in(&self.hosts[0])?, bind_in(&self.hosts[1])?];
        near.connect(far.local_addr()?)?;
        far.connect(near.local_addr()?)?;
        Ok([near, far])
    }

    /// Under loss, this matters more than anything else about TCP.
    pub fn tcp_congestion_control(&self) -> io::Result<String> {
        let setting = "/proc/sys/net/ipv4/tcp_congestion_control";
        Ok(run(self.hosts[0].command("cat").arg(setting))?.trim().into())
    }
}

fn new_namespace(scratch: &Path) -> io::Result<(Process, PathBuf)> {
    let log = scratch.join("namespaces.log");
    let holder = Process::spawn(Command::new("unshare").args(["--net", "cat"]), &log)?;
    let namespace = PathBuf::from(format!("/proc/{}/ns/net", holder.id()));
    let ours = fs::read_link("/proc/self/ns/net")?;
    wait_until("a new namespace", || fs::read_link(&namespace).is_ok_and(|it| it != ours))?;
    Ok((holder, namespace))
}

fn ip(mut ip: Command, arguments: &str) -> io::Result<()> {
    run(ip.args(arguments.split(' '))).map(drop)
}

/// A socket stays in the namespace of the thread that made it.
fn bind_in(host: &Host) -> io::Result<UdpSocket> {
    let (namespace, address) = (File::open(&host.namespace)?, (host.peer_ip, 0));
    let bind = move || {
        move_into_link_name_space(namespace.as_fd(), Some(LinkNameSpaceType::Network))?;
        UdpSocket::bind(address)
    };
    thread::spawn(bind).join().expect("binding does not panic")
}
