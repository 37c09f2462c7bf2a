//! Peer transports for Zab.
