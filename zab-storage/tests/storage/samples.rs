//! Things to store, and places to store them.

use std::path::Path;
use std::sync::Arc;

use zab_core::{Batch, StorageError};
pub use zab_storage::conformance::samples::*;
use zab_storage::disk::SimulatedDisk;
use zab_storage::log::{Log, LogOptions};

/// Where stores live on a simulated disk.
pub const DIR: &str = "/zab";

/// Segments so small that a short history fills many, and the same seed on every opening.
pub const OPTIONS: LogOptions = LogOptions { segment_bytes: 12 << 10, seed: 1 };

pub fn open_log(disk: &SimulatedDisk) -> Result<Log, StorageError> {
    Log::open(Arc::new(disk.clone()), Path::new(DIR), OPTIONS)
}

/// All that the log holds durably.
pub fn read_all(log: &Log) -> Result<Vec<Batch>, StorageError> {
    log.reader().read(log.reader().state()?.base, usize::MAX)
}
