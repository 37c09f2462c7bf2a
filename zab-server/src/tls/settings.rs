//! What the keys under `ssl.` or `ssl.quorum.` say.

use std::path::PathBuf;

use rustls::SupportedCipherSuite;

use crate::secret::Secret;

/// One side's TLS settings.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct TlsSettings {
    /// What the keys start with, final dot included.
    pub prefix: &'static str,
    /// Our key and its certificates.
    pub key_store: StoreFile,
    /// Who may vouch for the other end. Without it, nobody is trusted.
    pub trust_store: Option<StoreFile>,
    /// `clientAuth`.
    pub client_auth: ClientAuth,
    /// The versions on offer.
    pub versions: Vec<Version>,
    /// Names from [`cipher_suites`], of which at least one suits one of the versions.
    pub cipher_suites: Vec<String>,
    /// `hostnameVerification`: whoever we dial must be named by its certificate.
    pub verifies_server_host: bool,
    /// `clientHostnameVerification`: whoever dials us must be named by its certificate.
    pub verifies_client_host: bool,
}

/// A key store or a trust store.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct StoreFile {
    /// `location`.
    pub path: PathBuf,
    /// What opens it.
    pub password: Password,
}

/// Where a store's password is.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Password {
    /// `password`, which is empty unless set.
    Given(Secret),
    /// `passwordPath`.
    InFile(PathBuf),
}

/// Whether a client must show a certificate. One that is shown must be trusted.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum ClientAuth {
    /// It is not asked for one.
    None,
    /// It may.
    Want,
    /// It must.
    Need,
}

/// A version of TLS.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Version {
    /// TLS 1.2.
    Tls12,
    /// TLS 1.3.
    Tls13,
}

impl Version {
    /// Java's name for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Tls12 => "TLSv1.2",
            Self::Tls13 => "TLSv1.3",
        }
    }
}

impl TlsSettings {
    /// Every file that [`Credentials::load`](super::Credentials::load) reads.
    pub fn files(&self) -> Vec<PathBuf> {
        let mut files = Vec::new();
        for store in [&self.key_store].into_iter().chain(&self.trust_store) {
            files.push(store.path.clone());
            if let Password::InFile(path) = &store.password {
                files.push(path.clone());
            }
        }
        files
    }
}

/// The cipher suites that can be offered, under Java's names, with the version that each is for.
pub fn cipher_suites() -> impl Iterator<Item = (String, Version)> {
    rustls::crypto::ring::ALL_CIPHER_SUITES.iter().map(|suite| {
        (name_of(suite), if suite.tls13().is_some() { Version::Tls13 } else { Version::Tls12 })
    })
}

pub(super) fn name_of(suite: &SupportedCipherSuite) -> String {
    format!("{:?}", suite.suite()).replace("TLS13_", "TLS_")
}
