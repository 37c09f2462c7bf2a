//! The stores, tested through their public interface.

mod contract;
mod file_stores;
mod log_crashes;
mod log_damage;
mod log_syncs;
mod samples;
mod snapshot_faults;
