//! Congestion control that tells stray loss from a full queue.
//!
//! CUBIC slows down at every loss, so a path that drops one packet in a hundred holds it to a
//! dozen packets a round trip, however wide the path is. A full queue lengthens the round trip, or
//! if it is short, drops many more than that. So CUBIC is told of losses only with one of those signs.

use std::any::Any;
use std::sync::Arc;
use std::time::Instant;

use quinn::congestion::{Controller, ControllerFactory, CubicConfig};
use quinn_proto::RttEstimator;

/// Losing more than one byte in this many is congestion.
const TOLERANCE: u64 = 25;
/// The rate of loss is taken over about this many bytes.
const SAMPLE_BYTES: u64 = 1 << 20;

pub(super) struct LossTolerance;

impl ControllerFactory for LossTolerance {
    fn build(self: Arc<Self>, now: Instant, mtu: u16) -> Box<dyn Controller> {
        let cubic = Arc::new(CubicConfig::default()).build(now, mtu);
        Box::new(TolerantCubic { cubic, recent: Sample::CLEAN, is_queueing: false })
    }
}

#[derive(Clone, Copy)]
struct Sample {
    acknowledged: u64,
    lost: u64,
}

impl Sample {
    /// An empty one would make the first loss look like total loss.
    const CLEAN: Self = Self { acknowledged: SAMPLE_BYTES / 2, lost: 0 };

    fn add(&mut self, acknowledged: u64, lost: u64) {
        (self.acknowledged, self.lost) = (self.acknowledged + acknowledged, self.lost + lost);
        if self.acknowledged + self.lost > SAMPLE_BYTES {
            (self.acknowledged, self.lost) = (self.acknowledged / 2, self.lost / 2);
        }
    }

    fn shows_congestion(self) -> bool {
        self.lost * TOLERANCE > self.acknowledged + self.lost
    }
}

struct TolerantCubic {
    cubic: Box<dyn Controller>,
    recent: Sample,
    is_queueing: bool,
}

impl Controller for TolerantCubic {
    fn on_ack(&mut self, now: Instant, sent: Instant, bytes: u64, idle: bool, rtt: &RttEstimator) {
        self.recent.add(bytes, 0);
        self.is_queueing = rtt.get() > rtt.min() * 3 / 2;
        self.cubic.on_ack(now, sent, bytes, idle, rtt);
    }

    fn on_congestion_event(&mut self, now: Instant, sent: Instant, persists: bool, lost: u64) {
        self.recent.add(0, lost);
        // With nothing lost, a router has said so itself (ECN).
        if persists || lost == 0 || self.is_queueing || self.recent.shows_congestion() {
            self.cubic.on_congestion_event(now, sent, persists, lost);
        }
    }

    fn on_mtu_update(&mut self, mtu: u16) {
        self.cubic.on_mtu_update(mtu);
    }

    fn window(&self) -> u64 {
        self.cubic.window()
    }

    fn initial_window(&self) -> u64 {
        self.cubic.initial_window()
    }

    fn clone_box(&self) -> Box<dyn Controller> {
        Box::new(Self { cubic: self.cubic.clone_box(), ..*self })
    }

    fn into_any(self: Box<Self>) -> Box<dyn Any> {
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_frequent_loss_is_congestion() {
        for (one_in, is_congestion) in [(100, false), (50, false), (15, true), (2, true)] {
            let mut sample = Sample::CLEAN;
            let mut was_congested = false;
            for _ in 0..1000 {
                (1..one_in).for_each(|_| sample.add(1400, 0));
                sample.add(0, 1400);
                was_congested |= sample.shows_congestion();
            }
            assert_eq!(was_congested, is_congestion, "one in {one_in}");
        }
    }

    #[test]
    fn the_window_shrinks_at_a_burst_a_mark_or_an_outage_but_not_at_one_loss() {
        let shrinks = |persists, lost| {
            let now = Instant::now();
            let mut controller = Arc::new(LossTolerance).build(now, 1200);
            controller.on_congestion_event(now, now, persists, lost);
            controller.window() < controller.initial_window()
        };
        assert!(shrinks(false, 100_000) && shrinks(false, 0) && shrinks(true, 1200));
        assert!(!shrinks(false, 1200));
    }
}
