//! What a run has reached, and what it must.

use std::collections::BTreeMap;

use crate::answer::{Answer, ERROR, Part, code::*};
use crate::call::*;
use crate::setup::Settings;
use crate::side::Intent;

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Goal {
    /// A request had this outcome.
    Reply(Op, i32),
    /// A step of a multi or a multiRead did.
    Step(Op, i32),
    /// The server closed the connection in place of a reply.
    Closed(Op),
    /// An event of this type arrived.
    Event(i32),
    /// One arrived in answer to setWatches or setWatches2.
    MissedEvent(i32),
    /// A handshake was accepted, or not.
    Handshake(Intent, bool),
}

#[rustfmt::skip]
const CREATE_OUTCOMES: &[i32] = &[
    OK, MARSHALLING_ERROR, BAD_ARGUMENTS, NO_NODE, NO_AUTH, NO_CHILDREN_FOR_EPHEMERALS, NODE_EXISTS,
    INVALID_ACL,
];
const READ_OUTCOMES: &[i32] = &[OK, MARSHALLING_ERROR, NO_NODE, NO_AUTH];
const CHANGE_OUTCOMES: &[i32] = &[OK, BAD_ARGUMENTS, NO_NODE, NO_AUTH, BAD_VERSION];

#[rustfmt::skip]
const REPLIES: &[(&[Op], &[i32])] = &[
    (&[CREATE, CREATE2, CREATE_CONTAINER], CREATE_OUTCOMES),
    (&[DELETE, SET_DATA, SET_ACL], CHANGE_OUTCOMES),
    (&[DELETE], &[NOT_EMPTY, MARSHALLING_ERROR]),
    (&[SET_ACL], &[INVALID_ACL]),
    (&[EXISTS, GET_DATA, GET_ACL, GET_CHILDREN, GET_CHILDREN2, GET_ALL_CHILDREN_NUMBER], READ_OUTCOMES),
    (&[EXISTS], &[BAD_ARGUMENTS]),
    (&[MULTI, MULTI_READ, ADD_WATCH, SET_DATA], &[OK, MARSHALLING_ERROR]),
    (&[CHECK_WATCHES, REMOVE_WATCHES], &[OK, MARSHALLING_ERROR, NO_WATCHER]),
    (&[SET_WATCHES, SET_WATCHES2, GET_EPHEMERALS, WHO_AM_I, SYNC, PING, SASL, CLOSE_SESSION], &[OK]),
    (&[AUTH], &[OK, AUTH_FAILED]),
    (&[CHECK, UNKNOWN], &[UNIMPLEMENTED]),
];

const STEPS: &[(&[Op], &[i32])] = &[
    (&[CREATE, CREATE2, CREATE_CONTAINER], &[OK, RUNTIME_INCONSISTENCY, NO_NODE, NODE_EXISTS]),
    (&[DELETE, SET_DATA, CHECK], CHANGE_OUTCOMES),
    (&[GET_DATA, GET_CHILDREN], &[OK, NO_NODE, NO_AUTH]),
];

const REPLIES_BY_DEFAULT: &[(&[Op], &[i32])] =
    &[(&[CREATE_TTL], &[UNIMPLEMENTED]), (&[RECONFIG], &[RECONFIG_DISABLED])];

const REPLIES_WITH_EVERYTHING: &[(&[Op], &[i32])] = &[
    (&[CREATE_TTL], CREATE_OUTCOMES),
    (&[CREATE, SET_DATA], &[QUOTA_EXCEEDED]),
    (&[SASL], &[AUTH_FAILED]),
    (&[RECONFIG], &[UNIMPLEMENTED]),
];

#[derive(Default)]
pub struct Coverage {
    reached: BTreeMap<Goal, u64>,
    pub requests: u64,
    pub events: u64,
}

impl Coverage {
    pub fn reach(&mut self, goal: Goal) {
        *self.reached.entry(goal).or_default() += 1;
    }

    pub fn record(&mut self, call: &Call, answer: &Answer) {
        self.requests += 1;
        self.events += answer.events.len() as u64;
        let op = if call.op.name().is_some() { call.op } else { UNKNOWN };
        self.reach(answer.error().map_or(Goal::Closed(op), |error| Goal::Reply(op, error)));
        for event in &answer.events {
            let was_missed = matches!(op, SET_WATCHES | SET_WATCHES2);
            self.reach(if was_missed {
                Goal::MissedEvent(event.kind)
            } else {
                Goal::Event(event.kind)
            });
        }
        for (step, result) in call.steps().iter().zip(answer.parts()) {
            // A step that was rolled back has not shown what its success looks like.
            if let Part::Step(op, error, _) = *result
                && (op, error) != (ERROR, OK)
            {
                self.reach(Goal::Step(step.op, error));
            }
        }
    }

    /// How many different outcomes there were.
    pub fn variety(&self) -> usize {
        self.reached.len()
    }

    pub fn missing(&self, settings: Settings) -> Vec<Goal> {
        use Intent::*;
        let mut goals = vec![Goal::Closed(AUTH), Goal::Closed(SASL)];
        let mut aim = |table: &[(&[Op], &[i32])], goal: fn(Op, i32) -> Goal| {
            for (ops, errors) in table {
                goals.extend(ops.iter().flat_map(|&op| errors.iter().map(move |&e| goal(op, e))));
            }
        };
        aim(REPLIES, Goal::Reply);
        aim(STEPS, Goal::Step);
        match settings {
            Settings::Default => aim(REPLIES_BY_DEFAULT, Goal::Reply),
            Settings::Everything => aim(REPLIES_WITH_EVERYTHING, Goal::Reply),
        }
        for (op, name) in OPCODES {
            let is_aimed_at = |goal: &Goal| matches!(goal, Goal::Reply(other, _) if other == op);
            assert!(goals.iter().any(is_aimed_at), "no goal names {name}");
        }
        goals.extend((1..=4).flat_map(|kind| [Goal::Event(kind), Goal::MissedEvent(kind)]));
        goals.extend([Open, Resume].map(|intent| Goal::Handshake(intent, true)));
        let refused = [Resume, ResumeWithWrongPassword, ResumeWithShortPassword, OpenFromTheFuture];
        goals.extend(refused.map(|intent| Goal::Handshake(intent, false)));
        goals.retain(|goal| !self.reached.contains_key(goal));
        goals
    }
}
