//! The reconfig request, and the node `/zookeeper/config` that it changes.
//!
//! A change of members is the protocol's business rather than a write to the tree. So the request
//! waits until its connection has nothing else in flight, is judged after a barrier, and goes to
//! the node on condition that the members are still the ones that it was judged against.

use std::time::Duration;

use zab_core::protocol::Refusal;
use zab_core::{ControlError, Membership, Roster, RosterChange, ServerId};

use super::conversation::Conversation;
use super::fault::Fault;
use super::intake::Wait;
use super::service::Shared;
use crate::tree::Tree;
use crate::wire::{ErrorCode, Permissions, Reconfig, put_nullable, reply};

/// Far more than the largest roster takes.
const MAX_REQUEST_BYTES: usize = 64 << 10;

/// Knows how members are written down.
pub trait Directory: Send + Sync + 'static {
    /// The data of `/zookeeper/config`.
    fn describe(&self, membership: &Membership) -> String;

    /// `reconfigEnabled`.
    fn accepts_edits(&self) -> bool;

    /// Whether this server has no way to reach any other.
    fn is_standalone(&self) -> bool;

    /// The roster after an edit, or what is wrong with it.
    fn edit(&self, current: &Roster, edit: RosterEdit<'_>) -> Result<Roster, String>;
}

/// What a reconfig request asks for. Lines are those of `zoo.cfg`, between commas.
#[derive(Clone, Copy, Debug)]
pub enum RosterEdit<'a> {
    /// These are all the lines.
    Replace(&'a str),
    /// The others stay as they are.
    Amend {
        /// The lines of new or changed members.
        joining: &'a str,
        /// The members to remove.
        leaving: &'a [ServerId],
    },
}

/// How far the reconfig at the head of a connection's input has come.
#[derive(Debug, Default)]
pub enum Reconfiguration {
    #[default]
    Idle,
    Wanted(Box<RosterChange>),
    Running,
    Ended(Result<(), ControlError>),
}

impl Reconfiguration {
    /// Takes the request once it has an answer. Until then it stays at the head of the input.
    pub(super) fn take(
        &mut self,
        shared: &Shared,
        tree: &Tree,
        caller: &mut Conversation,
        xid: i32,
        request: Reconfig<'_>,
    ) -> Result<(), Wait> {
        let outcome = match self {
            Self::Idle => match judge(shared, tree, caller, request) {
                Ok(change) => {
                    *self = Self::Wanted(Box::new(change));
                    return Err(Wait::Leader);
                }
                Err(error) => Err(error),
            },
            Self::Wanted(_) | Self::Running => return Err(Wait::Leader),
            Self::Ended(Ok(())) => Ok(tree.config_node()),
            Self::Ended(Err(ControlError::Refused(refusal))) => Err(code_for(refusal, request)),
            // No error code says "perhaps", but a lost connection does.
            Self::Ended(Err(_)) => {
                caller.fail(Fault::ReconfigInterrupted);
                return Ok(());
            }
        };
        *self = Self::Idle;
        let (out, zxid) = (caller.outbox.tail(), tree.last_zxid());
        match outcome {
            Ok(node) => reply::success(out, xid, zxid, |out| {
                put_nullable(out, node.data());
                node.stat().encode(out);
            }),
            Err(error) => reply::failure(out, xid, zxid, error),
        }
        caller.traffic.count_reply(Duration::ZERO);
        Ok(())
    }

    /// The change to ask of the node, if there is one that it has not been asked for.
    pub(super) fn start(&mut self) -> Option<RosterChange> {
        let Self::Wanted(change) = self else { return None };
        let change = RosterChange::clone(change);
        *self = Self::Running;
        Some(change)
    }
}

/// The checks are in ZooKeeper's order.
fn judge(
    shared: &Shared,
    tree: &Tree,
    caller: &Conversation,
    request: Reconfig<'_>,
) -> Result<RosterChange, ErrorCode> {
    let directory = shared.directory.get().filter(|it| it.accepts_edits());
    let directory = directory.ok_or(ErrorCode::RECONFIG_DISABLED)?;
    let Membership { current, next, version } = shared.membership.lock().clone();
    if directory.is_standalone() {
        return Err(ErrorCode::UNIMPLEMENTED);
    }
    if next.is_some() {
        return Err(ErrorCode::RECONFIG_IN_PROGRESS);
    }
    if ![-1, u64::from(version) as i64].contains(&request.from_version) {
        return Err(ErrorCode::BAD_VERSION);
    }
    let permitted =
        tree.config_node().acl().require(Permissions::WRITE, caller.credentials.identities());

    let (joining, leaving) = (text(request.joining)?, text(request.leaving)?);
    let leaving = leaving.split(',').map(str::trim).filter(|id| !id.is_empty());
    let leaving: Result<Vec<_>, _> = leaving.map(|id| id.parse().map(ServerId)).collect();
    let edit = match request.new_members {
        Some(_) => RosterEdit::Replace(text(request.new_members)?),
        None => {
            let leaving = leaving.as_deref().or(Err(ErrorCode::MARSHALLING))?;
            RosterEdit::Amend { joining, leaving }
        }
    };
    let roster = directory.edit(&current, edit).map_err(|problem| {
        // The reply has no room for the reason. Only those who may reconfigure can fill the log.
        if permitted.is_ok() {
            tracing::warn!("refused a reconfig from {}: {problem}", caller.client);
        }
        ErrorCode::BAD_ARGUMENTS
    })?;
    permitted.map(|()| RosterChange { roster, replaces: Some(version) })
}

fn code_for(refusal: &Refusal, request: Reconfig<'_>) -> ErrorCode {
    match refusal {
        Refusal::StaleVersion if request.from_version != -1 => ErrorCode::BAD_VERSION,
        Refusal::RosterIsConfigured => ErrorCode::RECONFIG_DISABLED,
        Refusal::VotersNotReady => ErrorCode::NEW_CONFIG_NO_QUORUM,
        Refusal::NoVoters | Refusal::RosterTooLarge => ErrorCode::BAD_ARGUMENTS,
        // Another change, or a change of leader, came first. Either way it can be tried again.
        _ => ErrorCode::RECONFIG_IN_PROGRESS,
    }
}

fn text(field: Option<&[u8]>) -> Result<&str, ErrorCode> {
    let bytes = field.unwrap_or_default();
    let text = str::from_utf8(bytes).ok().filter(|_| bytes.len() <= MAX_REQUEST_BYTES);
    text.ok_or(ErrorCode::BAD_ARGUMENTS)
}
