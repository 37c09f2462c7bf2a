//! How a message is laid out on a connection.
//!
//! ```text
//! frame = head_length:u32 tail_length:u32 head tail    (little-endian)
//! head  = version:u8 cbor crc32:u32
//! tail  = the message's attachment, if it has one
//! ```

use bytes::{Buf, BufMut, Bytes};
use minicbor::{Decode, Encode};

use crate::{FormatError, format};

const VERSION: u8 = 1;
pub const PREFIX_BYTES: usize = 8;
/// Room for rosters of hundreds of servers.
pub const MAX_HEAD_BYTES: usize = 60 << 10;

/// Appends a frame to `out`, except for its tail, which is returned.
pub fn encode(message: &impl Encode<Bytes>, out: &mut Vec<u8>) -> Bytes {
    let start = out.len();
    out.extend([0; PREFIX_BYTES]);
    let mut tail = Bytes::new();
    format::encode(VERSION, message, &mut tail, out);
    let head_length = out.len() - start - PREFIX_BYTES;
    let mut prefix = &mut out[start..];
    prefix.put_u32_le(head_length as u32);
    prefix.put_u32_le(tail.len() as u32);
    tail
}

/// The lengths of a frame's head and tail, if they are within bounds.
pub fn lengths(prefix: [u8; PREFIX_BYTES], max_tail: usize) -> Result<(usize, usize), FormatError> {
    // A TLS alert or handshake record, which would read as a head that is far too large.
    if let [21 | 22, 3, 1..=4, ..] = prefix {
        return Err(FormatError::malformed("it speaks TLS, and this server plain text"));
    }
    let mut prefix = &prefix[..];
    let (head, tail) = (prefix.get_u32_le() as usize, prefix.get_u32_le() as usize);
    if head > MAX_HEAD_BYTES || tail > max_tail {
        return Err(FormatError::malformed(format_args!(
            "a frame of {head} + {tail} bytes is too large; is this a Zab peer?"
        )));
    }
    Ok((head, tail))
}

pub fn decode<T: for<'b> Decode<'b, Bytes>>(
    head: &[u8],
    mut tail: Bytes,
) -> Result<T, FormatError> {
    format::decode(VERSION, head, &mut tail)
}
