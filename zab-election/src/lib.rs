//! Leader election for Zab, free of sockets, clocks and runtimes.
//!
//! [`FastLeaderElection`] is ZooKeeper's algorithm behind the [`Election`](zab_core::Election)
//! trait. Hand one to `zab_core::Node::start`, or drive it yourself.
//!
//! [`paxos`] is single-decree Paxos, for agreeing on one value.

mod fast;
pub mod paxos;

pub use fast::FastLeaderElection;
