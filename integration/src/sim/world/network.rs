//! Links that behave like TCP, a side lane that behaves worse, and the faults of networks.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use zab_core::ServerId;
use zab_core::protocol::{ChunkReader, LinkId, Message, SideMessage};

use super::{Ending, Event, World};
use crate::sim::agenda::up_to;
use crate::sim::{Application, Note};

/// A connection's number, and which of its two ends.
pub(super) type Socket = (u64, bool);

/// A link as its process has it.
pub(super) struct Link {
    socket: Socket,
    peer: ServerId,
    pub snapshot: ChunkReader,
}

pub(in crate::sim) struct Network {
    pub latency: Duration,
    /// Out of 256 side messages, how many are lost, and how many are repeated.
    pub side_noise: u8,
    sockets: BTreeMap<Socket, End>,
    connections: u64,
    /// Nothing passes from the first to the second. Links keep it, as TCP would, for later.
    cuts: BTreeSet<(ServerId, ServerId)>,
    holds: Vec<Hold>,
}

struct Hold {
    path: (ServerId, ServerId),
    is_held: fn(&Message) -> bool,
}

struct End {
    /// The sender of what arrives here, and the receiver.
    path: (ServerId, ServerId),
    link: Option<LinkId>,
    incoming: VecDeque<(Duration, Packet)>,
}

enum Packet {
    Open,
    Message(Message),
    Close,
}

impl Default for Network {
    fn default() -> Self {
        Self {
            latency: Duration::from_millis(1),
            side_noise: 0,
            sockets: BTreeMap::new(),
            connections: 0,
            cuts: BTreeSet::new(),
            holds: Vec::new(),
        }
    }
}

impl Network {
    fn is_blocked(&self, path: (ServerId, ServerId), packet: &Packet) -> bool {
        let holds = |hold: &Hold| matches!(packet, Packet::Message(it) if (hold.is_held)(it));
        self.cuts.contains(&path) || self.holds.iter().any(|hold| hold.path == path && holds(hold))
    }
}

fn far_end((number, side): Socket) -> Socket {
    (number, !side)
}

impl<A: Application> World<A> {
    pub(super) fn dial(&mut self, server: ServerId, link: LinkId, peer: ServerId) {
        let process = self.process(server);
        if process.is_stopping {
            return;
        }
        if process.replica.address_of(peer).is_none() {
            process.replica.on_link_closed(link);
            let was_listed = self.hosts[&server].listed.contains(&peer);
            assert!(!was_listed, "server {server} has forgotten where server {peer} listens");
            return self.schedule_turn(server);
        }
        self.network.connections += 1;
        let socket = (self.network.connections, false);
        let end = |path, link| End { path, link, incoming: VecDeque::new() };
        self.network.sockets.insert(socket, end((peer, server), Some(link)));
        self.network.sockets.insert(far_end(socket), end((server, peer), None));
        self.process(server)
            .links
            .insert(link, Link { socket, peer, snapshot: Default::default() });
        self.transmit(far_end(socket), Packet::Open);
    }

    pub(super) fn send(&mut self, server: ServerId, link: LinkId, message: Message) {
        let Some(&Link { socket, peer, .. }) = self.process(server).links.get(&link) else {
            return;
        };
        self.observe(server, &message);
        assert!(
            !matches!(message, Message::Ack(_) | Message::Progress(_)) || !self.is_swamped(server),
            "server {server} asks for more, with its backlog over the limit"
        );
        let host = &self.hosts[&server];
        let process = host.process.as_ref().expect("the server is running");
        let (end, to) =
            ((process.offered_epoch, process.new_leader_end), &self.hosts[&peer].stored);
        let rare = self.checker.check_message((server, &host.stored), (peer, to), end, &message);
        rare.into_iter().for_each(|path| self.coverage.reach(path));
        self.note(server, Note::Sent(peer, message.clone()));
        self.transmit(far_end(socket), Packet::Message(message));
    }

    pub(super) fn close(&mut self, server: ServerId, link: LinkId) {
        if let Some(Link { socket, .. }) = self.process(server).links.remove(&link) {
            self.network.sockets.remove(&socket);
            self.transmit(far_end(socket), Packet::Close);
        }
    }

    fn transmit(&mut self, to: Socket, packet: Packet) {
        let due = self.now + up_to(&mut self.rng, self.network.latency);
        let Some(end) = self.network.sockets.get_mut(&to) else { return };
        let due = end.incoming.back().map_or(due, |(last, _)| due.max(*last));
        end.incoming.push_back((due, packet));
        self.agenda.at(due, (end.path.1, None, Event::Arrival(to)));
    }

    /// Hands over one packet, so that a story can stop between any two.
    pub(super) fn on_arrival(&mut self, socket: Socket) {
        let Some(end) = self.network.sockets.get(&socket) else { return };
        let ((from, server), link) = (end.path, end.link);
        let is_ready =
            |(due, it): &(_, _)| *due <= self.now && !self.network.is_blocked(end.path, it);
        // To a machine that is off, the sender keeps trying.
        if self.hosts[&server].is_off || !end.incoming.front().is_some_and(is_ready) {
            return;
        }
        let end = self.network.sockets.get_mut(&socket).expect("it was just there");
        let (_, packet) = end.incoming.pop_front().expect("it is ready");
        let process = self.hosts.get_mut(&server).and_then(|host| host.process.as_mut());
        let owned = |link: &LinkId| {
            process.as_ref().and_then(|it| it.links.get(link)).is_some_and(|it| it.socket == socket)
        };
        match (packet, link.filter(owned), process) {
            (Packet::Open, _, Some(process)) => {
                let link = process.replica.on_link_accepted(from);
                process
                    .links
                    .insert(link, Link { socket, peer: from, snapshot: Default::default() });
                end.link = Some(link);
            }
            (Packet::Message(message), Some(link), Some(process)) => {
                match message {
                    Message::NewEpoch { epoch, .. } => process.offered_epoch = Some(epoch),
                    Message::NewLeader(end) => process.new_leader_end = Some(end),
                    _ => {}
                }
                process.replica.on_message(link, message.clone());
                self.observe(server, &message);
                self.note(server, Note::Received(from, message));
            }
            (Packet::Close, Some(link), Some(process)) => {
                process.links.remove(&link);
                process.replica.on_link_closed(link);
                self.network.sockets.remove(&socket);
            }
            _ => {
                self.network.sockets.remove(&socket);
                self.transmit(far_end(socket), Packet::Close);
            }
        }
        self.schedule_turn(server);
    }

    pub(super) fn drop_sockets(
        &mut self,
        server: ServerId,
        links: BTreeMap<LinkId, Link>,
        ending: Ending,
    ) {
        self.host(server).is_off = ending == Ending::PowerCut;
        for Link { socket, .. } in links.into_values() {
            // What was still in its own buffers goes with it.
            if let Some(far) = self.network.sockets.get_mut(&far_end(socket)) {
                far.incoming.truncate(self.rng.usize(..=2 * far.incoming.len()));
            }
            if ending == Ending::Kill {
                self.network.sockets.remove(&socket);
                self.transmit(far_end(socket), Packet::Close);
            }
        }
        if ending == Ending::Kill {
            for peer in self.servers().into_iter().filter(|peer| *peer != server) {
                self.reach_side(server, peer, Event::SideDisconnected(server));
            }
        }
    }

    pub(super) fn connect_side_lanes(&mut self, server: ServerId) {
        self.host(server).is_off = false;
        self.retransmit();
        for peer in self.servers() {
            if peer != server && self.replica(peer).is_some() {
                self.reach_side(server, peer, Event::SideConnected(server));
                self.reach_side(peer, server, Event::SideConnected(peer));
            }
        }
    }

    pub(super) fn notify(&mut self, from: ServerId, to: ServerId, message: SideMessage) {
        let noise = self.network.side_noise;
        if self.rng.u8(..) < noise {
            self.reach_side(from, to, Event::Side(from, Box::new(message.clone())));
        }
        if self.rng.u8(..) >= noise {
            self.reach_side(from, to, Event::Side(from, Box::new(message)));
        }
    }

    fn reach_side(&mut self, from: ServerId, to: ServerId, event: Event<A>) {
        if !self.network.cuts.contains(&(from, to)) && self.hosts.contains_key(&to) {
            let delay = up_to(&mut self.rng, self.network.latency);
            self.schedule(to, delay, event);
        }
    }

    /// Stops all traffic in one direction.
    pub fn cut(&mut self, from: ServerId, to: ServerId) {
        self.note(from, Note::Suffered(format!("cannot send to server {to}")));
        self.network.cuts.insert((from, to));
    }

    /// Stops all traffic between `group` and the other servers.
    pub fn partition(&mut self, group: &[ServerId]) {
        for outsider in self.servers().into_iter().filter(|id| !group.contains(id)) {
            for &insider in group {
                self.cut(insider, outsider);
                self.cut(outsider, insider);
            }
        }
    }

    /// Stalls a link at the first message for which `is_held` holds. The side lane goes on.
    pub fn hold(&mut self, from: ServerId, to: ServerId, is_held: fn(&Message) -> bool) {
        self.note(from, Note::Suffered(format!("its link to server {to} is held")));
        self.network.holds.push(Hold { path: (from, to), is_held });
    }

    /// Ends the cuts and holds among these servers.
    pub fn heal_among(&mut self, group: &[ServerId]) {
        self.note(group[0], Note::Suffered(format!("the network heals among {group:?}")));
        let stays = |(from, to): &(_, _)| !group.contains(from) || !group.contains(to);
        self.network.cuts.retain(stays);
        self.network.holds.retain(|hold| stays(&hold.path));
        self.retransmit();
    }

    /// Resets a server's connections. What was on its way is lost.
    pub fn reset_links(&mut self, server: ServerId) {
        self.note(server, Note::Suffered("its links are reset".into()));
        let is_its = |(_, end): &(_, &mut End)| end.path.0 == server || end.path.1 == server;
        let emptied = self.network.sockets.iter_mut().filter(is_its).map(|(socket, end)| {
            end.incoming.clear();
            *socket
        });
        for socket in emptied.collect::<Vec<_>>() {
            self.transmit(socket, Packet::Close);
        }
    }

    fn retransmit(&mut self) {
        for (socket, end) in &self.network.sockets {
            for (due, _) in &end.incoming {
                self.agenda.at(self.now.max(*due), (end.path.1, None, Event::Arrival(*socket)));
            }
        }
    }
}
