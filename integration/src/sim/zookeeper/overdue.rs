//! When a server may close a connection whose session has neither moved nor ended, and when it
//! must. This is the documented rule, worked out from what a server's driver can see.

use std::time::Duration;

const MAX_UNCONFIRMED: Duration = Duration::from_secs(3);

/// The timer at which a server reports its sessions and closes what is overdue.
pub struct Timer {
    interval: Duration,
    peer_timeout: Duration,
    last_tick: Duration,
    /// The server's time without its pauses. The two below are on this clock.
    running: Duration,
    /// When the last report was made, and the last that a leader confirmed.
    reported: Duration,
    confirmed: Duration,
    /// What the last tick added to `running`.
    step: Duration,
}

impl Timer {
    pub fn new(now: Duration, interval: Duration, peer_timeout: Duration) -> Self {
        let [running, reported, confirmed, step] = [Duration::ZERO; 4];
        Self { interval, peer_timeout, last_tick: now, running, reported, confirmed, step }
    }

    pub fn is_due(&self, now: Duration) -> bool {
        now >= self.last_tick + self.interval
    }

    pub fn tick(&mut self, now: Duration, has_reported: bool) {
        self.step = (now - self.last_tick).min(2 * self.interval);
        (self.last_tick, self.running) = (now, self.running + self.step);
        if has_reported {
            self.reported = self.running;
        }
    }

    pub fn on_confirmation(&mut self) {
        self.confirmed = self.reported;
    }
}

/// One connection's standing under that rule.
#[derive(Default)]
pub struct Deadlines {
    /// Its session's, once it has one.
    pub timeout: Option<Duration>,
    opened: Duration,
    has_input: bool,
    /// Running time since a tick last found input.
    silence: Duration,
    /// When that was: by now, as of the last report, and as of the last confirmed one.
    heard: Duration,
    reported: Duration,
    vouched: Duration,
    /// Whether the last confirmation came too late to prove that the session lives.
    was_confirmed_late: bool,
    /// Ticks since the handshake's answer or the last confirmation.
    unconfirmed_ticks: u32,
    is_overdue: bool,
}

impl Deadlines {
    pub fn new(now: Duration) -> Self {
        Self { opened: now, heard: now, reported: now, vouched: now, ..Self::default() }
    }

    /// As of the last tick.
    pub fn is_overdue(&self) -> bool {
        self.is_overdue
    }

    pub fn on_input(&mut self) {
        self.has_input = true;
    }

    pub fn on_confirmation(&mut self, now: Duration, timer: &Timer) {
        self.was_confirmed_late = self.has_lapsed(now, timer);
        (self.vouched, self.unconfirmed_ticks) = (self.reported, 0);
    }

    pub fn on_tick(&mut self, timer: &Timer, has_reported: bool) {
        let now = timer.last_tick;
        self.silence += timer.step;
        if std::mem::take(&mut self.has_input) {
            (self.heard, self.silence) = (now, Duration::ZERO);
        }
        if has_reported {
            self.reported = self.heard;
        }
        let Some(timeout) = self.timeout else { return };
        let limit = (timeout / 3).min(MAX_UNCONFIRMED);
        let is_unconfirmed = (timer.running - timer.confirmed).min(now - self.opened) >= limit;
        let has_lapsed =
            std::mem::take(&mut self.was_confirmed_late) || self.has_lapsed(now, timer);
        self.is_overdue = is_unconfirmed || has_lapsed || self.silence >= timeout;

        assert!(
            timer.interval * self.unconfirmed_ticks <= limit + timer.interval,
            "a connection outlives a third of its timeout with no word from a leader"
        );
        self.unconfirmed_ticks += 1;
    }

    /// The leader ends a session that it has not heard of for its timeout and a peer timeout.
    fn has_lapsed(&self, now: Duration, timer: &Timer) -> bool {
        self.timeout.is_some_and(|timeout| now >= self.vouched + timeout + timer.peer_timeout / 2)
    }
}
