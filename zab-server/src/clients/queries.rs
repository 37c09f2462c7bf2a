//! Answering from the local tree.

use bytes::BufMut;

use super::conversation::Conversation;
use super::outbox::Outbox;
use super::watches::{LazyWatches, Watches};
use crate::tree::{Tree, Znode};
use crate::wire::{
    ErrorCode, EventKind, Permissions, Query, Read, SessionId, SetWatches, Stat, WatchKind,
    put_buffer, put_nullable, reply,
};

/// Larger values are shared with the tree rather than copied into a reply.
const MAX_COPIED_VALUE_BYTES: usize = 4 << 10;
/// Larger lists of children are shared between replies.
pub(super) const MAX_COPIED_LIST_BYTES: usize = 16 << 10;
/// Larger ones are not left to the apply step to encode.
const MAX_DEFERRED_LIST_BYTES: usize = 64 << 10;
/// What an entry of a multiRead, or an ephemeral node's path, is taken to add to a reply.
pub(super) const ENTRY_BYTES: usize = 64;

/// The tree and the watches, held so that reading a node and watching it is one step.
pub struct View<'a, 'w> {
    pub tree: &'a Tree,
    pub watches: &'a mut LazyWatches<'w>,
}

impl<'a> View<'a, '_> {
    /// Queues the reply to a query, or to a request that was refused when it was decoded.
    #[inline]
    pub fn answer(&mut self, to: &mut Conversation, xid: i32, query: Result<Query<'_>, ErrorCode>) {
        if let Err(error) = query.and_then(|query| self.run(to, xid, query)) {
            reply::failure(to.outbox.tail(), xid, self.tree.last_zxid(), error);
        }
    }

    /// Whether answering takes so long that many such answers would hold up the node.
    #[inline]
    pub fn is_slow(&self, session: SessionId, query: Query<'_>) -> bool {
        !matches!(query, Query::GetData { .. })
            && self.expected_bytes(session, query, 0) > MAX_DEFERRED_LIST_BYTES
    }

    /// About how large the reply will be after `write_bytes` of writes, beyond what any reply takes.
    #[inline]
    pub fn expected_bytes(
        &self,
        session: SessionId,
        query: Query<'_>,
        write_bytes: usize,
    ) -> usize {
        let size = |path, of: fn(&Znode) -> usize| self.tree.get(path).map_or(0, of);
        match query {
            // A value that those writes enlarge is shared with the tree, and costs nothing more.
            Query::GetData { path, .. } => size(path, Znode::data_length),
            Query::GetChildren { path, .. } => {
                write_bytes + self.tree.get(path).map_or(0, |node| self.tree.children_bytes(node))
            }
            Query::GetAcl { path } => write_bytes + size(path, |node| node.acl().list().0.len()),
            Query::GetEphemerals { .. } => {
                write_bytes + self.tree.ephemeral_count_of(session) * ENTRY_BYTES
            }
            Query::MultiRead(multi) => {
                let queries = multi.reads().map(|read| match read {
                    Read::Data(path) => Query::GetData { path, watch: false },
                    Read::Children(path) => {
                        Query::GetChildren { path, watch: false, with_stat: false }
                    }
                });
                queries.map(|it| ENTRY_BYTES + self.expected_bytes(session, it, write_bytes)).sum()
            }
            _ => 0,
        }
    }

    #[inline]
    fn run(&mut self, to: &mut Conversation, xid: i32, query: Query<'_>) -> Result<(), ErrorCode> {
        let zxid = self.tree.last_zxid();
        match query {
            Query::Exists { path, watch } => {
                if path.contains(&0) {
                    return Err(ErrorCode::BAD_ARGUMENTS);
                }
                let node = self.permitted(to, path, Permissions::READ);
                if watch && !matches!(node, Err(ErrorCode::NO_AUTH)) {
                    add_watch(self.watches.get(), WatchKind::Data, to, path);
                }
                let stat = node?.stat();
                reply::success(to.outbox.tail(), xid, zxid, |out| stat.encode(out));
            }
            Query::GetData { path, watch } => {
                let node = self.permitted(to, path, Permissions::READ)?;
                if watch {
                    add_watch(self.watches.get(), WatchKind::Data, to, path);
                }
                reply::success_header(to.outbox.tail(), xid, zxid, data_reply_bytes(node));
                put_data(&mut to.outbox, node);
            }
            Query::GetChildren { path, watch, with_stat } => {
                let node = self.permitted(to, path, Permissions::READ)?;
                if watch {
                    add_watch(self.watches.get(), WatchKind::Children, to, path);
                }
                let stat = with_stat.then(|| node.stat());
                if self.tree.children_bytes(node) <= MAX_COPIED_LIST_BYTES {
                    reply::success(to.outbox.tail(), xid, zxid, |out| {
                        self.tree.encode_children(node, out);
                        stat.inspect(|stat| stat.encode(out));
                    });
                } else {
                    let list = self.tree.share_children(path, node);
                    let length = list.len() + stat.map_or(0, |_| Stat::BYTES);
                    reply::success_header(to.outbox.tail(), xid, zxid, length);
                    to.outbox.hold(list);
                    stat.inspect(|stat| stat.encode(to.outbox.tail()));
                }
            }
            Query::GetAcl { path } => {
                let either = Permissions(Permissions::READ.0 | Permissions::ADMIN.0);
                let node = self.permitted(to, path, either)?;
                reply::success(to.outbox.tail(), xid, zxid, |out| {
                    node.acl().encode_for(to.credentials.identities(), out);
                    node.stat().encode(out);
                });
            }
            Query::GetAllChildrenNumber { path } => {
                self.permitted(to, path, Permissions::READ)?;
                let count = self.tree.descendant_count(path) as i32;
                reply::success(to.outbox.tail(), xid, zxid, |out| out.put_i32(count));
            }
            Query::GetEphemerals { prefix } => self.get_ephemerals(to, xid, prefix)?,
            Query::MultiRead(multi) => self.multi_read(to, xid, multi)?,
            Query::Sync { path } => {
                reply::success(to.outbox.tail(), xid, zxid, |out| put_buffer(out, path));
            }
            Query::SetWatches(watches) => {
                self.set_watches(to, watches);
                reply::success(to.outbox.tail(), xid, zxid, |_| {});
            }
            Query::AddWatch { path, kind } => {
                add_watch(self.watches.get(), kind, to, path);
                // The body is an error code too, and clients do read it.
                reply::success(to.outbox.tail(), xid, zxid, |out| out.put_i32(0));
            }
            Query::CheckWatches { path, kind } | Query::RemoveWatches { path, kind } => {
                let watches = self.watches.get();
                let sought = kind.as_ref().map_or(&WatchKind::ALL[..], std::slice::from_ref);
                if !sought.iter().any(|&kind| watches.contains(kind, to.id, path)) {
                    return Err(ErrorCode::NO_WATCHER);
                }
                if let Query::RemoveWatches { .. } = query {
                    sought.iter().for_each(|&kind| watches.remove(kind, to.id, path));
                }
                reply::success(to.outbox.tail(), xid, zxid, |_| {});
            }
            Query::WhoAmI => {
                reply::success(to.outbox.tail(), xid, zxid, |out| to.credentials.encode_users(out));
            }
            Query::Ping => reply::success(to.outbox.tail(), reply::PING_XID, zxid, |_| {}),
        }
        Ok(())
    }

    #[inline]
    pub(super) fn permitted(
        &self,
        caller: &Conversation,
        path: &[u8],
        wanted: Permissions,
    ) -> Result<&'a Znode, ErrorCode> {
        let node = self.tree.get(path).ok_or(ErrorCode::NO_NODE)?;
        node.acl().require(wanted, caller.credentials.identities())?;
        Ok(node)
    }

    /// Fires the watches whose events the client has missed, and sets the others.
    fn set_watches(&mut self, to: &mut Conversation, request: SetWatches<'_>) {
        let SetWatches { relative_zxid: seen, data, exist, child, persistent, recursive } = request;
        let watches = self.watches.get();
        let mut restore = |watch, path, missed| match missed {
            Some(kind) => {
                reply::event(to.outbox.tail(), reply::NO_ZXID, kind, path);
                to.traffic.events += 1;
            }
            None => add_watch(watches, watch, to, path),
        };
        let missed = |path, kind, changed: fn(&Stat) -> _| match self.tree.get(path) {
            Some(node) => (seen < changed(&node.stat())).then_some(kind),
            None => Some(EventKind::Deleted),
        };
        for path in data.iter() {
            restore(WatchKind::Data, path, missed(path, EventKind::DataChanged, |s| s.mzxid));
        }
        for path in exist.iter() {
            restore(WatchKind::Data, path, self.tree.get(path).map(|_| EventKind::Created));
        }
        for path in child.iter() {
            let missed = missed(path, EventKind::ChildrenChanged, |stat| stat.pzxid);
            restore(WatchKind::Children, path, missed);
        }
        // What these have missed is not replayed.
        persistent.iter().for_each(|path| restore(WatchKind::Persistent, path, None));
        recursive.iter().for_each(|path| restore(WatchKind::Recursive, path, None));
    }
}

/// The size of what [`put_data`] appends.
#[inline]
pub(super) fn data_reply_bytes(node: &Znode) -> usize {
    size_of::<i32>() + node.data_length() + Stat::BYTES
}

/// Appends a node's data and stat.
#[inline]
pub(super) fn put_data(outbox: &mut Outbox, node: &Znode) {
    if node.data_length() <= MAX_COPIED_VALUE_BYTES {
        put_nullable(outbox.tail(), node.data());
    } else {
        outbox.tail().put_i32(node.data_length() as i32);
        outbox.share(node.share_data());
    }
    node.stat().encode(outbox.tail());
}

/// A watch that cannot be set aborts the connection, so that no reply claims otherwise.
fn add_watch(watches: &mut Watches, kind: WatchKind, watcher: &mut Conversation, path: &[u8]) {
    if let Err(fault) = watches.add(kind, watcher.id, path) {
        watcher.abort(fault);
    }
}
