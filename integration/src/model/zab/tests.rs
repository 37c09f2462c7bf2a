//! The configurations. Each spends its budget on one part of the protocol.

use stateright::Model;

use super::properties::{a_commit, a_resend, a_second_epoch, a_third_epoch, a_trunc};
use super::{Budget, Zab};
use crate::model::{bounds, explore};

const NONE: Budget = Budget { joins: 0, requests: 0, resets: 0, crashes: 0, hand_overs: 0 };

#[test]
fn discovery_lets_one_rival_through_per_epoch() {
    let small = Budget { joins: 3, requests: 1, resets: 2, ..NONE };
    let budget = bounds(small, Budget { joins: 4, ..small });
    explore(Zab::from_founding(budget, vec![a_commit(), a_second_epoch()]).checker());
}

#[test]
fn a_crash_at_any_step_of_recovery_loses_nothing() {
    let small = Budget { joins: 3, requests: 1, crashes: 2, ..NONE };
    let budget = bounds(small, Budget { joins: 4, ..small });
    explore(Zab::from_founding(budget, vec![a_second_epoch(), a_trunc()]).checker());
}

#[test]
fn requests_in_flight_survive_a_crash_in_order() {
    let small = Budget { joins: 1, requests: 2, crashes: 1, ..NONE };
    let budget = bounds(small, Budget { joins: 2, ..small });
    explore(Zab::led_by_0(&[1, 2], budget, vec![a_second_epoch(), a_resend()]).checker());
}

#[test]
fn any_successor_keeps_what_was_delivered() {
    let small = Budget { joins: 2, requests: 1, resets: 1, crashes: 1, ..NONE };
    let budget = bounds(small, Budget { joins: 3, ..small });
    let milestones = vec![a_commit(), a_third_epoch(), a_trunc(), a_resend()];
    explore(Zab::led_by_0(&[1, 2], budget, milestones).checker());
}

#[test]
fn a_hand_over_may_be_cut_short() {
    let small = Budget { joins: 1, requests: 1, resets: 1, hand_overs: 1, ..NONE };
    let budget = bounds(small, Budget { joins: 2, ..small });
    explore(Zab::led_by_0(&[1, 2], budget, vec![a_commit(), a_second_epoch()]).checker());
}
