//! Protocol scenarios, real-process tests and benchmarks.
