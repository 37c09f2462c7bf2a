//! Protocol scenarios, real-process tests and benchmarks.

pub mod benchmark;
pub mod client;
pub mod load;
#[cfg(test)]
mod model;
pub mod process;
pub mod sim;
