//! The hardest case for an election: all servers outside the one sound quorum are up and voting,
//! and none of them can lead.

use std::collections::{BTreeMap, BTreeSet};

use zab_core::ServerId;
use zab_core::protocol::{Departure, Report};

use super::Run;
use super::faults::Fault::{self, *};
use crate::sim::agenda::up_to;
use crate::sim::{Note, Phase};

const COMPLICATIONS: &[Fault] = &[OneWayCut, PartialPartition, SlowDisk, StalledDisk, SlowApply];

/// How often each server has failed as nominee since a quorum was healed. A livelock that chance
/// ends after a few rounds would meet any deadline, but shows here.
pub struct Turns {
    failed: BTreeMap<ServerId, u32>,
    /// The end of a role that has reached broadcast is no failed turn.
    in_broadcast: BTreeSet<ServerId>,
}

impl Turns {
    /// One in each of [two laps](Run::longest_elections).
    const MOST: u32 = 2;

    pub fn count(&mut self, notes: &[(ServerId, Note)]) {
        for (server, note) in notes {
            match note {
                Note::Reported(Report::Established(_)) => {
                    self.in_broadcast.insert(*server);
                }
                Note::Reported(Report::Departed(why)) => {
                    let has_failed =
                        !self.in_broadcast.remove(server) && *why == Departure::NoQuorum;
                    let failed = self.failed.entry(*server).or_default();
                    *failed += u32::from(has_failed);
                    assert!(*failed <= Self::MOST, "liveness: server {server} takes others' turns");
                }
                _ => {}
            }
        }
    }
}

impl Run {
    /// Chooses and heals the quorum.
    pub(super) fn besiege(&mut self, quorum: &mut Vec<ServerId>) {
        let everyone = self.world.servers();
        self.heal(&everyone);
        self.restart(&everyone);
        self.run_for(2 * self.plan.template.peer_timeout);
        self.extend_to_intact_quorum(quorum);
        // All of the quorum but one miss a write, so that only that one can lead it.
        if let Some(leader) = self.world.leader() {
            quorum.iter().skip(1).for_each(|server| self.world.partition(&[*server]));
            self.world.submit(leader, b"");
            self.run_for(self.plan.template.heartbeat);
            self.world.heal_among(&everyone);
        }
        for &server in &everyone {
            self.strike(StalledLinks, server);
            self.world.reset_links(server);
        }
        // Meanwhile the sound servers fail as nominees too, and all fall out of step.
        let duration = up_to(&mut self.rng, 4 * self.plan.template.sync_timeout);
        self.run_for(duration);

        for outsider in everyone.into_iter().filter(|server| !quorum.contains(server)) {
            if let Some(fault) = COMPLICATIONS.get(self.rng.usize(..2 * COMPLICATIONS.len())) {
                self.strike(*fault, outsider);
            }
        }
        self.heal(quorum);
        let is_in_broadcast = |id: &ServerId| self.world.phase(*id) == Some(Phase::Broadcast);
        let in_broadcast = self.world.servers().into_iter().filter(is_in_broadcast).collect();
        // A lost vote can cost any server its turn.
        self.turns =
            (self.plan.side_noise == 0).then_some(Turns { failed: BTreeMap::new(), in_broadcast });
    }
}
