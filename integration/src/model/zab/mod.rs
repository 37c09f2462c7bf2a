//! Three production replicas, under an election that the checker controls.
//!
//! Safety never rests on the election, so the checker nominates whom it likes: stale servers and
//! rivals too. That covers every real election, and leaves little for time to do, since a timeout
//! closes links as a reset does.
//!
//! These keep the states few:
//!
//! - **Joins.** A nominee does nothing until a follower introduces itself, nor does that follower.
//!   So both nominations, the dial and FOLLOWERINFO are one step.
//! - **Restarts** are immediate. A server that is down is like one that is not nominated.
//! - **Requests** are submitted only where a server is serving. Elsewhere they just wait for that.
//! - **Symmetry.** Founded servers are alike, so the first join is always that of 1 to 0.

mod ledger;
mod parts;
mod properties;
mod server;
mod shared;
mod tests;
mod world;

use stateright::{Model, Property};
use zab_core::protocol::{Message, Write};
use zab_core::{Record, Role};

use super::Narrated;
use server::Input;
use world::{Memo, Port, World};

const SERVERS: usize = 3;

/// How many more times each thing may happen. A join or a hand-over starts at most one epoch.
#[derive(Clone, Copy, Debug, Default, Hash, PartialEq)]
struct Budget {
    joins: u8,
    requests: u8,
    resets: u8,
    crashes: u8,
    hand_overs: u8,
}

struct Zab {
    start: State,
    /// What the search must come across, to show that its bounds reach that far.
    milestones: Vec<Property<Self>>,
    memo: Memo,
}

#[derive(Clone, Debug, Hash, PartialEq)]
struct State {
    world: World,
    budget: Budget,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    Join {
        follower: usize,
        leader: usize,
    },
    Receive(Port),
    FinishWrite(usize),
    Submit(usize),
    HandOver(usize),
    /// One end gives up on a link. The other may yet receive any prefix of what was sent to it.
    Reset(Port),
    NoticeClosed(Port),
    Crash(usize),
}

impl Zab {
    /// Starts where server 1 has just introduced itself to server 0.
    fn from_founding(budget: Budget, milestones: Vec<Property<Self>>) -> Self {
        let start = State { world: World::founded(), budget };
        let mut model = Self { start, milestones, memo: Memo::default() };
        model.start =
            model.next_state(&model.start, Step::Join { follower: 1, leader: 0 }).unwrap();
        model
    }

    /// Starts where server 0 is established, with these followers, and all is quiet.
    fn led_by_0(followers: &[usize], budget: Budget, milestones: Vec<Property<Self>>) -> Self {
        let (mut world, memo) = (World::founded(), Memo::default());
        for &follower in followers {
            join(&mut world, &memo, follower, 0);
        }
        while let Some(server) = (0..SERVERS).find(|server| !world.is_at_rest(*server)) {
            let waiting = world.ends_of(server).find(|end| !end.inbox.is_empty());
            match waiting.map(|end| end.port) {
                Some(port) => world.receive(&memo, port),
                None => world.apply(&memo, server, Input::FinishWrite),
            }
        }
        Self { start: State { world, budget }, milestones, memo }
    }
}

impl Model for Zab {
    type State = State;
    type Action = Step;

    fn init_states(&self) -> Vec<State> {
        vec![self.start.clone()]
    }

    fn actions(&self, State { world, budget }: &State, steps: &mut Vec<Step>) {
        for (index, server) in world.servers.iter().enumerate() {
            let is_leading = server.role == Role::Leading;
            let mut offer = |is_possible: bool, step| steps.extend(is_possible.then_some(step));
            for follower in (0..SERVERS).filter(|follower| *follower != index) {
                let are_free = world.servers[follower].awaits_nomination()
                    && (is_leading || server.awaits_nomination());
                offer(budget.joins > 0 && are_free, Step::Join { follower, leader: index });
            }
            for end in world.ends_of(index) {
                offer(!end.inbox.is_empty(), Step::Receive(end.port));
                offer(end.peer.is_some() && budget.resets > 0, Step::Reset(end.port));
                offer(end.peer.is_none(), Step::NoticeClosed(end.port));
            }
            offer(!server.is_disk_idle(), Step::FinishWrite(index));
            offer(budget.requests > 0 && server.is_serving, Step::Submit(index));
            offer(budget.hand_overs > 0 && server.is_serving && is_leading, Step::HandOver(index));
            offer(budget.crashes > 0, Step::Crash(index));
        }
    }

    fn next_state(&self, state: &State, step: Step) -> Option<State> {
        let (mut next, memo) = (state.clone(), &self.memo);
        let State { world, budget } = &mut next;
        match step {
            Step::Join { follower, leader } => {
                budget.joins -= 1;
                join(world, memo, follower, leader)?;
            }
            Step::Receive(port) => world.receive(memo, port),
            Step::FinishWrite(server) => world.apply(memo, server, Input::FinishWrite),
            Step::Submit(server) => {
                budget.requests -= 1;
                world.apply(memo, server, Input::Submit);
            }
            Step::HandOver(server) => {
                budget.hand_overs -= 1;
                world.apply(memo, server, Input::HandOver);
            }
            Step::Reset(port) => {
                budget.resets -= 1;
                world.disconnect(memo, port);
            }
            Step::NoticeClosed(port) => world.disconnect(memo, port),
            Step::Crash(server) => {
                budget.crashes -= 1;
                state.world.ends_of(server).for_each(|end| world.close(end.port));
                world.apply(memo, server, Input::Restart);
            }
        }
        Some(next)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        [properties::safety(), self.milestones.clone()].concat()
    }
}

/// `None` if either server is pausing after three failed attempts in a row, which only ticks end.
fn join(world: &mut World, memo: &Memo, follower: usize, leader: usize) -> Option<()> {
    for (server, role) in [(leader, Role::Leading), (follower, Role::Following)] {
        world.apply(memo, server, Input::Nominate(leader));
        (world.servers[server].role == role).then_some(())?;
    }
    let port = world.ends_of(follower).last()?.peer?;
    world.receive(memo, port);
    Some(())
}

impl Narrated for Zab {
    fn narrate(&self, state: &State, step: &Step) -> String {
        let world = &state.world;
        let line = match *step {
            Step::Join { follower, leader } => format!("{follower} joins {leader}"),
            Step::Receive(port @ (server, link)) => {
                let message = match &*world.end(port).expect("it is open").inbox[0] {
                    Message::NewEpoch { epoch, .. } => format!("NewEpoch({epoch})"),
                    message => format!("{message:?}"),
                };
                format!("{server} receives on {link:?}: {message}")
            }
            Step::FinishWrite(server) => match &world.servers[server].disk.unfinished[0] {
                Write::SaveRecord(Record { accepted_epoch, current_epoch, .. }) => format!(
                    "{server} stores accepted epoch {accepted_epoch}, current epoch {current_epoch}"
                ),
                write => format!("{server} finishes {write:?}"),
            },
            Step::Submit(server) => format!("{server} is given a request"),
            Step::HandOver(server) => format!("{server} is told to hand over"),
            Step::Reset((server, link)) => format!("{server} loses {link:?}"),
            Step::NoticeClosed((server, link)) => format!("{server} finds {link:?} closed"),
            Step::Crash(server) => format!("{server} crashes and restarts"),
        };
        let next = self.next_state(state, *step).expect("the step was taken");
        match &next.world.ledger.failure {
            Some(why) if world.ledger.failure.is_none() => format!("{line}, and fails: {why}"),
            _ => line,
        }
    }
}
