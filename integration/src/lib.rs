//! Protocol scenarios, real-process tests and benchmarks.

pub mod client;
pub mod process;
