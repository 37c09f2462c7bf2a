//! What happens in a step: for stories to wait on, faults to strike at, and people to read.

use std::fmt;
use std::time::Duration;

use zab_core::protocol::{Message, Report, Write};
use zab_core::{ServerId, Stance, Zxid};

/// Something that happened on one server.
#[derive(Clone, Debug)]
pub enum Note {
    /// It sent a message on its link with this peer.
    Sent(ServerId, Message),
    /// It received one.
    Received(ServerId, Message),
    /// It told this peer whom it backs, in this round.
    Voted(ServerId, u64, Stance),
    /// Its log became durable this far.
    Logged(Zxid),
    /// Another write became durable.
    Wrote(Write),
    /// Its own snapshot became durable.
    Snapshotted(Zxid),
    /// It applied the entries through this one.
    Delivered(Zxid),
    /// Its protocol reported something.
    Reported(Report),
    /// Something was done to it.
    Suffered(String),
}

/// The notes of the current step.
#[derive(Default)]
pub struct Trace {
    pub notes: Vec<(ServerId, Note)>,
    pub is_printed: bool,
}

impl Trace {
    pub fn note(&mut self, now: Duration, server: ServerId, note: Note) {
        if self.is_printed && !note.is_routine() {
            println!("{:>10.6}  server {server} {note}", now.as_secs_f64());
        }
        self.notes.push((server, note));
    }
}

impl Note {
    fn is_routine(&self) -> bool {
        use Message::{Barrier, BarrierConfirmed, Echo, Ping};
        matches!(
            self,
            Self::Received(..)
                | Self::Sent(_, Ping(_) | Echo(_) | Barrier { .. } | BarrierConfirmed { .. })
                | Self::Reported(Report::Proposed { .. })
        )
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sent(to, Message::Chunk(chunk)) => write!(f, "-> {to} Chunk({})", chunk.len()),
            Self::Sent(to, Message::NewEpoch { epoch, .. }) => {
                write!(f, "-> {to} NewEpoch({epoch})")
            }
            Self::Sent(to, message) => write!(f, "-> {to} {message:?}"),
            Self::Received(from, message) => write!(f, "<- {from} {message:?}"),
            Self::Voted(to, round, stance) => {
                write!(f, "~> {to} round {round}: ")?;
                match stance {
                    Stance::Looking(None) => write!(f, "no vote"),
                    Stance::Looking(Some(vote)) => {
                        write!(f, "for {} at {:?}", vote.candidate, vote.rank)
                    }
                    Stance::Following(leader) => write!(f, "following {leader}"),
                    Stance::Leading { established, .. } => write!(f, "leading, {established}"),
                }
            }
            Self::Logged(zxid) => write!(f, "logged {zxid:?}"),
            Self::Wrote(Write::SaveRecord(record)) => {
                write!(
                    f,
                    "stored accepted {}, current {}",
                    record.accepted_epoch, record.current_epoch
                )
            }
            Self::Wrote(Write::StageChunk(chunk)) => write!(f, "staged {} bytes", chunk.len()),
            Self::Wrote(write) => write!(f, "did {write:?}"),
            Self::Snapshotted(zxid) => write!(f, "saved snapshot {zxid:?}"),
            Self::Delivered(zxid) => write!(f, "delivered {zxid:?}"),
            Self::Reported(report) => write!(f, "reports {report:?}"),
            Self::Suffered(what) => write!(f, "** {what}"),
        }
    }
}
