//! The stores, tested through their public interface.

mod broken_logs;
mod conformance;
mod file_stores;
mod log_crashes;
mod log_damage;
mod log_syncs;
mod real_files;
#[cfg(feature = "rocksdb")]
mod rocks;
#[cfg(feature = "rocksdb")]
mod rocks_framing;
mod samples;
mod snapshot_faults;
