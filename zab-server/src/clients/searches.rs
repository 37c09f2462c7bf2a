//! The queries that gather many nodes into one reply: multiRead and getEphemerals.

use bytes::{BufMut, Bytes};

use super::conversation::Conversation;
use super::queries::{ENTRY_BYTES, MAX_COPIED_LIST_BYTES, View, data_reply_bytes, put_data};
use crate::tree::Znode;
use crate::wire::{ErrorCode, MultiRead, Permissions, Read, opcode, put_buffer, reply};

/// A short request can ask for any amount. It is refused as soon as its reply has passed this.
const MAX_REPLY_BYTES: usize = 64 << 20;

/// The result of one read of a multiRead.
enum Found<'a> {
    Data(&'a Znode),
    Children(Bytes),
    Nothing(ErrorCode),
}

impl<'a> View<'a, '_> {
    pub(super) fn multi_read(
        &self,
        to: &mut Conversation,
        xid: i32,
        multi: MultiRead<'_>,
    ) -> Result<(), ErrorCode> {
        let (mut results, mut length) = (Vec::new(), reply::MULTI_STEP_BYTES);
        for read in multi.reads() {
            let found = self.find(to, read).unwrap_or_else(Found::Nothing);
            to.searched_bytes += ENTRY_BYTES;
            if let Found::Children(list) = &found {
                to.searched_bytes += list.len();
            }
            length += reply::MULTI_STEP_BYTES;
            length += match &found {
                Found::Data(node) => data_reply_bytes(node),
                Found::Children(list) => list.len(),
                Found::Nothing(_) => size_of::<i32>(),
            };
            require_room(length)?;
            results.push(found);
        }

        reply::success_header(to.outbox.tail(), xid, self.tree.last_zxid(), length);
        for found in results {
            match found {
                Found::Data(node) => {
                    reply::multi_step(to.outbox.tail(), opcode::GET_DATA);
                    put_data(&mut to.outbox, node);
                }
                Found::Children(list) => {
                    reply::multi_step(to.outbox.tail(), opcode::GET_CHILDREN);
                    to.outbox.hold(list);
                }
                Found::Nothing(error) => reply::multi_error(to.outbox.tail(), error),
            }
        }
        reply::multi_end(to.outbox.tail());
        Ok(())
    }

    pub(super) fn get_ephemerals(
        &self,
        to: &mut Conversation,
        xid: i32,
        prefix: &[u8],
    ) -> Result<(), ErrorCode> {
        let prefix = if matches!(prefix.trim_ascii(), b"" | b"/") { b"" } else { prefix };
        let (mut count, mut paths) = (0, Vec::new());
        self.tree.visit_ephemerals(to.session.unwrap_or_default(), |path| {
            to.searched_bytes += ENTRY_BYTES + path.len();
            if path.starts_with(prefix) {
                count += 1;
                put_buffer(&mut paths, path);
            }
            require_room(paths.len())
        })?;
        reply::success(to.outbox.tail(), xid, self.tree.last_zxid(), |out| {
            out.put_i32(count);
            out.append(&mut paths);
        });
        Ok(())
    }

    fn find(&self, caller: &Conversation, read: Read<'_>) -> Result<Found<'a>, ErrorCode> {
        let (Read::Data(path) | Read::Children(path)) = read;
        let node = self.permitted(caller, path, Permissions::READ)?;
        Ok(match read {
            Read::Data(_) => Found::Data(node),
            Read::Children(_) if self.tree.children_bytes(node) <= MAX_COPIED_LIST_BYTES => {
                let mut list = Vec::new();
                self.tree.encode_children(node, &mut list);
                Found::Children(list.into())
            }
            Read::Children(_) => Found::Children(self.tree.share_children(path, node)),
        })
    }
}

fn require_room(reply_bytes: usize) -> Result<(), ErrorCode> {
    if reply_bytes <= MAX_REPLY_BYTES { Ok(()) } else { Err(ErrorCode::BAD_ARGUMENTS) }
}
