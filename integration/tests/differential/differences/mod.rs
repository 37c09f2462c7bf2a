//! Every way in which the comparison departs from "the same requests get the same answers".
//!
//! docs/compatibility.md lists the differences; the names in brackets are ZooKeeper's classes.
//! From the narrowest remedy to the widest:
//!
//! 1. [`must_wait`]: where ZooKeeper's answer depends on a race, a request is not pipelined.
//! 2. [`Differences::stand_in`]: 3.8.0 is sent another request, which means to it what ours means
//!    to the newest release.
//! 3. [`answers`]: one part of an answer is put aside.
//! 4. [`Differences::admit`]: the request is not sent at all.
//!
//! Besides, `requests` sets quotas only as zkCli.sh does: never nested, and never leaving a usage
//! node without its limits. Otherwise ZooKeeper's usage drifts. [DataTree.getMaxPrefixWithQuota]

mod answers;
mod races;

use std::collections::BTreeMap;

pub use answers::{counts, earliest_time, level};
use races::{is_under, must_wait};

use crate::call::*;

use crate::inputs::{UNKNOWN_USER, WITH_QUOTA};
use crate::side::CLIENTS;

/// A kind in checkWatches and removeWatches. Those above it are the values of [`Mode`].
const ANY: i64 = 3;

#[derive(Clone, Copy, Eq, PartialEq)]
enum Mode {
    OneShot,
    Persistent = 4,
    Recursive = 5,
}

/// A request, with what must be allowed for in it.
pub struct Planned {
    pub call: Call,
    stand_in: Option<Call>,
    excuse: Option<Excuse>,
}

#[derive(Clone, Copy, Eq, PartialEq)]
pub enum Excuse {
    /// Resuming a session, or failing to, uses a zxid here.
    FirstAfterResuming,
    /// A session's ephemeral nodes go in no set order. [PrepRequestProcessor: a `HashSet`]
    FirstAfterSessionEnd,
    /// To 3.8.0, checkWatches finds any connection's watch. [WatchManager.containsWatcher]
    WatchedByAnother,
    /// Removes the watch that 3.8.0 has set on a node that may not be read.
    Repair,
}

impl Planned {
    pub fn excused(call: Call, excuse: Option<Excuse>) -> Self {
        Self { call, stand_in: None, excuse }
    }

    pub fn call_for(&self, is_old: bool) -> &Call {
        self.stand_in.as_ref().filter(|_| is_old).unwrap_or(&self.call)
    }
}

#[derive(Default)]
pub struct Differences {
    /// The watches that each client's connection has asked for. One-shot ones may be spent.
    watches: [BTreeMap<Text, Mode>; CLIENTS],
    /// How often each remedy was needed.
    pub tally: BTreeMap<&'static str, u64>,
}

impl Differences {
    pub fn forget_connection(&mut self, client: usize) {
        self.watches[client].clear();
    }

    /// Splits a client's requests into flights, each of which is sent in one write.
    pub fn plan(&mut self, client: usize, calls: Vec<Call>) -> Vec<Vec<Planned>> {
        let mut flights: Vec<Vec<Planned>> = vec![Vec::new()];
        for call in calls {
            let stand_in = self.stand_in(client, &call);
            if !self.admit(client, &call) {
                self.note("not sent");
                continue;
            }
            if stand_in.is_some() {
                self.note("stand-in");
            }
            if flights.last().unwrap().iter().any(|earlier| must_wait(&earlier.call, &call)) {
                self.note("not pipelined");
                flights.push(Vec::new());
            }
            let flight = flights.last_mut().unwrap();
            if call.op == EXISTS {
                // Tells `reconcile` whether the node may be read.
                flight.push(Planned::excused(Call::read(GET_DATA, call.path().clone()), None));
            }
            let mut others = (0..CLIENTS).filter(|&other| other != client);
            let is_shared = call.op == CHECK_WATCHES
                && others.any(|other| self.watches[other].contains_key(call.path()));
            let excuse = is_shared.then_some(Excuse::WatchedByAnother);
            flight.push(Planned { call, stand_in, excuse });
        }
        flights
    }

    fn admit(&mut self, client: usize, call: &Call) -> bool {
        if call.is_cut() {
            return true;
        }
        // ZooKeeper logs this and then stops, unable to apply it. [EphemeralType.toEphemeralOwner]
        let is_plain = matches!(call.number("flags"), Some(0..=4));
        if call.op == CREATE_TTL && is_plain && call.number("ttl") < Some(0) {
            return false;
        }
        // ZooKeeper tests each step against the usage before the multi. [checkQuota]
        let under_quota =
            |step: &&Call| step.op != CHECK && is_under(WITH_QUOTA, step.path().bytes());
        if call.op == MULTI && call.steps().iter().filter(under_quota).count() > 1 {
            return false;
        }
        if call.op == MULTI && call.steps().iter().any(is_ambiguous_step) {
            return false;
        }
        // 3.8.0 throws as it looks for this path's parent. [PathParentIterator]
        if call.op == CHECK_WATCHES
            && call.path().0.as_ref().is_some_and(|path| !path.starts_with(b"/"))
        {
            return false;
        }
        // No node's name has a character beyond U+FFFF, and ZooKeeper would echo it as two
        // surrogates, which is not UTF-8. [BinaryOutputArchive]
        let is_astral = |path: &Text| path.bytes().iter().any(|&byte| byte >= 0xf0);
        let echoes_astral = match call.op {
            SYNC => is_astral(call.path()),
            SET_WATCHES | SET_WATCHES2 => watches_of(call).iter().any(|(path, _)| is_astral(path)),
            _ => false,
        };
        if echoes_astral {
            return false;
        }
        // 3.8.0 keeps one mode for each path and connection. [WatcherModeManager]
        let mut watches = self.watches[client].clone();
        if watches_of(call).into_iter().any(|(p, mode)| *watches.entry(p).or_insert(mode) != mode) {
            return false;
        }
        let held = watches.get(call.path()).map(|&mode| mode as i64).filter(|&mode| mode > ANY);
        if call.op == REMOVE_WATCHES && [Some(ANY), held].contains(&call.number("kind")) {
            watches.remove(call.path());
        }
        self.watches[client] = watches;
        true
    }

    fn stand_in(&self, client: usize, call: &Call) -> Option<Call> {
        let instead = |other: Call| Some(Call { xid: call.xid, ..other });
        let malformed = || Some(Call { damage: Some(Damage::Cut(usize::MAX)), ..call.clone() });
        let is_watch_query = matches!(call.op, CHECK_WATCHES | REMOVE_WATCHES);
        // 3.8.0 takes a lone check, deleteContainer and createSession. [Request.isValid]
        if matches!(call.op, CHECK | Op(20 | -10)) {
            return instead(Call::new(UNKNOWN));
        }
        if call.is_cut() {
            return None;
        }
        // The newest release refuses these flags as it reads the multi. [MultiOperationRecord]
        let has_bad_flags = |step: &Call| {
            step.op.is_create()
                && step.op != CREATE_TTL
                && !matches!(step.number("flags"), Some(0..=4))
        };
        if call.op == MULTI && call.steps().iter().any(has_bad_flags) {
            return malformed();
        }
        // Given a null path, ZooKeeper would fail over it later [WatcherModeManager.Key], send part
        // of a reply behind the error [FinalRequestProcessor], or fault a create's flags first.
        let has_null_path = call.steps().iter().any(|step| *step.path() == Text::NULL);
        if has_null_path
            && (is_watch_query
                || call.op.is_create()
                || matches!(call.op, ADD_WATCH | MULTI | MULTI_READ))
        {
            return malformed();
        }
        // Here too it sends part of a reply.
        if call.op == MULTI_READ && call.steps().iter().any(|step| step.op.is_write()) {
            return malformed();
        }
        // 3.8.0 lets an unknown user in with the last user's password. [SaslServerCallbackHandler]
        if let Some(&Field::Proof(UNKNOWN_USER, _)) = call.field("token") {
            return instead(Call::new(SASL).with("token", Field::Proof(UNKNOWN_USER, "wrong")));
        }
        // We read a negative zxid as 0, which shows on nodes that were never written. [DataTree]
        if call.number("seen").is_some_and(|zxid| zxid < 0) {
            let mut call = call.clone();
            call.fields[0].1 = Field::Long(0);
            fill_nulls(&mut call);
            return Some(call);
        }
        // By this other name, ZooKeeper counts the root among its own descendants. [DataTree]
        if call.op == GET_ALL_CHILDREN_NUMBER && *call.path() == "".into() {
            return instead(Call::at(call.op, "/"));
        }
        // To 3.8.0 a lasting watch is of the kinds 1 and 2, not 4 or 5. [DataTree.containsWatcher]
        if let (true, Some(kind @ (1 | 2 | 4 | 5))) = (is_watch_query, call.number("kind")) {
            let held = self.watches[client].get(call.path()).filter(|&&mode| mode != Mode::OneShot);
            let any = |path| instead(Call::at(call.op, path).int("kind", ANY as i32));
            match held {
                Some(&mode) if mode as i64 == kind => return any(call.path().clone()),
                None if kind < ANY => {}
                _ => return any(Text::from("/never/watched")),
            }
        }
        let mut filled = call.clone();
        fill_nulls(&mut filled).then_some(filled)
    }

    fn note(&mut self, remedy: &'static str) {
        *self.tally.entry(remedy).or_default() += 1;
    }
}

/// Whether this step of a multi makes a container in the newest release, by its opcode, and another
/// kind of node in 3.8.0, by its flags. [MultiOperationRecord]
pub fn is_ambiguous_step(step: &Call) -> bool {
    step.op == CREATE_CONTAINER && matches!(step.number("flags"), Some(0..4))
}

/// Reads null as empty, as we do because kazoo sends one for the other, in the fields where
/// ZooKeeper meets it with a `NullPointerException`. Returns whether there was such a null.
fn fill_nulls(call: &mut Call) -> bool {
    let fill = |text: &mut Text| text.0.is_none() && text.0.replace(Vec::new()).is_none();
    let mut filled = false;
    for (name, field) in &mut call.fields {
        filled |= match field {
            Field::Text(text) if *name == "credential" || call.op == SYNC => fill(text),
            Field::Paths(paths @ None) => paths.replace(Vec::new()).is_none(),
            // kazoo's own form of `auth` needs no help.
            Field::Acl(Some(acl)) if acl.len() == 1 && acl[0].scheme.bytes() == b"auth" => false,
            Field::Acl(Some(acl)) => acl
                .iter_mut()
                .fold(false, |any, grant| any | fill(&mut grant.scheme) | fill(&mut grant.id)),
            Field::Steps(steps) => steps.iter_mut().fold(false, |any, step| any | fill_nulls(step)),
            _ => false,
        };
    }
    filled
}

fn watches_of(call: &Call) -> Vec<(Text, Mode)> {
    let mode = match (call.op, call.number("watch"), call.number("mode")) {
        (_, Some(1), _) => Some(Mode::OneShot),
        (ADD_WATCH, _, Some(0)) => Some(Mode::Persistent),
        (ADD_WATCH, _, Some(1)) => Some(Mode::Recursive),
        _ => None,
    };
    let mut watches = Vec::from_iter(mode.map(|mode| (call.path().clone(), mode)));
    watches.retain(|(path, _)| *path != Text::NULL);
    for (name, field) in &call.fields {
        let Field::Paths(Some(paths)) = field else { continue };
        let mode = match *name {
            "persistent" => Mode::Persistent,
            "recursive" => Mode::Recursive,
            _ => Mode::OneShot,
        };
        watches.extend(paths.iter().map(|path| (path.clone(), mode)));
    }
    watches
}
