//! The [load generator](load) behind `zab-server bench` and the project's benchmark, and the
//! [client] that it is built on. Both work with any server that speaks ZooKeeper's protocol,
//! and use nothing else in this crate.

pub mod client;
pub mod load;
