//! Moving a log from one store to another.

use zab_core::{LogState, LogStore, StorageError};

const STEP_BYTES: usize = 4 << 20;

/// Durably gives the new, empty store `to` all that `from` holds. Nothing else may use either.
///
/// A copy that is cut short looks like a shorter log, so it must never be used: make it under
/// another name, and rename it afterwards.
///
/// ```
/// use zab_core::{LogStore, Zxid};
/// use zab_storage::{MemoryLog, copy_log};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), zab_core::StorageError> {
/// let (old, new) = (MemoryLog::default(), MemoryLog::default());
/// old.reset(Zxid::new(3, 7)).await?;
/// copy_log(&old, &new).await?;
/// assert_eq!(new.state().await?, old.state().await?);
/// # Ok(())
/// # }
/// ```
pub async fn copy_log(from: &dyn LogStore, to: &dyn LogStore) -> Result<(), StorageError> {
    let LogState { record, base, last, committed } = from.state().await?;
    match record {
        Some(record) => to.replace(record, base).await?,
        None => to.reset(base).await?,
    }
    let mut copied = base;
    while copied < last {
        let batches = from.read(copied, STEP_BYTES).await?;
        copied = batches.last().ok_or(StorageError::NotHeld(copied))?.last();
        for batch in batches {
            to.append(batch, committed).await?;
        }
        to.durable(copied).await?;
    }
    Ok(())
}
