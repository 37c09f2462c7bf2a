//! What every store owes, checked through the traits alone.
//!
//! A suite takes two functions. `new_place` makes somewhere empty to keep a store, such as a
//! directory or a table, and is called once for each check. `open` opens the store that is kept
//! there, and must find what the one before it left, whether that was closed or only dropped.
//!
//! ```
//! use zab_storage::conformance::{check_log_store, check_snapshotter};
//! use zab_storage::{FileSnapshots, MemoryLog};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() {
//! check_log_store(MemoryLog::default, async |log| Ok(log.clone())).await;
//!
//! let new_dir = || tempfile::tempdir().unwrap();
//! check_snapshotter(new_dir, async |dir| FileSnapshots::open(dir)).await;
//! # }
//! ```
//!
//! The traits give no way to cut the power or to damage a file. So a store's own tests must show
//! that it syncs before it reports a batch durable, and that damage never shortens its log.

mod log;
pub mod samples;
mod snapshots;

use std::time::Duration;

use zab_core::{LogStore, Snapshotter, StorageError};

/// A store that never answers fails the check that it hangs in.
const PATIENCE: Duration = Duration::from_secs(120);

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// Opens the store in one check's place.
trait Open<S>: AsyncFn() -> Result<S, StorageError> {}

impl<S, F: AsyncFn() -> Result<S, StorageError>> Open<S> for F {}

macro_rules! run_checks {
    ($new_place:ident, $open:ident, $suite:ident: $($check:ident),+ $(,)?) => {$(
        let place = $new_place();
        run(stringify!($check), $suite::$check(async || $open(&place).await)).await;
        drop(place);
    )+};
}

/// Checks a [`LogStore`] against its contract, on a tokio runtime with timers.
///
/// # Panics
/// At the first check that fails. Each check's name is printed as it starts.
pub async fn check_log_store<P, L: LogStore>(
    mut new_place: impl FnMut() -> P,
    open: impl AsyncFn(&P) -> Result<L, StorageError>,
) {
    run_checks!(new_place, open, log:
        a_new_log_is_empty,
        batches_of_any_size_come_back_in_order,
        a_read_starts_anywhere_and_keeps_to_its_budget,
        a_gap_is_refused_and_harms_nothing,
        truncated_batches_stay_gone,
        only_a_batch_boundary_can_be_a_cut,
        compaction_keeps_all_that_follows,
        a_reset_log_continues_from_its_base,
        replacing_leaves_only_the_new_record_and_base,
        the_last_record_is_kept,
        the_commit_hint_is_the_highest_within_the_log,
        closing_saves_queued_batches_and_ends_all_use,
        no_change_needs_closing,
        a_wait_for_durability_can_be_cancelled,
        reads_that_overlap_compaction_see_true_batches_or_that_they_are_gone,
    );
}

/// Checks a [`Snapshotter`] against its contract, on a tokio runtime with timers.
///
/// # Panics
/// At the first check that fails. Each check's name is printed as it starts.
pub async fn check_snapshotter<P, S: Snapshotter>(
    mut new_place: impl FnMut() -> P,
    open: impl AsyncFn(&P) -> Result<S, StorageError>,
) {
    run_checks!(new_place, open, snapshots:
        snapshots_of_any_size_come_back_oldest_first,
        a_staged_snapshot_leaves_no_trace,
        the_last_install_for_a_zxid_wins,
        a_reader_outlives_a_removal,
    );
}

async fn run(name: &str, check: impl Future<Output = Outcome>) {
    println!("checking: {name}");
    match tokio::time::timeout(PATIENCE, check).await {
        Ok(Ok(())) => {}
        Ok(Err(error)) => panic!("{name}: {error}"),
        Err(_) => panic!("{name}: the store gave no answer within {PATIENCE:?}"),
    }
}
