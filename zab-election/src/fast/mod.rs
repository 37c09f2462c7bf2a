//! Fast Leader Election.

mod search;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;

use zab_core::{Candidacy, Election, ElectionOutput, Notification, Peer, ServerId, Stance};

use search::{Reaction, Search};

/// ZooKeeper's Fast Leader Election: everyone spreads the best vote that it knows, and each
/// server decides for itself once a quorum agrees with it.
///
/// Nothing is stored. A server that has settled never gives up its leader because another one is
/// looking, so a flapping server unseats nobody.
///
/// Votes can get through where links do not, so a nominee may fail every time. After a failure the
/// candidates therefore take turns, and each turn waits until the backers of the last are free to
/// vote. So the best member of a sound quorum soon has a turn at which that whole quorum is there.
#[derive(Clone, Debug, Default, Eq, Hash, PartialEq)]
pub struct FastLeaderElection {
    round: u64,
    /// The round in which this server was last the nominee.
    last_turn: u64,
    state: State,
    outputs: VecDeque<ElectionOutput>,
}

#[derive(Clone, Debug, Default, Eq, Hash, PartialEq)]
enum State {
    #[default]
    Silent,
    Looking(Box<Search>),
    Settled(Stance),
}

impl FastLeaderElection {
    fn notification(&self) -> Option<Notification> {
        let stance = match &self.state {
            State::Silent => return None,
            State::Looking(search) => search.stance(),
            State::Settled(stance) => stance.clone(),
        };
        Some(Notification { round: self.round, stance })
    }

    fn tell_everyone(&mut self) {
        self.outputs.extend(self.notification().map(ElectionOutput::Broadcast));
    }

    fn answer(&mut self, to: ServerId) {
        self.outputs.extend(self.notification().map(|answer| ElectionOutput::Send(to, answer)));
    }

    fn try_to_decide(&mut self) {
        let State::Looking(search) = &mut self.state else { return };
        if let Some(nominee) = search.decide() {
            self.state = State::Settled(search.stance_under(nominee));
            self.tell_everyone();
            self.outputs.push_back(ElectionOutput::Nominate(nominee));
        }
    }
}

impl Election for FastLeaderElection {
    fn start(&mut self, candidacy: Candidacy) {
        self.round = self.round.saturating_add(1);
        let interrupted = match std::mem::take(&mut self.state) {
            State::Looking(search) => Some(search),
            _ => None,
        };
        self.state = State::Looking(Box::new(Search::new(candidacy, self.last_turn, interrupted)));
        self.tell_everyone();
        self.try_to_decide();
    }

    fn settle(&mut self, stance: Option<Stance>) {
        if let Some(Stance::Leading { .. }) = stance {
            self.last_turn = self.round;
        }
        let state = stance.map_or(State::Silent, State::Settled);
        if state != self.state {
            self.state = state;
            self.tell_everyone();
        }
    }

    fn on_notification(&mut self, from: Peer, Notification { round, stance }: Notification) {
        let reaction = match (&mut self.state, stance) {
            (State::Looking(search), Stance::Looking(vote)) => {
                let order = round.cmp(&self.round);
                self.round = self.round.max(round);
                search.on_looking(from, order, vote)
            }
            (State::Looking(search), settled) => {
                search.on_settled(from, round == self.round, settled);
                Reaction::None
            }
            (_, Stance::Looking(_)) => Reaction::Answer,
            _ => Reaction::None,
        };
        match reaction {
            Reaction::None => {}
            Reaction::Answer => self.answer(from.id),
            Reaction::TellEveryone => self.tell_everyone(),
            Reaction::StartOver => {
                self.round = self.round.saturating_add(1);
                self.tell_everyone();
            }
        }
        self.try_to_decide();
    }

    fn on_peer_heard(&mut self, peer: ServerId) {
        self.answer(peer);
    }

    fn on_tick(&mut self) {
        let is_repeat_due = match &mut self.state {
            State::Looking(search) => search.on_tick(self.round),
            // A nominee's wait is short, and its backers may be waiting for its word.
            state => matches!(state, State::Settled(Stance::Leading { established: false, .. })),
        };
        if is_repeat_due {
            self.tell_everyone();
        }
        self.try_to_decide();
    }

    fn poll(&mut self) -> Option<ElectionOutput> {
        self.outputs.pop_front()
    }
}
