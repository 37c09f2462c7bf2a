//! The parts of answers that are put aside.

use super::{Differences, Excuse, Planned};
use crate::answer::{Answer, Part, code};
use crate::call::*;

/// A kind in removeWatches.
const DATA: i32 = 2;

impl Differences {
    /// Turns 3.8.0's answers to a flight into those that ours must give.
    /// Returns the requests that make the two servers alike again.
    pub fn reconcile(
        &mut self,
        flight: &[Planned],
        old: &mut [Answer],
        ours: &[Answer],
    ) -> Vec<Planned> {
        let mut repairs = Vec::new();
        let mut is_readable = true;
        for ((Planned { call, excuse, .. }, old), ours) in flight.iter().zip(old).zip(ours) {
            let Some(old) = &mut old.reply else { continue };
            match (call.op, old.error) {
                (GET_DATA, error) => is_readable = error != code::NO_AUTH,
                // 3.8.0 checks no ACL. [FinalRequestProcessor]
                (EXISTS, code::OK) if !is_readable => {
                    self.note("exists without READ");
                    (old.error, old.parts) = (code::NO_AUTH, Vec::new());
                    if call.number("watch") == Some(1) {
                        let repair =
                            Call::at(REMOVE_WATCHES, call.path().clone()).int("kind", DATA);
                        repairs.push(Planned::excused(repair, Some(Excuse::Repair)));
                    }
                }
                (_, code::OK)
                    if matches!(excuse, Some(Excuse::WatchedByAnother | Excuse::Repair))
                        && ours.error() == Some(code::NO_WATCHER) =>
                {
                    self.note("a watch that only 3.8.0 sees");
                    old.error = code::NO_WATCHER;
                }
                // 3.8.0 answers a create2 step as a create, with no stat. [MultiOperationRecord]
                (MULTI, code::OK) => {
                    let results = old.parts.iter_mut().zip(ours.parts());
                    for (_, results) in
                        call.steps().iter().zip(results).filter(|(step, _)| step.op == CREATE2)
                    {
                        if let (Part::Step(op @ CREATE, _, parts), Part::Step(.., full)) = results {
                            self.note("create2 in a multi");
                            *op = CREATE2;
                            parts.extend(full.get(1).cloned());
                        }
                    }
                }
                _ => {}
            }
        }
        repairs
    }
}

/// Takes out of either side's answer what ZooKeeper leaves open.
pub fn level(Planned { call, excuse, .. }: &Planned, answer: &mut Answer) {
    // 3.8.0 always says -1. `Lockstep` has checked ours against the replies' zxids.
    answer.events.iter_mut().for_each(|event| event.zxid = -1);
    if call.op == CLOSE_SESSION || *excuse == Some(Excuse::FirstAfterSessionEnd) {
        answer.events.sort();
    }
    // `auth` expands to the caller's identities, which are a `HashSet`. [ServerCnxn]
    if let Some([Part::Acl(acl), _]) = answer.reply.as_mut().map(|reply| &mut reply.parts[..]) {
        let is_user = |grant: &Grant| matches!(grant.scheme.bytes(), b"digest" | b"sasl");
        let are_alike =
            |a: &Grant, b: &Grant| a.permissions == b.permissions && is_user(a) && is_user(b);
        acl.chunk_by_mut(are_alike).for_each(<[Grant]>::sort);
    }
}

/// The earliest time that a write sent at `sent_ms` may bear. Our leader reads the clock once for
/// each commit that it applies, and a follower may have answered that commit already.
pub fn earliest_time(sent_ms: i64, is_standalone: bool) -> i64 {
    if is_standalone { sent_ms } else { 1 }
}

/// Whether a new zxid in this reply's header is one that both sides must have used.
pub fn counts(planned: &Planned, error: i32) -> bool {
    // ZooKeeper spends one on what we refuse without asking the leader. [PrepRequestProcessor]
    let op = planned.call.op;
    let is_refused_early = op == RECONFIG || (op.is_write() && error == code::MARSHALLING_ERROR);
    !is_refused_early && planned.excuse != Some(Excuse::FirstAfterResuming)
}
