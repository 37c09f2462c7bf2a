//! What is due, and when.

use std::collections::BTreeMap;
use std::time::Duration;

/// Events in the order of their times, and of their scheduling where those are equal.
pub struct Agenda<T> {
    events: BTreeMap<(u64, u64), T>,
    scheduled: u64,
}

impl<T> Default for Agenda<T> {
    fn default() -> Self {
        Self { events: BTreeMap::new(), scheduled: 0 }
    }
}

impl<T> Agenda<T> {
    pub fn at(&mut self, time: Duration, event: T) {
        self.scheduled += 1;
        self.events.insert((time.as_nanos() as u64, self.scheduled), event);
    }

    pub fn next_time(&self) -> Option<Duration> {
        self.events.first_key_value().map(|((time, _), _)| Duration::from_nanos(*time))
    }

    pub fn pop(&mut self) -> Option<T> {
        self.events.pop_first().map(|(_, event)| event)
    }
}

/// A time up to `limit`. Short ones are common, so that close races are too.
pub fn up_to(rng: &mut fastrand::Rng, limit: Duration) -> Duration {
    Duration::from_nanos(rng.u64(..=limit.as_nanos() as u64) >> rng.u32(..4))
}
