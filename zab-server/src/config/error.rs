//! Why a configuration was refused.

/// A configuration that the server cannot run with.
#[derive(Debug, thiserror::Error)]
#[error("{subject}: {problem}")]
pub struct ConfigError {
    /// What is at fault: a file, or a setting with its place and value.
    pub subject: String,
    /// What is wrong with it, and the fix.
    pub problem: String,
}

impl ConfigError {
    pub(super) fn new(subject: impl ToString, problem: impl ToString) -> Self {
        Self { subject: subject.to_string(), problem: problem.to_string() }
    }
}
