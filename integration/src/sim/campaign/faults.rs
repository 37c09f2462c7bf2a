//! What can go wrong, and how it ends.

use std::time::Duration;

use zab_core::ServerId;
use zab_core::protocol::Message;

use super::Run;
use super::traps::Trap;
use crate::sim::Ending;
use crate::sim::agenda::up_to;

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Kill,
    PowerCut,
    PowerCutEverywhere,
    PowerCutWithinACall,
    PowerCutWithinACatchUp,
    Reboot,
    Terminate,
    Pause,
    SlowApply,
    IoError,
    FullDisk,
    SlowDisk,
    StalledDisk,
    Wipe,
    Rot,
    ResetLinks,
    StalledLink,
    StalledLinks,
    StalledDiscovery,
    Deposal,
    Delay,
    Isolation,
    Partition,
    OneWayCut,
    PartialPartition,
    ClockJump,
    HandOver,
    Reconfiguration,
    LostReconfiguration,
    BrokenClientConnection,
    StrandedClient,
}

use Fault::*;

#[rustfmt::skip]
pub const FAULTS: &[Fault] = &[
    Kill, PowerCut, PowerCutEverywhere, PowerCutWithinACall, PowerCutWithinACatchUp, Reboot,
    Terminate, Pause, SlowApply, IoError, FullDisk, SlowDisk, StalledDisk, Wipe, Rot, ResetLinks,
    StalledLink, StalledLinks, StalledDiscovery, Deposal, Delay, Isolation, Partition, OneWayCut,
    PartialPartition, ClockJump, HandOver, Reconfiguration, LostReconfiguration,
    BrokenClientConnection, StrandedClient,
];

pub enum Repair {
    Start(ServerId),
    Terminate(ServerId),
    Resume(ServerId),
    MendDisk(ServerId),
    SpeedUp(ServerId),
    HealAmong(Vec<ServerId>),
    EndDelay,
}

impl Run {
    pub(super) fn inject_fault(&mut self) {
        let fault = self.any_fault();
        if self.rng.u8(..) < self.plan.trap_share {
            self.traps.push(Trap::draw(&mut self.rng, fault));
        } else {
            let special = match self.rng.u8(..3) {
                0 => self.world.leader(),
                1 => self.world.application.server_of_lock_holder(),
                _ => None,
            };
            let server = special.unwrap_or_else(|| self.any_server());
            self.strike(fault, server);
        }
    }

    pub(super) fn strike(&mut self, fault: Fault, server: ServerId) {
        let (other, everyone, now) = (self.any_server(), self.world.servers(), self.world.now());
        let is_running = self.world.replica(server).is_some();
        let is_expendable = matches!(fault, Wipe | Rot) && self.can_lose(server);
        let (world, rng) = (&mut self.world, &mut self.rng);
        let repair = match fault {
            Kill | PowerCut => {
                world.crash(server, if let Kill = fault { Ending::Kill } else { Ending::PowerCut });
                Repair::Start(server)
            }
            PowerCutEverywhere => {
                return everyone.into_iter().for_each(|it| self.strike(PowerCut, it));
            }
            Reboot => {
                world.crash(server, Ending::PowerCut);
                return world.start(server);
            }
            SlowApply => {
                world.set_apply_time(server, Duration::from_millis(rng.u64(10..300)));
                Repair::SpeedUp(server)
            }
            Terminate if is_running => {
                world.terminate(server);
                Repair::Start(server)
            }
            Pause => {
                world.pause(server);
                Repair::Resume(server)
            }
            PowerCutWithinACall | IoError => {
                let ending = if let IoError = fault { Ending::Kill } else { Ending::PowerCut };
                return world.fail_disk(server, rng.u64(..24) >> rng.u32(..3), ending);
            }
            PowerCutWithinACatchUp => {
                self.traps.push(Trap::before_history_is_replaced(PowerCutWithinACall));
                return self.strike(Isolation, server);
            }
            FullDisk => {
                world.fill_disk(server, rng.u64(..8192));
                Repair::MendDisk(server)
            }
            SlowDisk => {
                world.host(server).disk_latency = Duration::from_millis(rng.u64(10..300));
                Repair::MendDisk(server)
            }
            StalledDisk => {
                world.stall_disk(server, |_| true);
                Repair::MendDisk(server)
            }
            Wipe if is_expendable => {
                world.wipe(server);
                Repair::Start(server)
            }
            Rot if is_expendable && is_running => {
                let files = world.files(server);
                world.rot(
                    server,
                    &files[rng.usize(..files.len())],
                    rng.u64(..32_768) >> rng.u32(..4),
                );
                Repair::Terminate(server)
            }
            ResetLinks => return world.reset_links(server),
            StalledLink => {
                let other = world.leader().filter(|leader| *leader != server).unwrap_or(other);
                let (from, to) = if rng.bool() { (server, other) } else { (other, server) };
                world.hold(from, to, |_| true);
                Repair::HealAmong(vec![server, other])
            }
            // As when a firewall lets votes through but not links, or a path drops large packets.
            StalledLinks => {
                let is_bulk = |it: &Message| matches!(it, Message::Propose { .. });
                let is_held = if rng.u8(..4) == 0 { is_bulk } else { |_: &Message| true };
                let outward_share = [0, 1, 2][rng.usize(..3)];
                for &peer in &everyone {
                    let is_outward = rng.u8(..2) < outward_share;
                    let (from, to) = if is_outward { (server, peer) } else { (peer, server) };
                    world.hold(from, to, is_held);
                }
                Repair::HealAmong(everyone)
            }
            // The next nominee waits for promises, and gets some from servers that come late.
            StalledDiscovery => {
                for &to in everyone.iter().filter(|it| **it != server && rng.u8(..4) > 0) {
                    for &from in &everyone {
                        world.hold(from, to, |it| matches!(it, Message::NewEpoch { .. }));
                    }
                }
                if rng.bool() {
                    self.traps.push(Trap::as_a_promise_is_stored(Reboot));
                }
                let leader = world.leader().unwrap_or(server);
                if world.replica(leader).is_some() {
                    world.submit(leader, b"");
                }
                world.reset_links(leader);
                Repair::HealAmong(everyone)
            }
            // If it leads, its followers move on at once, and it is the last to know.
            Deposal => {
                everyone.iter().for_each(|peer| world.cut(*peer, server));
                world.reset_links(server);
                if world.replica(other).is_some() {
                    world.submit(other, b"");
                }
                Repair::HealAmong(everyone)
            }
            Delay => {
                world.network.latency = Duration::from_millis(rng.u64(20..400));
                Repair::EndDelay
            }
            Isolation | Partition => {
                let is_with_it =
                    |it: &ServerId| *it == server || matches!(fault, Partition) && rng.bool();
                world.partition(&everyone.iter().copied().filter(is_with_it).collect::<Vec<_>>());
                Repair::HealAmong(everyone)
            }
            OneWayCut => {
                let is_outward = rng.bool();
                for &peer in everyone.iter().filter(|it| **it == other || rng.bool()) {
                    if is_outward { world.cut(server, peer) } else { world.cut(peer, server) }
                }
                Repair::HealAmong(everyone)
            }
            PartialPartition => {
                world.cut(server, other);
                world.cut(other, server);
                Repair::HealAmong(vec![server, other])
            }
            ClockJump => return world.application.jump_clock(server, rng.i64(-1 << 32..1 << 32)),
            HandOver if is_running => {
                let successor = rng.bool().then_some(other);
                return drop(world.call(server, |replica| replica.hand_over(successor)));
            }
            Reconfiguration => return self.begin_change(),
            LostReconfiguration => {
                self.traps.push(Trap::as_a_change_is_proposed(Deposal));
                return self.begin_change();
            }
            BrokenClientConnection => return world.application.break_a_connection(now),
            StrandedClient => return world.application.strand_a_client(now),
            Terminate | Wipe | Rot | HandOver => return,
        };
        // A write just now is the likeliest to end up on a minority.
        if self.world.replica(server).is_some() {
            self.world.submit(server, b"");
        }
        self.repair_later(repair);
    }

    pub(super) fn repair_later(&mut self, repair: Repair) {
        let longest = Duration::from_millis([20, 500, 4000, 12_000][self.rng.usize(..4)]);
        self.repairs.at(self.world.now() + up_to(&mut self.rng, longest), repair);
    }

    pub(super) fn repair(&mut self, repair: Repair) {
        match repair {
            Repair::Start(server) => self.world.start(server),
            Repair::Terminate(server) => self.strike(Terminate, server),
            Repair::Resume(server) => self.world.resume(server),
            Repair::MendDisk(server) => self.world.mend_disk(server),
            Repair::SpeedUp(server) => self.world.set_apply_time(server, Duration::ZERO),
            Repair::HealAmong(servers) => self.world.heal_among(&servers),
            Repair::EndDelay => self.world.network.latency = self.plan.latency,
        }
    }

    /// Now and then restarts a server that is down, as those that stop by themselves need.
    pub(super) fn supervise(&mut self) {
        let server = self.any_server();
        if self.rng.u8(..4) == 0 {
            self.world.start(server);
        }
    }

    pub(super) fn any_fault(&mut self) -> Fault {
        self.plan.faults[self.rng.usize(..self.plan.faults.len())]
    }

    pub(super) fn any_server(&mut self) -> ServerId {
        self.rng.choice(self.world.servers()).expect("there are servers")
    }
}
