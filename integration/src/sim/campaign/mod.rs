//! Runs drawn from seeds: an ensemble, clients and a storm of faults, and then the demand that
//! it all recovers.

mod faults;
mod operator;
mod plan;
mod siege;
mod traps;

use std::time::Duration;

use fastrand::Rng;
use zab_core::ServerId;

use super::agenda::{Agenda, up_to};
use super::zookeeper::ZooKeeper;
use super::{Coverage, World};
use faults::Repair;
use operator::Change;
use plan::Plan;
use siege::Turns;
use traps::Trap;

/// How long, on the virtual clock, a quorum may take to commit and the ensemble to converge,
/// unless [elections](Run::longest_elections) may take longer.
const PATIENCE: Duration = Duration::from_secs(60);
const CHECK_INTERVAL: Duration = Duration::from_millis(50);

/// What a run came to.
#[derive(Debug, Eq, PartialEq)]
pub struct Outcome {
    /// The rare paths that it reached.
    pub coverage: Coverage,
    /// How many events it took.
    pub steps: u64,
    /// How long it lasted on the virtual clock.
    pub duration: Duration,
}

/// The command that replays a seed with its trace.
pub fn replay_command(seed: u64) -> String {
    format!("cargo run --profile simulation -p integration --bin simulate -- --replay {seed}")
}

/// Plays one seed.
///
/// # Panics
/// If a guarantee is broken, or the ensemble does not recover.
pub fn run(seed: u64, is_traced: bool) -> Outcome {
    let mut rng = Rng::with_seed(seed);
    let plan = Plan::draw(&mut rng);
    let clients =
        ZooKeeper::new(rng.u64(..), &plan.workload, plan.template.peer_timeout, is_traced);
    let mut world = World::new(rng.u64(..), clients);
    if is_traced {
        println!("{plan:#?}");
        world.print_trace();
    }
    let mut run = Run {
        world,
        rng,
        plan,
        repairs: Agenda::default(),
        traps: Vec::new(),
        change: None,
        turns: None,
        steps: 0,
    };
    run.set_up();
    run.storm();
    if run.plan.is_reckless {
        run.watch_recovery();
    } else {
        run.require_commit_by_one_quorum();
        run.require_convergence();
    }
    Outcome { duration: run.world.now(), coverage: run.world.coverage, steps: run.steps }
}

struct Run {
    world: World<ZooKeeper>,
    rng: Rng,
    plan: Plan,
    /// When each fault ends, if the storm lasts that long.
    repairs: Agenda<Repair>,
    traps: Vec<Trap>,
    change: Option<Change>,
    turns: Option<Turns>,
    steps: u64,
}

impl Run {
    fn set_up(&mut self) {
        self.world.network.latency = self.plan.latency;
        self.world.network.side_noise = self.plan.side_noise;
        self.configure_all(&self.plan.template.roster.clone());
        for server in self.world.servers() {
            self.world.start(server);
        }
    }

    fn storm(&mut self) {
        let mut next_fault = self.plan.calm;
        let end = self.plan.calm + self.plan.storm;
        while self.world.now() < end {
            let repair = self.repairs.next_time().unwrap_or(Duration::MAX);
            let due = next_fault.min(repair).min(self.world.now() + CHECK_INTERVAL);
            if !self.step(due) {
                if due == repair {
                    let repair = self.repairs.pop().expect("it has a time");
                    self.repair(repair);
                } else if due == next_fault {
                    self.inject_fault();
                    next_fault += up_to(&mut self.rng, self.plan.fault_interval);
                } else {
                    self.supervise();
                    self.pursue_change();
                }
            }
        }
        self.traps.clear();
    }

    /// Heals one quorum of intact voters, and leaves every other fault in place.
    fn require_commit_by_one_quorum(&mut self) {
        if self.world.checker.possible_memberships().is_empty() {
            return; // Founding takes everyone.
        }
        let (mut quorum, mut probes) = (Vec::new(), Vec::new());
        if self.plan.is_besieged {
            self.besiege(&mut quorum);
        }
        let patience = PATIENCE.max(self.longest_elections());
        self.await_condition(patience, "a healed quorum commits nothing", |run| {
            // A change of membership may begin meanwhile, and need more servers.
            if run.extend_to_intact_quorum(&mut quorum) {
                run.heal(&quorum);
                run.turns = None;
            }
            run.restart(&quorum);
            for server in run.world.servers() {
                let life = (server, run.world.hosts[&server].life);
                if run.world.replica(server).is_some() && probes.iter().all(|(it, _)| *it != life) {
                    probes.push((life, run.world.submit(server, b"")));
                }
            }
            probes.iter().any(|&((server, life), probe)| {
                run.world.hosts[&server].life == life
                    && run.world.replica(server).is_some_and(|it| it.finished_requests() >= probe)
            })
        });
        self.turns = None;
    }

    /// Every server may have a turn as nominee, and fail by a timeout, before the one that can
    /// succeed. That one's first turn may come before the quorum is whole, so there can be two laps.
    fn longest_elections(&self) -> Duration {
        let config = &self.plan.template;
        let turn = config.sync_timeout + 3 * config.peer_timeout + 5 * config.heartbeat;
        turn * 2 * self.world.servers().len() as u32
    }

    /// Without an intact quorum the ensemble may stay down, but whatever it does must be safe.
    fn watch_recovery(&mut self) {
        let everyone = self.world.servers();
        self.heal(&everyone);
        self.restart(&everyone);
        self.run_for(4 * self.plan.template.peer_timeout);
    }

    fn require_convergence(&mut self) {
        let everyone = self.world.servers();
        self.heal(&everyone);
        self.world.application.begin_audit();
        self.await_condition(PATIENCE, "the healed ensemble does not converge", |run| {
            run.restart(&everyone);
            run.restart_stale();
            run.pursue_change();
            run.change.is_none() && run.world.application.is_audit_done() && run.has_converged()
        });
    }

    /// Whether every member is admitted, serves one leader and has delivered all that there is.
    fn has_converged(&self) -> bool {
        let Some(leader) = self.world.leader() else { return false };
        let (membership, end) =
            (self.world.status(leader).membership, self.world.checker.delivered_anywhere());
        membership.next.is_none()
            && membership.current.0.keys().all(|id| {
                self.world.hosts[id].process.as_ref().is_some_and(|process| {
                    let (replica, status) = (&process.replica, process.replica.status());
                    (status.serving, status.leader, replica.delivered())
                        == (true, Some(leader), end)
                        && replica.finished_requests() == process.submitted
                })
            })
    }

    fn heal(&mut self, servers: &[ServerId]) {
        self.world.heal_among(servers);
        self.world.network.latency = self.plan.latency;
        for &server in servers {
            self.world.mend_disk(server);
            self.world.set_apply_time(server, Duration::ZERO);
            self.world.resume(server);
        }
    }

    fn restart(&mut self, servers: &[ServerId]) {
        servers.iter().for_each(|server| self.world.start(*server));
    }

    fn await_condition(
        &mut self,
        patience: Duration,
        failure: &str,
        mut condition: impl FnMut(&mut Self) -> bool,
    ) {
        let deadline = self.world.now() + patience;
        while !condition(self) {
            assert!(self.world.now() < deadline, "liveness: {failure}");
            self.run_for(CHECK_INTERVAL);
        }
    }

    fn run_for(&mut self, duration: Duration) {
        let end = self.world.now() + duration;
        while self.step(end) {}
    }

    /// Returns false once nothing is left before `deadline`.
    fn step(&mut self, deadline: Duration) -> bool {
        let Some(notes) = self.world.step(deadline) else { return false };
        self.steps += 1;
        self.turns.iter_mut().for_each(|turns| turns.count(notes));
        let sprung = notes.iter().find_map(|(server, note)| {
            Some((*server, self.traps.iter().position(|trap| trap.is_sprung_by(note))?))
        });
        if let Some((server, index)) = sprung {
            let trap = self.traps.swap_remove(index);
            // The deepest bugs need the recovery from one fault to be cut short by the next.
            if self.rng.u8(..) < self.plan.trap_share {
                let fault = if self.rng.bool() { trap.fault } else { self.any_fault() };
                self.traps.push(Trap::draw(&mut self.rng, fault));
            }
            self.strike(trap.fault, server);
        }
        true
    }
}
