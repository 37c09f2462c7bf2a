//! A replacement for Apache ZooKeeper that unmodified clients can use.

pub mod backends;
pub mod clients;
pub mod config;
pub mod tree;
pub mod wire;
