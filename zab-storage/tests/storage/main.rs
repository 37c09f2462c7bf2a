//! The stores, tested through their public interface.

mod contract;
mod samples;
