//! Time and randomness.

use std::time::{Duration, Instant, SystemTime};

use crate::wire::Password;

/// All that the service takes from its surroundings.
pub trait Environment: Send + Sync + 'static {
    /// The time since some fixed moment. It never goes back.
    fn now(&self) -> Duration;

    /// The wall clock, in Unix milliseconds.
    fn unix_ms(&self) -> i64;

    /// A password that nobody can guess.
    fn password(&self) -> Password;
}

/// The operating system's clocks and randomness.
pub struct System {
    pub started: Instant,
}

impl Environment for System {
    fn now(&self) -> Duration {
        self.started.elapsed()
    }

    fn unix_ms(&self) -> i64 {
        SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64
    }

    fn password(&self) -> Password {
        let mut password = Password::default();
        getrandom::fill(&mut password.0).expect("the system has a source of randomness");
        password
    }
}
