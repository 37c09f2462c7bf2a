//! A replacement for Apache ZooKeeper that unmodified clients can use.
