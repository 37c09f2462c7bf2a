//! The file log's thread reports nothing as durable before the disk has.

use std::io;
use std::path::Path;
use std::sync::{Arc, Barrier};
use std::task::{Context, Waker};

use parking_lot::Mutex;
use zab_core::{LogStore, Zxid};
use zab_storage::FileLog;
use zab_storage::disk::{Access, Caching, Disk, File, SimulatedDisk};

use crate::samples::{DIR, OPTIONS, batches, open_log, read_all};

/// A disk or a file whose next sync, once there is a gate, meets the test there twice.
struct Gated<T> {
    inner: T,
    gate: Arc<Mutex<Option<Arc<Barrier>>>>,
}

impl Disk for Gated<SimulatedDisk> {
    fn create_dir(&self, dir: &Path) -> io::Result<()> {
        self.inner.create_dir(dir)
    }

    fn lock(&self, path: &Path) -> io::Result<Box<dyn Send + Sync>> {
        self.inner.lock(path)
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        self.inner.list(dir)
    }

    fn open(&self, path: &Path, access: Access, caching: Caching) -> io::Result<Box<dyn File>> {
        Ok(Box::new(Gated {
            inner: self.inner.open(path, access, caching)?,
            gate: self.gate.clone(),
        }))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.inner.rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.inner.remove(path)
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        self.inner.sync_dir(dir)
    }
}

impl File for Gated<Box<dyn File>> {
    fn size(&self) -> io::Result<u64> {
        self.inner.size()
    }

    fn resize(&self, bytes: u64) -> io::Result<()> {
        self.inner.resize(bytes)
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.inner.read_at(buffer, offset)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.inner.write_at(bytes, offset)
    }

    fn sync(&self) -> io::Result<()> {
        let gate = self.gate.lock().take();
        if let Some(gate) = gate {
            gate.wait();
            gate.wait();
        }
        self.inner.sync()
    }
}

#[tokio::test]
async fn a_batch_is_durable_only_after_its_sync_and_then_survives_a_power_cut() {
    let disk = SimulatedDisk::new(0);
    let written = batches(Zxid::ZERO, 1, [10, 3000, 7000]);
    for (count, batch) in (1..).zip(&written) {
        let gated = Arc::new(Gated { inner: disk.clone(), gate: Arc::default() });
        let log = FileLog::open_on(gated.clone(), Path::new(DIR), OPTIONS).unwrap();
        let gate = Arc::new(Barrier::new(2));
        *gated.gate.lock() = Some(gate.clone());
        log.append(batch.clone(), Zxid::ZERO).await.unwrap();

        gate.wait();
        let early =
            log.durable(batch.last()).as_mut().poll(&mut Context::from_waker(Waker::noop()));
        gate.wait();
        assert!(early.is_pending(), "{early:?} while the sync was under way");

        assert_eq!(log.durable(batch.last()).await.unwrap(), batch.last());
        drop(log);
        disk.lose_power();
        assert_eq!(read_all(&open_log(&disk).unwrap()).unwrap(), written[..count]);
    }
}
