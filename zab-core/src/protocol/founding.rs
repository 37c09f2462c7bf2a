//! Founding a cluster, which takes every voter.
//!
//! A majority would not do. Say that A and B commit while C has never run; then B is wiped, A goes
//! down and C starts. B and C see just what two servers of a new ensemble would see.

use super::contacts::Contacts;
use super::{Beat, Report};
use crate::{Epoch, Founding, Member, Peer, Record, Roster, ServerId};

/// The roster that a server announces in its beats.
pub(super) fn announced(configured: &Roster, record: &Record, contacts: &Contacts) -> Roster {
    let mut roster = configured.shape();
    if record.founding.is_none() {
        let is_founder =
            |id, member: &Member| member.vote.is_some() && !is_excused(id, record, contacts);
        for (id, member) in roster.0.iter_mut().filter(|(id, member)| is_founder(**id, member)) {
            let heard = contacts.get(*id).map(|contact| contact.incarnation);
            member.incarnation =
                if *id == record.owner.id { Some(record.owner.incarnation) } else { heard };
        }
    }
    roster
}

/// An operator's excuse on one founder holds for all that hear it.
fn is_excused(id: ServerId, record: &Record, contacts: &Contacts) -> bool {
    record.excused.contains(&id) || contacts.iter().any(|(_, it)| it.beat.excused.contains(&id))
}

/// What a server should do about its founding.
pub(super) enum Verdict {
    Keep,
    Adopt(Founding),
    Wait(Report),
}

pub(super) fn decide(configured: &Roster, record: &Record, contacts: &Contacts) -> Verdict {
    if record.accepted_epoch > Epoch(0) {
        return Verdict::Keep;
    }
    if let Some(founding) = better_founding(record, contacts) {
        return Verdict::Adopt(founding.clone());
    }
    if record.founding.is_some() {
        return Verdict::Keep;
    }
    let roster = announced(configured, record, contacts);
    let is_founder = roster.has_voter(record.owner);
    if !is_founder || contacts.iter().any(|(_, contact)| contact.beat.founding.is_some()) {
        return Verdict::Wait(Report::AwaitingAdmission);
    }

    let others = || {
        roster.voters().filter(|id| *id != record.owner.id && !is_excused(*id, record, contacts))
    };
    let announced_by = |id| contacts.get(id).map(|contact| &contact.beat.configured);
    let is_unanimous = others().all(|id| announced_by(id) == Some(&roster));
    // An observer that holds data has a veto, and a lone voter would otherwise never hear it.
    let has_listened =
        roster.0.keys().all(|id| *id == record.owner.id || contacts.has_had_a_say(*id));
    if is_unanimous && has_listened && roster.is_quorum(&|_| true) {
        return Verdict::Adopt(Founding::of(roster));
    }
    let differs = |id: &_| announced_by(*id).is_some_and(|theirs| theirs.shape() != roster.shape());
    Verdict::Wait(Report::AwaitingFounders {
        absent: others().filter(|id| announced_by(*id).is_none()).collect(),
        differing: others().filter(differs).collect(),
    })
}

/// A peer's founding that lists this very incarnation, and should replace ours.
///
/// A wipe during founding can leave two. The one under which an epoch was promised wins, or else
/// the greater id, so that servers never swap back and forth.
fn better_founding<'a>(record: &Record, contacts: &'a Contacts) -> Option<&'a Founding> {
    let offers = contacts.iter().filter_map(|(_, contact)| offer(&contact.beat, record.owner));
    let (has_promised, founding) = offers.max_by_key(|(promised, it)| (*promised, it.cluster))?;
    let (theirs, ours) = (Some(founding.cluster), record.cluster());
    let is_better = if has_promised { theirs != ours } else { theirs > ours };
    is_better.then_some(founding)
}

fn offer(beat: &Beat, me: Peer) -> Option<(bool, &Founding)> {
    let founding = beat.founding.as_ref().filter(|founding| founding.roster.has_voter(me))?;
    Some((beat.has_promised, founding))
}
