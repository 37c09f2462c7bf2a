//! Three servers and the links between them.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use zab_core::protocol::{LinkId, Message};

use super::SERVERS;
use super::ledger::Ledger;
use super::server::{Input, Output, Server};
use super::shared::Shared;

/// A server, and its name for a link.
pub type Port = (usize, LinkId);

#[derive(Clone, Debug, Hash, PartialEq)]
pub struct World {
    pub servers: [Shared<Server>; SERVERS],
    /// Sorted by port.
    pub ends: Vec<End>,
    pub ledger: Shared<Ledger>,
}

/// One end of a link. It outlives the other for as long as its server has not noticed.
#[derive(Clone, Debug, Hash, PartialEq)]
pub struct End {
    pub port: Port,
    pub peer: Option<Port>,
    pub inbox: VecDeque<Shared<Message>>,
}

/// Millions of worlds are made of some thousands of servers, so each server takes each input once.
#[derive(Default)]
pub struct Memo(Mutex<Known>);

#[derive(Default)]
struct Known {
    servers: HashSet<Shared<Server>>,
    outcomes: HashMap<(Shared<Server>, Input), Outcome>,
}

type Outcome = (Shared<Server>, Arc<[Output]>);

impl Memo {
    fn outcome(&self, server: &Shared<Server>, input: Input) -> Outcome {
        let Known { servers, outcomes } = &mut *self.0.lock();
        let outcome = outcomes.entry((server.clone(), input)).or_insert_with_key(|(_, input)| {
            let (next, outputs) = server.after(input);
            let next = Shared::new(next);
            let next = servers.get(&next).cloned().unwrap_or(next);
            servers.insert(next.clone());
            (next, outputs.into())
        });
        outcome.clone()
    }
}

impl World {
    pub fn founded() -> Self {
        let servers = std::array::from_fn(|index| Shared::new(Server::founded(index)));
        Self { servers, ends: Vec::new(), ledger: Shared::new(Ledger::default()) }
    }

    pub fn ends_of(&self, server: usize) -> impl Iterator<Item = &End> {
        self.ends.iter().filter(move |end| end.port.0 == server)
    }

    pub fn end(&self, port: Port) -> Option<&End> {
        self.ends.iter().find(|end| end.port == port)
    }

    /// Whether the server has no write to finish, message to take or closed link to notice.
    pub fn is_at_rest(&self, server: usize) -> bool {
        self.servers[server].is_disk_idle()
            && self.ends_of(server).all(|end| end.inbox.is_empty() && end.peer.is_some())
    }

    pub fn apply(&mut self, memo: &Memo, server: usize, input: Input) {
        let (next, outputs) = memo.outcome(&self.servers[server], input);
        self.servers[server] = next;
        outputs.iter().for_each(|output| self.carry_out(memo, server, output));
    }

    pub fn receive(&mut self, memo: &Memo, port: Port) {
        let message = self.end_mut(port).and_then(|end| end.inbox.pop_front());
        self.apply(memo, port.0, Input::Receive(port.1, message.expect("a message is waiting")));
    }

    /// Closes one end, and tells its server.
    pub fn disconnect(&mut self, memo: &Memo, port: Port) {
        self.close(port);
        self.apply(memo, port.0, Input::LinkClosed(port.1));
    }

    pub fn close(&mut self, port: Port) {
        if let Some(other) = self.other_end_mut(port) {
            other.peer = None;
        }
        self.ends.retain(|end| end.port != port);
    }

    fn carry_out(&mut self, memo: &Memo, server: usize, output: &Output) {
        match *output {
            Output::Dial(link, to) => self.connect(memo, (server, link), to),
            Output::Send(link, ref message) => {
                if let Some(other) = self.other_end_mut((server, link)) {
                    other.inbox.push_back(message.clone());
                }
            }
            Output::Close(link) => self.close((server, link)),
            Output::Fact(ref fact) => {
                let mut ledger = Ledger::clone(&self.ledger);
                ledger.record(fact.clone());
                self.ledger = Shared::new(ledger);
            }
            Output::Accepted(_) => unreachable!("only a dial leads to this"),
        }
    }

    fn connect(&mut self, memo: &Memo, from: Port, to: usize) {
        let (next, outputs) = memo.outcome(&self.servers[to], Input::Accept(from.0));
        let [Output::Accepted(link)] = *outputs else { panic!("an accept led to {outputs:?}") };
        self.servers[to] = next;
        for (port, peer) in [(from, (to, link)), ((to, link), from)] {
            self.ends.push(End { port, peer: Some(peer), inbox: VecDeque::new() });
        }
        self.ends.sort_by_key(|end| end.port);
    }

    fn other_end_mut(&mut self, port: Port) -> Option<&mut End> {
        self.end_mut(self.end(port)?.peer?)
    }

    fn end_mut(&mut self, port: Port) -> Option<&mut End> {
        self.ends.iter_mut().find(|end| end.port == port)
    }
}
