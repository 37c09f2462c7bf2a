//! What a server sends after the handshake. Each function appends to `out`.

use std::cmp::Ordering;

use bytes::BufMut;
use zab_core::Zxid;

use super::{ErrorCode, EventKind, put_buffer, put_sized};

/// Every ping is answered under this xid, whichever it came with.
pub const PING_XID: i32 = -2;
/// Stands in a header that speaks of no state. Clients read it as -1.
pub const NO_ZXID: Zxid = Zxid::new(u32::MAX, u32::MAX);
/// The size of what [`multi_step`] appends.
pub const MULTI_STEP_BYTES: usize = 9;

const EVENT_XID: i32 = -1;
const STATE_CONNECTED: i32 = 3;
const HEADER_BYTES: usize = 16;
/// In a multi's entry header, marks an error or the end.
const NO_OPCODE: i32 = -1;

/// A successful reply, with the body that `body` appends.
#[inline]
pub fn success(out: &mut Vec<u8>, xid: i32, zxid: Zxid, body: impl FnOnce(&mut Vec<u8>)) {
    put_sized(out, |out| {
        header(out, xid, zxid, 0);
        body(out);
    });
}

/// The start of a successful reply, for a caller that supplies `body_bytes` more.
#[inline]
pub fn success_header(out: &mut Vec<u8>, xid: i32, zxid: Zxid, body_bytes: usize) {
    out.put_i32((HEADER_BYTES + body_bytes) as i32);
    header(out, xid, zxid, 0);
}

/// A failure, which has no body.
pub fn failure(out: &mut Vec<u8>, xid: i32, zxid: Zxid, error: ErrorCode) {
    put_sized(out, |out| header(out, xid, zxid, error.0));
}

/// A watch event.
pub fn event(out: &mut Vec<u8>, zxid: Zxid, kind: EventKind, path: &[u8]) {
    success(out, EVENT_XID, zxid, |out| {
        out.put_i32(kind as i32);
        out.put_i32(STATE_CONNECTED);
        put_buffer(out, path);
    });
}

/// Precedes the result of one step in a multi's body.
pub fn multi_step(out: &mut Vec<u8>, opcode: i32) {
    multi_header(out, opcode, false, 0);
}

/// The whole entry of a step that failed.
pub fn multi_error(out: &mut Vec<u8>, error: ErrorCode) {
    multi_header(out, NO_OPCODE, false, error.0);
    out.put_i32(error.0);
}

/// Ends a multi's body.
pub fn multi_end(out: &mut Vec<u8>) {
    multi_header(out, NO_OPCODE, true, -1);
}

/// The whole body of a multi whose step `failed` of `count` failed. Its header reports success.
pub fn multi_failure(out: &mut Vec<u8>, failed: u32, count: u32, error: ErrorCode) {
    for step in 0..count {
        let code = match step.cmp(&failed) {
            Ordering::Less => 0,
            Ordering::Equal => error.0,
            Ordering::Greater => ErrorCode::RUNTIME_INCONSISTENCY.0,
        };
        multi_error(out, ErrorCode(code));
    }
    multi_end(out);
}

#[inline]
fn header(out: &mut Vec<u8>, xid: i32, zxid: Zxid, error: i32) {
    out.put_i32(xid);
    out.put_u64(zxid.into());
    out.put_i32(error);
}

fn multi_header(out: &mut Vec<u8>, opcode: i32, done: bool, error: i32) {
    out.put_i32(opcode);
    out.put_u8(done.into());
    out.put_i32(error);
}
