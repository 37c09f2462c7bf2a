//! The hardest case for an election: all servers outside the one sound quorum are up and voting,
//! and none of them can lead.

use zab_core::ServerId;

use super::Run;
use super::faults::Fault::{self, *};
use crate::sim::agenda::up_to;

const COMPLICATIONS: &[Fault] = &[OneWayCut, PartialPartition, SlowDisk, StalledDisk, SlowApply];

impl Run {
    /// Chooses and heals the quorum.
    pub(super) fn besiege(&mut self, quorum: &mut Vec<ServerId>) {
        let everyone = self.world.servers();
        self.heal(&everyone);
        self.restart(&everyone);
        for &server in &everyone {
            self.strike(StalledLinks, server);
            self.world.reset_links(server);
        }
        // Meanwhile the sound servers fail as nominees too, and all fall out of step.
        let end = self.world.now() + up_to(&mut self.rng, 4 * self.plan.template.sync_timeout);
        while self.step(end) {}

        self.extend_to_intact_quorum(quorum);
        for outsider in everyone.into_iter().filter(|server| !quorum.contains(server)) {
            if let Some(fault) = COMPLICATIONS.get(self.rng.usize(..2 * COMPLICATIONS.len())) {
                self.strike(*fault, outsider);
            }
        }
        self.heal(quorum);
    }
}
