//! The conformance suite fails a log that has any one of these flaws.

use std::sync::Mutex;

use async_trait::async_trait;
use zab_core::{Batch, LogState, LogStore, Record, StorageError, Zxid};
use zab_storage::MemoryLog;
use zab_storage::conformance::check_log_store;

type Outcome<T = ()> = Result<T, StorageError>;

#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    None,
    StaysDurableBeyondACut,
    NeverSavesAReplacedRecord,
    SavesARecordOnlyWithALaterChange,
    ResetsOnlyForwards,
}

struct Flawed {
    flaw: Flaw,
    log: MemoryLog,
    durable: Mutex<Zxid>,
    unsaved: Mutex<Option<Record>>,
}

impl Flawed {
    async fn catch_up(&self) -> Outcome {
        let unsaved = self.unsaved.lock().unwrap().clone();
        match unsaved.filter(|_| self.flaw == Flaw::SavesARecordOnlyWithALaterChange) {
            Some(record) => self.log.save_record(record).await,
            None => Ok(()),
        }
    }
}

#[async_trait]
impl LogStore for Flawed {
    async fn state(&self) -> Outcome<LogState> {
        let state = self.log.state().await?;
        Ok(LogState { record: self.unsaved.lock().unwrap().clone().or(state.record), ..state })
    }

    async fn append(&self, batch: Batch, committed: Zxid) -> Outcome {
        self.catch_up().await?;
        self.log.append(batch, committed).await
    }

    async fn durable(&self, through: Zxid) -> Outcome<Zxid> {
        let last = self.log.durable(through).await?;
        let mut highest = self.durable.lock().unwrap();
        *highest = last.max(*highest);
        Ok(if self.flaw == Flaw::StaysDurableBeyondACut { *highest } else { last })
    }

    async fn read(&self, after: Zxid, max_bytes: usize) -> Outcome<Vec<Batch>> {
        self.log.read(after, max_bytes).await
    }

    async fn truncate(&self, last: Zxid) -> Outcome {
        self.log.truncate(last).await
    }

    async fn compact(&self, through: Zxid) -> Outcome {
        self.log.compact(through).await
    }

    async fn reset(&self, base: Zxid) -> Outcome {
        if self.flaw == Flaw::ResetsOnlyForwards && base < self.log.state().await?.last {
            return Ok(());
        }
        self.log.reset(base).await
    }

    async fn save_record(&self, record: Record) -> Outcome {
        if self.flaw != Flaw::SavesARecordOnlyWithALaterChange {
            return self.log.save_record(record).await;
        }
        *self.unsaved.lock().unwrap() = Some(record);
        Ok(())
    }

    async fn replace(&self, record: Record, base: Zxid) -> Outcome {
        *self.unsaved.lock().unwrap() = None;
        if self.flaw != Flaw::NeverSavesAReplacedRecord {
            return self.log.replace(record, base).await;
        }
        *self.unsaved.lock().unwrap() = Some(record);
        self.log.reset(base).await
    }

    async fn close(&self, committed: Zxid) -> Outcome {
        self.catch_up().await?;
        self.log.close(committed).await
    }
}

async fn check(flaw: Flaw) {
    let open = async |log: &MemoryLog| {
        Ok(Flawed { flaw, log: log.clone(), durable: Mutex::default(), unsaved: Mutex::default() })
    };
    check_log_store(MemoryLog::default, open).await;
}

#[tokio::test]
async fn the_same_log_without_a_flaw_passes() {
    check(Flaw::None).await;
}

#[tokio::test]
#[should_panic(expected = "assertion")]
async fn a_log_that_stays_durable_beyond_a_cut_fails() {
    check(Flaw::StaysDurableBeyondACut).await;
}

#[tokio::test]
#[should_panic(expected = "assertion")]
async fn a_log_that_never_saves_a_replaced_record_fails() {
    check(Flaw::NeverSavesAReplacedRecord).await;
}

#[tokio::test]
#[should_panic(expected = "assertion")]
async fn a_log_that_saves_a_record_late_fails() {
    check(Flaw::SavesARecordOnlyWithALaterChange).await;
}

#[tokio::test]
#[should_panic(expected = "assertion")]
async fn a_log_that_resets_only_forwards_fails() {
    check(Flaw::ResetsOnlyForwards).await;
}
