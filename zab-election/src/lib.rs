//! Leader election for Zab, free of sockets, clocks and runtimes.
//!
//! [`FastLeaderElection`] is ZooKeeper's algorithm behind the [`Election`](zab_core::Election)
//! trait. Hand one to `zab_core::Node::start`, or drive it yourself.

mod fast;

pub use fast::FastLeaderElection;
