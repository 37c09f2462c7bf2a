//! A directory and its files, with errors that say what was tried and where.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use zab_core::StorageError;

use super::{Access, Caching, Disk, File};

#[derive(Clone)]
pub(crate) struct Directory {
    disk: Arc<dyn Disk>,
    path: Arc<Path>,
}

impl Directory {
    /// Creates the directory if need be, and holds the lock named `lock` while the guard lives.
    pub fn lock(
        disk: Arc<dyn Disk>,
        path: &Path,
        lock: &str,
    ) -> Result<(Self, Box<dyn Send + Sync>), StorageError> {
        disk.create_dir(path).map_err(failed("create", path))?;
        let lock = path.join(lock);
        let guard = disk.lock(&lock).map_err(|cause| match cause.kind() {
            io::ErrorKind::WouldBlock => StorageError::Locked { dir: path.into() },
            _ => StorageError::io("lock", lock, cause),
        })?;
        Ok((Self { disk, path: path.into() }, guard))
    }

    pub fn path_of(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    /// Sorted, so that a run does not depend on the file system's order.
    pub fn list(&self) -> Result<Vec<String>, StorageError> {
        let mut names = self.disk.list(&self.path).map_err(failed("list", &self.path))?;
        names.sort();
        Ok(names)
    }

    /// `None` if there is no such file.
    pub fn read(&self, name: &str, caching: Caching) -> Result<Option<NamedFile>, StorageError> {
        match self.open(name, Access::Read, caching) {
            Err(StorageError::Io { cause, .. }) if cause.kind() == io::ErrorKind::NotFound => {
                Ok(None)
            }
            result => result.map(Some),
        }
    }

    pub fn open(
        &self,
        name: &str,
        access: Access,
        caching: Caching,
    ) -> Result<NamedFile, StorageError> {
        let path = self.path_of(name);
        let file = self.disk.open(&path, access, caching).map_err(failed("open", &path))?;
        Ok(NamedFile { file, path })
    }

    pub fn rename(&self, from: &str, to: &str) -> Result<(), StorageError> {
        let from = self.path_of(from);
        self.disk.rename(&from, &self.path_of(to)).map_err(failed("rename", &from))
    }

    /// Removes a file, if it exists.
    pub fn remove(&self, name: &str) -> Result<(), StorageError> {
        let path = self.path_of(name);
        match self.disk.remove(&path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
            result => result.map_err(failed("remove", &path)),
        }
    }

    pub fn sync(&self) -> Result<(), StorageError> {
        self.disk.sync_dir(&self.path).map_err(failed("sync", &self.path))
    }
}

pub(crate) struct NamedFile {
    file: Box<dyn File>,
    path: PathBuf,
}

impl NamedFile {
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn size(&self) -> Result<u64, StorageError> {
        self.file.size().map_err(failed("measure", &self.path))
    }

    #[cfg(feature = "file")]
    pub fn resize(&self, bytes: u64) -> Result<(), StorageError> {
        self.file.resize(bytes).map_err(failed("resize", &self.path))
    }

    /// Reads bytes that must be there.
    pub fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<(), StorageError> {
        let end = offset + buffer.len() as u64;
        self.file.read_at(buffer, offset).map_err(|cause| match cause.kind() {
            io::ErrorKind::UnexpectedEof => self.damaged(format!("it ends before byte {end}")),
            _ => StorageError::io("read", &self.path, cause),
        })
    }

    pub fn write_at(&self, bytes: &[u8], offset: u64) -> Result<(), StorageError> {
        self.file.write_at(bytes, offset).map_err(failed("write", &self.path))
    }

    pub fn sync(&self) -> Result<(), StorageError> {
        self.file.sync().map_err(failed("sync", &self.path))
    }

    pub fn damaged(&self, reason: impl Into<String>) -> StorageError {
        StorageError::Damaged { path: self.path.clone(), reason: reason.into() }
    }
}

fn failed(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> StorageError {
    move |cause| StorageError::io(action, path, cause)
}
