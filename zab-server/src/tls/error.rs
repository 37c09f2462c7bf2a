//! Why a store cannot be used.

use std::path::PathBuf;

/// A file that TLS cannot run with.
#[derive(Debug, thiserror::Error)]
#[error("{setting}: {file:?} {problem}")]
pub struct StoreError {
    /// The key that names the file.
    pub setting: String,
    /// The file.
    pub file: PathBuf,
    /// What is wrong with it.
    pub problem: StoreProblem,
}

/// What is wrong with a file, worded to follow its name.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum StoreProblem {
    #[error("cannot be read: {0}")]
    Unreadable(#[from] std::io::Error),
    #[error("is over 4 MiB; is this the right file?")]
    TooLarge,
    #[error(
        "is not a PEM, PKCS12 or JKS store; convert a BCFKS or JCEKS store with `keytool \
         -importkeystore -deststoretype PKCS12`"
    )]
    UnknownFormat,
    #[error("is damaged, or in a form that is not supported: {0}")]
    Malformed(String),
    #[error("does not open with the password given; correct the password, or restore the file")]
    WrongPassword,
    #[error("has a key whose password is not the store's; make them one with `keytool -keypasswd`")]
    SeparateKeyPassword,
    #[error("has a key in an unsupported encryption; convert it with `openssl pkcs8 -topk8`")]
    UnknownEncryption,
    #[error("holds no private key with its certificate")]
    NoKey,
    #[error("holds no trusted certificate")]
    NothingTrusted,
    #[error(
        "holds a key that cannot be used: it must be RSA of 2048 to 4096 bits, ECDSA on P-256 or \
         P-384, or Ed25519, and the first certificate must be its own"
    )]
    UnusableKey,
}

impl StoreProblem {
    pub(super) fn malformed(cause: impl ToString) -> Self {
        Self::Malformed(cause.to_string().escape_debug().take(200).collect())
    }
}
