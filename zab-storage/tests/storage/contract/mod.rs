//! What every store owes, checked through the traits alone.
//!
//! A check takes a function that opens the store. The first call finds it empty, and each later one
//! finds what the store before it left.

mod log;
mod snapshots;

use zab_storage::{FileLog, FileSnapshots, MemoryLog, MemorySnapshots};

/// Makes a test of each check on the file store and on the memory store.
macro_rules! check_both {
    ($suite:ident, $file:ty, $memory:ty: $($check:ident),+ $(,)?) => {$(
        mod $check {
            use super::*;

            #[tokio::test]
            async fn in_files() {
                let dir = tempfile::tempdir().unwrap();
                $suite::$check(|| <$file>::open(dir.path()).unwrap()).await.unwrap();
            }

            #[tokio::test]
            async fn in_memory() {
                let store = <$memory>::default();
                $suite::$check(|| store.clone()).await.unwrap();
            }
        }
    )+};
}

check_both!(log, FileLog, MemoryLog:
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
);

check_both!(snapshots, FileSnapshots, MemorySnapshots:
    snapshots_of_any_size_come_back_oldest_first,
    a_staged_snapshot_leaves_no_trace,
    the_last_install_for_a_zxid_wins,
    a_reader_outlives_a_removal,
);
