//! The crate's transports, over loopback.

mod conformance;
mod identity;
mod plain_text;
mod quic;
mod support;
