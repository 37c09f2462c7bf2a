//! The credential for HTTP requests that change something.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use subtle::ConstantTimeEq;
use tempfile::NamedTempFile;
use zab_core::StorageError;

use crate::config::{Config, OWN_DIR};

const FILE_NAME: &str = "admin.token";

/// A secret that only those who can read the server's files know.
pub(crate) struct Token(String);

impl Token {
    /// Draws one for this run of the server, and stores it with mode 0600.
    pub fn create(config: &Config) -> Result<Self, StorageError> {
        let mut bytes = [0; 32];
        getrandom::fill(&mut bytes).expect("the system has a source of randomness");
        let (token, path) = (Self(BASE64_URL_SAFE_NO_PAD.encode(bytes)), path(config));
        token.save(&path).map_err(|cause| StorageError::io("write", path, cause))?;
        Ok(token)
    }

    /// The one that the server stored.
    pub fn read(config: &Config) -> Result<Self, StorageError> {
        let path = path(config);
        let text =
            fs::read_to_string(&path).map_err(|cause| StorageError::io("read", path, cause))?;
        Ok(Self(text.trim().into()))
    }

    /// The value of an `Authorization` header that presents it.
    pub fn authorization(&self) -> String {
        format!("Bearer {}", self.0)
    }

    pub fn is_presented_in(&self, authorization: &[u8]) -> bool {
        self.authorization().as_bytes().ct_eq(authorization).into()
    }

    /// A temporary file is private from its creation, and replaces whatever was there.
    fn save(&self, path: &Path) -> io::Result<()> {
        let mut file = NamedTempFile::new_in(path.with_file_name(""))?;
        writeln!(file, "{}", self.0)?;
        file.persist(path)?;
        Ok(())
    }
}

fn path(config: &Config) -> PathBuf {
    config.data_dir.join(OWN_DIR).join(FILE_NAME)
}
