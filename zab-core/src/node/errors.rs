//! What a call on a node can fail with. Each variant says whether the call may still take effect.

use crate::MAX_REQUEST_BYTES;
use crate::protocol::Refusal;

/// Why a request has no answer.
#[derive(Clone, Copy, Debug, Eq, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum RequestError {
    /// It was refused, and never takes effect.
    #[error("a request of {0} bytes is above the limit of {MAX_REQUEST_BYTES}")]
    TooLarge(usize),
    /// The node had already stopped. It never takes effect.
    #[error("the node has stopped; the request was not sent")]
    NotRunning,
    /// The node stopped while it was pending. It may or may not take effect.
    #[error("the node stopped; the request may or may not take effect")]
    Stopped,
    /// It has taken effect, within a snapshot that this server caught up by.
    #[error("the request took effect, but its output was lost in a snapshot")]
    OutputLost,
}

impl RequestError {
    /// Whether the request has taken effect or still may, so that sending it again could apply it
    /// twice.
    pub fn may_take_effect(&self) -> bool {
        match self {
            Self::TooLarge(_) | Self::NotRunning => false,
            Self::Stopped | Self::OutputLost => true,
        }
    }
}

/// Why a hand-over or a change of membership is not known to have happened.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum ControlError {
    /// It was not begun.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// It timed out or was overtaken, leadership moved or the node stopped. The status shows how
    /// things stand.
    #[error("the operation was interrupted, and may or may not take effect")]
    Interrupted,
}

impl ControlError {
    /// Whether the operation has taken effect or still may.
    pub fn may_take_effect(&self) -> bool {
        match self {
            Self::Refused(_) => false,
            Self::Interrupted => true,
        }
    }
}
