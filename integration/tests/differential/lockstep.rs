//! Doing the same to both sides, and comparing what comes back.

use std::fmt::Debug;

use integration::client;

use crate::answer::{Answer, code};
use crate::call::*;
use crate::coverage::{Coverage, Goal};
use crate::differences::{self, Differences, Excuse, Planned};
use crate::side::{CLIENTS, Handshake, Intent, Side};

/// How the two sides differ, or how one of them broke the protocol.
pub type Result<T> = std::result::Result<T, String>;

const SIDES: [&str; 2] = ["reference", "candidate"];

pub struct Lockstep {
    /// The reference, then the candidate.
    sides: [Side; 2],
    pub differences: Differences,
    pub coverage: Coverage,
    /// What has been sent since this was last cleared, and the outcomes.
    pub transcript: Vec<String>,
    /// For each client that is connected, the zxid in its last reply.
    last_zxids: [Option<i64>; CLIENTS],
}

impl Lockstep {
    pub fn new(reference: Side, candidate: Side) -> Self {
        let (differences, coverage, transcript, last_zxids) = Default::default();
        Self { sides: [reference, candidate], differences, coverage, transcript, last_zxids }
    }

    pub fn is_standalone(&self) -> bool {
        self.sides.iter().all(Side::is_standalone)
    }

    pub fn candidate_is_ours(&self) -> bool {
        !self.sides[1].is_old
    }

    pub fn is_connected(&self, client: usize) -> bool {
        self.last_zxids[client].is_some()
    }

    /// If the client is connected, a handshake that succeeds must close that connection.
    pub fn connect(&mut self, client: usize, handshake: Handshake) -> Result<()> {
        self.settle(client, None)?;
        self.transcript.push(format!("client {client}: {handshake:?}"));
        let welcomes = self.on_both(|side| side.connect(client, handshake))?;
        compare("the handshake", &welcomes[0], &welcomes[1])?;
        let is_accepted = welcomes[0].as_ref().is_some_and(|welcome| welcome.session != 0);
        self.coverage.reach(Goal::Handshake(handshake.intent, is_accepted));
        if is_accepted {
            self.differences.forget_connection(client);
            self.last_zxids[client] = Some(0);
            let has_resumed = handshake.intent == Intent::Resume;
            self.settle(client, has_resumed.then_some(Excuse::FirstAfterResuming))?;
        }
        Ok(())
    }

    /// See [`Side::hang_up`].
    pub fn hang_up(&mut self, client: usize, last_bytes: &[u8]) -> Result<()> {
        self.settle(client, None)?;
        self.transcript.push(format!("client {client}: hangs up after {last_bytes:?}"));
        self.on_both(|side| side.hang_up(client, last_bytes))?;
        self.disconnected(client);
        Ok(())
    }

    /// Pipelines a client's requests, of which only the last may end the connection.
    pub fn send(&mut self, client: usize, calls: Vec<Call>) -> Result<Vec<(Call, Answer)>> {
        let ends_session = calls.last().is_some_and(|call| call.op == CLOSE_SESSION);
        if ends_session {
            self.settle_all(None)?;
        } else if !self.is_standalone() {
            self.settle(client, None)?;
        }
        let mut exchanges = Vec::new();
        for flight in self.differences.plan(client, calls) {
            let answers = self.fly(client, &flight)?;
            exchanges.extend(flight.into_iter().map(|planned| planned.call).zip(answers));
        }
        if ends_session {
            self.settle_all(Some(Excuse::FirstAfterSessionEnd))?;
        }
        Ok(exchanges)
    }

    /// Lets the client's server catch up, and collects the events that are due.
    fn settle(&mut self, client: usize, excuse: Option<Excuse>) -> Result<()> {
        if self.is_connected(client) {
            self.fly(client, &[Planned::excused(Call::at(SYNC, "/"), excuse)])?;
        }
        Ok(())
    }

    fn settle_all(&mut self, excuse: Option<Excuse>) -> Result<()> {
        (0..CLIENTS).try_for_each(|client| self.settle(client, excuse))
    }

    fn fly(&mut self, client: usize, flight: &[Planned]) -> Result<Vec<Answer>> {
        if flight.is_empty() {
            return Ok(Vec::new());
        }
        let first_line = self.transcript.len();
        self.transcript.extend(flight.iter().enumerate().map(|(index, planned)| match index {
            0 => format!("client {client}: {:?}", planned.call),
            _ => format!("        + {:?}", planned.call),
        }));
        self.on_both(|side| side.send(client, flight))?;
        let [mut reference, mut candidate] = self.on_both(|side| {
            flight
                .iter()
                .map(|planned| side.receive(client, planned))
                .collect::<client::Result<Vec<_>>>()
        })?;
        if self.candidate_is_ours() {
            self.check_zxids_of_events(client, flight, &candidate)?;
        }
        for answers in [&mut reference, &mut candidate] {
            flight
                .iter()
                .zip(answers)
                .for_each(|(planned, answer)| differences::level(planned, answer));
        }
        let mut repairs = Vec::new();
        if self.sides[0].is_old && self.candidate_is_ours() {
            repairs = self.differences.reconcile(flight, &mut reference, &candidate);
        }
        for (index, Planned { call, .. }) in flight.iter().enumerate() {
            let answer = &reference[index];
            self.transcript[first_line + index] += &format!(" -> {}", summary(answer));
            if *answer != candidate[index] {
                return compare(&format!("{call:?}"), answer, &candidate[index])
                    .map(|()| Vec::new());
            }
            self.coverage.record(call, answer);
        }
        if flight
            .last()
            .zip(reference.last())
            .is_some_and(|(last, answer)| closes(&last.call, answer))
        {
            self.on_both(|side| side.await_close(client))?;
            self.disconnected(client);
        } else {
            self.fly(client, &repairs)?;
        }
        Ok(reference)
    }

    /// An event carries a zxid later than the last reply's and no later than the next one's,
    /// unless setWatches made it up.
    fn check_zxids_of_events(
        &mut self,
        client: usize,
        flight: &[Planned],
        answers: &[Answer],
    ) -> Result<()> {
        let last = self.last_zxids[client].as_mut().expect("the client is connected");
        for (Planned { call, .. }, Answer { events, reply }) in flight.iter().zip(answers) {
            let next = reply.as_ref().map(|reply| reply.zxid).filter(|&zxid| zxid > 0);
            let restores = matches!(call.op, SET_WATCHES | SET_WATCHES2);
            let zxids: Vec<i64> = events
                .iter()
                .map(|event| event.zxid)
                .filter(|&zxid| zxid != -1 || !restores)
                .collect();
            let possible = *last + 1..=next.unwrap_or(i64::MAX);
            if !zxids.is_sorted() || !zxids.iter().all(|zxid| possible.contains(zxid)) {
                return Err(format!("before {call:?}, zxids in {possible:?} were due: {events:?}"));
            }
            *last = next.unwrap_or(*last);
        }
        Ok(())
    }

    fn disconnected(&mut self, client: usize) {
        self.last_zxids[client] = None;
        self.differences.forget_connection(client);
    }

    fn on_both<T>(
        &mut self,
        mut act: impl FnMut(&mut Side) -> client::Result<T>,
    ) -> Result<[T; 2]> {
        let mut on = |index: usize| {
            act(&mut self.sides[index]).map_err(|error| format!("{}: {error}", SIDES[index]))
        };
        Ok([on(0)?, on(1)?])
    }
}

fn closes(call: &Call, answer: &Answer) -> bool {
    matches!(answer.error(), None | Some(code::AUTH_FAILED))
        || call.op == CLOSE_SESSION
        || !call.op.is_known()
}

fn compare<T: Debug + PartialEq>(what: &str, reference: &T, candidate: &T) -> Result<()> {
    if reference == candidate {
        return Ok(());
    }
    Err(format!(
        "the answers differ to {what}\n{}: {reference:?}\n{}: {candidate:?}",
        SIDES[0], SIDES[1]
    ))
}

fn summary(answer: &Answer) -> String {
    let events =
        answer.events.iter().map(|event| format!("event {} on {:?}, ", event.kind, event.path));
    let outcome = match &answer.reply {
        Some(reply) => format!("error {}, zxid {}", reply.error, reply.zxid),
        None => "closed".into(),
    };
    events.chain([outcome]).collect()
}
