//! The ZooKeeper service, driven with bytes in and bytes out: no sockets, clocks or node.

mod acls;
mod client;
mod ensemble;
mod limits;
mod ordering;
mod properties;
mod requests;
mod sessions;
mod watches;
mod znodes;
