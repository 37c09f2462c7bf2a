//! Whom a server takes as a client, as its role changes.
//!
//! A server that has been without a leader for a while can go read-only. It then opens local
//! sessions: ones that no other server hears of and that own nothing, so that they need no state
//! beyond their connection. The other connections are held and closed as in any failover.

use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};
use std::time::Duration;

use zab_core::{Role, Status, Zxid};

use super::Service;
use super::conversation::{Conversation, Phase};
use super::fault::Fault;
use super::service::Shared;
use crate::tree::Tree;
use crate::wire::{ConnectRequest, ConnectResponse, SessionId};

/// Where other session ids hold an epoch, those of local sessions have these bits set.
const LOCAL_SESSION_MARK: i64 = 0x00ff_ffff_0000_0000;

/// Which connections are taken. The default is ZooKeeper's.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Admission {
    /// `maxCnxns`, or 0 for no limit.
    pub max_connections: usize,
    /// `leaderServes=no`: a leader leaves the clients to the other servers, if there are any.
    pub spares_leader: bool,
    /// With `readonlymode.enabled`, how long a server is without a leader before it goes read-only.
    pub read_only_after: Option<Duration>,
}

const WAITING: u8 = 0;
const SERVING: u8 = 1;
const READ_ONLY: u8 = 2;

#[derive(Debug, Default)]
pub(super) struct Availability {
    mode: AtomicU8,
    /// Whether this is a member with a history. A blank one would show clients an empty tree.
    has_history: AtomicBool,
    is_spared: AtomicBool,
}

impl Shared {
    #[inline]
    pub fn is_serving(&self) -> bool {
        self.availability.mode.load(Ordering::Acquire) == SERVING
    }

    pub fn is_read_only(&self) -> bool {
        self.availability.mode.load(Ordering::Acquire) == READ_ONLY
    }

    /// Whether this is a leader that takes no clients.
    pub fn is_spared(&self) -> bool {
        self.availability.is_spared.load(Ordering::Acquire)
    }

    /// Goes read-only, if that is due after so long without serving.
    pub fn note_outage(&self, length: Duration) {
        let is_due = self.settings.admission.read_only_after.is_some_and(|after| length >= after);
        if is_due
            && self.availability.has_history.load(Ordering::Acquire)
            && self.change_mode(WAITING, READ_ONLY)
        {
            tracing::warn!(
                "no leader for {length:.1?}, so serving read-only clients from old data"
            );
            self.registry.lock().for_each(Conversation::wake);
        }
    }

    fn change_mode(&self, from: u8, to: u8) -> bool {
        let mode = &self.availability.mode;
        mode.compare_exchange(from, to, Ordering::AcqRel, Ordering::Acquire).is_ok()
    }

    fn close_local_sessions(&self) {
        self.registry.lock().for_each(|conversation| {
            if conversation.is_read_only {
                conversation.drain();
                conversation.wake();
            }
        });
    }
}

impl Service {
    /// Follows the node's status, [`serving`](Self::set_serving) included.
    pub fn set_status(&self, status: &Status) {
        let Shared { availability, settings, registry, .. } = &*self.shared;
        let (id, membership) = (settings.server_id, &status.membership);
        let has_history = status.epoch > Zxid::ZERO.epoch && membership.member(id).is_some();
        availability.has_history.store(has_history, Ordering::Release);
        if !has_history && self.shared.change_mode(READ_ONLY, WAITING) {
            self.shared.close_local_sessions();
        }

        let is_spared = settings.admission.spares_leader
            && status.role == Role::Leading
            && status.serving
            && membership.voters().any(|voter| voter != id);
        if !availability.is_spared.swap(is_spared, Ordering::AcqRel) && is_spared {
            registry.lock().for_each(|conversation| {
                if conversation.has_session() {
                    conversation.fail(Fault::Leading);
                    conversation.wake();
                }
            });
        }
        self.set_serving(status.serving);
    }

    /// Follows the node's [`serving`](Status::serving), which starts out false.
    /// Meanwhile connections are kept, and their requests held.
    pub fn set_serving(&self, serving: bool) {
        if !serving {
            self.shared.change_mode(SERVING, WAITING);
        } else if self.shared.availability.mode.swap(SERVING, Ordering::AcqRel) != SERVING {
            self.shared.close_local_sessions();
            self.shared.registry.lock().for_each(Conversation::wake);
        }
    }

    /// Whether it has no leader, and serves only clients that accept that.
    pub fn is_read_only(&self) -> bool {
        self.shared.is_read_only()
    }
}

/// Answers a handshake in read-only mode.
pub(super) fn open_local_session(
    shared: &Shared,
    tree: &Tree,
    conversation: &mut Conversation,
    request: ConnectRequest,
    timeout: Duration,
) {
    let is_local = |session: SessionId| session.0 & LOCAL_SESSION_MARK == LOCAL_SESSION_MARK;
    // Only a leader can say whether any other session lives, so its client must keep looking.
    if request.read_only != Some(true) || !request.session.is_none_or(is_local) {
        return conversation.fail(Fault::ReadOnly);
    }
    if request.last_zxid_seen > tree.last_zxid() {
        return conversation.fail(Fault::Behind(tree.last_zxid()));
    }
    // Resuming a local session gains a client nothing, so there is no password to check.
    let session = request.session.unwrap_or_else(|| {
        let server = i64::from(shared.settings.server_id.0 as u8) << 56;
        SessionId(server | LOCAL_SESSION_MARK | i64::from(conversation.id.0 as u32))
    });
    let (timeout_ms, password) = (timeout.as_millis() as u32, shared.environment.password());
    ConnectResponse { timeout_ms, session, password }.encode_read_only(conversation.outbox.tail());
    conversation.phase = Phase::Attached { session, attachment: Zxid::ZERO, timeout };
    conversation.is_read_only = true;
    conversation.traffic.count_reply(Duration::ZERO);
}
