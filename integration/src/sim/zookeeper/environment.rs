//! A simulated server's clocks and randomness.

use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;
use zab_server::clients::Environment;
use zab_server::wire::Password;

pub struct Surroundings(pub Mutex<State>);

pub struct State {
    pub now: Duration,
    pub wall_clock_offset_ms: i64,
    pub rng: Rng,
}

impl Environment for Surroundings {
    fn now(&self) -> Duration {
        self.0.lock().now
    }

    fn unix_ms(&self) -> i64 {
        let state = self.0.lock();
        state.wall_clock_offset_ms + state.now.as_millis() as i64
    }

    fn password(&self) -> Password {
        Password(self.0.lock().rng.u128(..).to_le_bytes())
    }
}
