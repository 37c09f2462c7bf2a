//! What one seed stands for.

use std::time::Duration;

use fastrand::Rng;
use zab_core::{Config, Member, Roster, ServerId, VotingPower};

use super::faults::{FAULTS, Fault};
use crate::sim::roster;
use crate::sim::zookeeper::Workload;

#[derive(Debug)]
pub struct Plan {
    /// Every server's settings but for its id.
    pub template: Config,
    pub workload: Workload,
    pub latency: Duration,
    pub side_noise: u8,
    /// Only some kinds, so that each has runs in which the others do not get in its way.
    pub faults: Vec<Fault>,
    /// Out of 256 faults, how many lie in wait for a certain step of the protocol.
    pub trap_share: u8,
    /// Whether disks are lost without regard for the quorum. Then only safety can be required.
    pub is_reckless: bool,
    /// Whether the storm ends in a [siege](super::siege).
    pub is_besieged: bool,
    pub fault_interval: Duration,
    /// How long before the first fault, and how long they then go on.
    pub calm: Duration,
    pub storm: Duration,
}

fn one_of<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn milliseconds(rng: &mut Rng, choices: &[u64]) -> Duration {
    Duration::from_millis(one_of(rng, choices))
}

impl Plan {
    pub fn draw(rng: &mut Rng) -> Self {
        let voters = one_of(rng, &[1, 2, 3, 3, 3, 3, 3, 3, 3, 3, 4, 4, 5, 5, 5, 6, 7]);
        let observers = one_of(rng, &[0, 0, 0, 0, 1, 1, 2]);
        let mut template = Config::new(ServerId(1), draw_roster(rng, voters, observers));
        template.adopts_edited_roster = rng.bool();
        template.peer_timeout = milliseconds(rng, &[300, 300, 500, 1000]);
        template.stall_timeout = template.peer_timeout + milliseconds(rng, &[200, 1000, 4000]);
        template.sync_timeout = template.stall_timeout * 2;
        template.snapshot_entries = one_of(rng, &[Some(3), Some(10), Some(30), None]);
        template.epoch_entries = one_of(rng, &[10, 40, 1 << 30, 1 << 30, 1 << 30]);
        template.backlog_bytes = one_of(rng, &[256, 4096, template.backlog_bytes]);

        let share = one_of(rng, &[48, 96, 192]);
        let mut faults: Vec<_> = FAULTS.iter().copied().filter(|_| rng.u8(..) < share).collect();
        faults.push(one_of(rng, FAULTS));
        let is_reckless = rng.u8(..8) == 0;
        if is_reckless {
            faults.extend([Fault::Wipe, Fault::Wipe, Fault::Rot]);
        }
        Self {
            is_reckless,
            is_besieged: rng.u8(..8) == 0,
            template,
            workload: Workload {
                clients: rng.usize(1..=4),
                think_time: milliseconds(rng, &[150, 400, 400]),
                session_timeout: milliseconds(rng, &[1000, 1000, 1800, 4000]),
                max_value_bytes: if rng.u8(..100) == 0 {
                    900_000
                } else {
                    one_of(rng, &[16, 3000])
                },
            },
            latency: milliseconds(rng, &[1, 1, 5, 30]),
            side_noise: one_of(rng, &[0, 0, 8, 24]),
            faults,
            trap_share: one_of(rng, &[0, 96, 192]),
            fault_interval: milliseconds(rng, &[150, 500, 1500]),
            calm: milliseconds(rng, &[0, 400, 400, 400]),
            storm: milliseconds(rng, &[1500, 3000, 5000]),
        }
    }
}

fn draw_roster(rng: &mut Rng, voters: u64, observers: u64) -> Roster {
    let (is_weighted, groups) = (rng.u8(..5) == 0, one_of(rng, &[1, 1, 1, 1, 2, 3]));
    let member = |id| {
        // The first voter keeps some weight, so that there is a quorum.
        let weight = if is_weighted { rng.u32(u32::from(id == 1)..=3) } else { 1 };
        let vote = (id <= voters).then_some(VotingPower { group: id % groups, weight });
        (id, Member { vote, ..Member::observer() })
    };
    roster((1..=voters + observers).map(member))
}
