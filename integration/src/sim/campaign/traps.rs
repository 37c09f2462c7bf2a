//! Faults that wait for a certain step of the protocol. Chance alone would seldom hit one.

use zab_core::protocol::{Message, Report, Write};

use super::faults::Fault;
use crate::sim::Note;

pub struct Trap {
    /// Strikes the server on which the step happens.
    pub fault: Fault,
    moment: fn(&Note) -> bool,
}

const MOMENTS: &[fn(&Note) -> bool] = &[
    |note| matches!(note, Note::Reported(Report::Founded(_) | Report::Nominated(_))),
    |note| matches!(note, Note::Sent(_, Message::NewEpoch { .. })),
    |note| matches!(note, Note::Received(_, Message::NewEpoch { .. })),
    |note| matches!(note, Note::Sent(_, Message::AckEpoch { .. })),
    |note| matches!(note, Note::Wrote(Write::SaveRecord(_))),
    |note| matches!(note, Note::Wrote(Write::SaveRecord(it)) if it.current_epoch == it.accepted_epoch),
    |note| matches!(note, Note::Received(_, Message::Trunc(_) | Message::Snap(_))),
    |note| matches!(note, Note::Wrote(Write::Truncate(_) | Write::StageChunk(_))),
    |note| matches!(note, Note::Wrote(Write::InstallSnapshot | Write::StartAfresh(_))),
    |note| matches!(note, Note::Sent(_, Message::NewLeader(_))),
    |note| matches!(note, Note::Received(_, Message::NewLeader(_))),
    |note| matches!(note, Note::Sent(_, Message::AckNewLeader)),
    |note| matches!(note, Note::Reported(Report::Established(_))),
    |note| matches!(note, Note::Reported(Report::Proposed { .. })),
    proposes_a_membership,
    |note| matches!(note, Note::Reported(Report::MembershipChanged(_))),
    |note| matches!(note, Note::Sent(_, Message::Forward { .. } | Message::Ack(_))),
    |note| matches!(note, Note::Logged(_)),
    |note| matches!(note, Note::Reported(Report::Committed(_))),
    |note| matches!(note, Note::Sent(_, Message::HandOver(_))),
    |note| matches!(note, Note::Snapshotted(_)),
];

fn proposes_a_membership(note: &Note) -> bool {
    matches!(note, Note::Sent(_, Message::Propose { batch, .. }) if batch.membership().is_some())
}

impl Trap {
    pub fn draw(rng: &mut fastrand::Rng, fault: Fault) -> Self {
        Self { fault, moment: MOMENTS[rng.usize(..MOMENTS.len())] }
    }

    pub fn before_history_is_replaced(fault: Fault) -> Self {
        let moment = |note: &Note| {
            matches!(note, Note::Wrote(Write::StageChunk(_)) | Note::Received(_, Message::Trunc(_)))
        };
        Self { fault, moment }
    }

    pub fn as_a_change_is_proposed(fault: Fault) -> Self {
        Self { fault, moment: proposes_a_membership }
    }

    pub fn as_a_promise_is_stored(fault: Fault) -> Self {
        let moment = |note: &Note| matches!(note, Note::Wrote(Write::SaveRecord(it)) if it.current_epoch < it.accepted_epoch);
        Self { fault, moment }
    }

    pub fn is_sprung_by(&self, note: &Note) -> bool {
        (self.moment)(note)
    }
}
