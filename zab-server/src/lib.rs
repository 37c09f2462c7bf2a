//! A replacement for Apache ZooKeeper that unmodified clients can use.

pub mod backends;
pub mod config;
