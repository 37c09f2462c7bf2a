//! Reads the files that hold the peers' keys.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use zab_net::{Certificates, ClusterSecret, Keys, NamesHost};

use super::properties::read_text;
use super::{ConfigError, PeerKeys};
use crate::tls::{self, TlsSettings};

impl PeerKeys {
    /// Every file that [`load`](Self::load) reads.
    pub fn files(&self) -> Vec<PathBuf> {
        match self {
            Self::SecretFile(file) => vec![file.clone()],
            Self::Stores(settings) => settings.files(),
            Self::WellKnown => Vec::new(),
        }
    }

    /// What the files hold now.
    pub fn load(&self) -> Result<Keys, ConfigError> {
        Ok(match self {
            Self::SecretFile(file) => Keys::Secret(read_cluster_secret(file)?),
            Self::Stores(settings) => Keys::Certificates(read_certificates(settings)?),
            Self::WellKnown => Keys::Secret(ClusterSecret::well_known()),
        })
    }
}

/// Reads a file that `keygen` wrote.
pub fn read_cluster_secret(file: &Path) -> Result<ClusterSecret, ConfigError> {
    let secret = read_text(file)?.parse().map_err(|fault| {
        let fix = "copy another server's, or for a new ensemble run `zab-server keygen`";
        ConfigError::new(file.display(), format!("is not a cluster secret: {fault}; {fix}"))
    })?;
    if fs::metadata(file).is_ok_and(|it| it.permissions().mode() & 0o006 != 0) {
        tracing::warn!("every user of this machine can open {file:?}; run chmod 600 on it");
    }
    Ok(secret)
}

fn read_certificates(settings: &TlsSettings) -> Result<Certificates, ConfigError> {
    let loaded = tls::Credentials::load(settings)?;
    let key_store = &settings.key_store.path;
    let rule = |verifies: bool| verifies.then_some(tls::names_host as NamesHost);
    Ok(Certificates {
        own: loaded.key,
        listeners: loaded.trust.clone(),
        diallers: loaded.trust,
        listener_is_named: rule(settings.verifies_server_host),
        dialler_is_named: rule(settings.verifies_client_host),
        cipher_suites: loaded.provider.cipher_suites.clone(),
        lasting_secret: fs::read(key_store)
            .map_err(|it| ConfigError::new(key_store.display(), it))?,
    })
}
