//! Opens a listening socket from a host and port, as a configuration names them.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use socket2::{Domain, Socket, Type};
use tokio::net::{TcpListener, lookup_host};

const RESOLVE_RETRY: Duration = Duration::from_millis(500);
/// Room for every client to reconnect at once. The kernel lowers it to its own limit.
const BACKLOG: i32 = 4096;

/// Why a port could not be opened.
#[derive(Debug, thiserror::Error)]
#[error("cannot listen on {address}: {}", explain(.cause))]
pub struct ListenError {
    /// The address that was tried.
    pub address: SocketAddr,
    /// What the system said.
    pub cause: io::Error,
}

fn explain(cause: &io::Error) -> String {
    match cause.kind() {
        io::ErrorKind::AddrInUse => {
            "the port is already in use; stop the process that has it, or choose another port"
                .into()
        }
        io::ErrorKind::AddrNotAvailable => {
            "this machine does not have that address; name one that it has".into()
        }
        _ => cause.to_string(),
    }
}

/// Listens for TCP connections. `0.0.0.0` and `::` both mean every address, as they do in Java.
///
/// Waits, with a warning, for as long as `host` does not resolve: an orchestrator often publishes
/// a server's name only once the server is running.
pub async fn listen(host: &str, port: u16) -> Result<TcpListener, ListenError> {
    let address = await_address(host, port).await;
    bind(address).map_err(|cause| ListenError { address, cause })
}

pub(crate) async fn await_address(host: &str, port: u16) -> SocketAddr {
    let mut warned = false;
    loop {
        match resolve(host, port).await {
            Ok(addresses) => return addresses[0],
            Err(error) if !warned => tracing::warn!("{error}; retrying until it does"),
            Err(_) => {}
        }
        warned = true;
        tokio::time::sleep(RESOLVE_RETRY).await;
    }
}

/// At least one address, with IPv4 first so that `localhost` means what it does to ZooKeeper.
pub(crate) async fn resolve(host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
    let unresolved = |cause: &dyn std::fmt::Display| {
        io::Error::new(io::ErrorKind::NotFound, format!("{host:?} does not resolve ({cause})"))
    };
    let found = lookup_host((host, port)).await.map_err(|cause| unresolved(&cause))?;
    let mut addresses: Vec<_> = found.collect();
    addresses.sort_by_key(SocketAddr::is_ipv6);
    if addresses.is_empty() { Err(unresolved(&"it has no address")) } else { Ok(addresses) }
}

fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let (socket, address) = open_socket(address, Type::STREAM)?;
    // A restart must not wait for the last run's connections to time out.
    socket.set_reuse_address(true)?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    TcpListener::from_std(socket.into())
}

/// A socket for `address`, and what to bind it to.
pub(crate) fn open_socket(mut address: SocketAddr, kind: Type) -> io::Result<(Socket, SocketAddr)> {
    let socket = if !address.ip().is_unspecified() {
        Socket::new(Domain::for_address(address), kind, None)?
    } else if let Ok(both_families) = Socket::new(Domain::IPV6, kind, None) {
        both_families.set_only_v6(false)?;
        address.set_ip(Ipv6Addr::UNSPECIFIED.into());
        both_families
    } else {
        // The kernel has no IPv6.
        address.set_ip(Ipv4Addr::UNSPECIFIED.into());
        Socket::new(Domain::IPV4, kind, None)?
    };
    socket.set_nonblocking(true)?;
    Ok((socket, address))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_taken_port_is_named_with_the_way_out() {
        let holder = listen("127.0.0.1", 0).await.unwrap();
        let taken = holder.local_addr().unwrap();
        let message = listen("127.0.0.1", taken.port()).await.unwrap_err().to_string();
        assert!(message.contains(&format!("{taken}: the port is already in use")), "{message}");
    }

    #[tokio::test(start_paused = true)]
    async fn a_name_that_does_not_resolve_is_waited_for() {
        // The resolver refuses this name without asking a name server.
        let waiting = tokio::time::timeout(5 * RESOLVE_RETRY, listen("zab..invalid", 0));
        assert!(waiting.await.is_err());
    }
}
