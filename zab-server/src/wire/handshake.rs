//! The first frame in each direction.

use std::fmt;

use bytes::BufMut;
use subtle::ConstantTimeEq;
use zab_core::Zxid;

use super::{Malformed, Reader, SessionId, put_buffer, put_sized};

/// What entitles a client to resume a session. It compares in constant time and never prints.
#[derive(Clone, Copy, Default, Eq)]
pub struct Password(pub [u8; 16]);

impl PartialEq for Password {
    fn eq(&self, other: &Self) -> bool {
        self.0.ct_eq(&other.0).into()
    }
}

impl fmt::Debug for Password {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Password(..)")
    }
}

/// A client's handshake.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct ConnectRequest {
    /// The newest state that the client has seen.
    pub last_zxid_seen: Zxid,
    /// The session timeout that it would like.
    pub timeout_ms: i32,
    /// The session to resume, or `None` for a new one.
    pub session: Option<SessionId>,
    /// `None` if its length is one that no password has.
    pub password: Option<Password>,
    /// Whether it would accept a read-only server. Older clients leave this out.
    pub read_only: Option<bool>,
}

impl ConnectRequest {
    /// Decodes a frame's payload.
    pub fn decode(payload: &[u8]) -> Result<Self, Malformed> {
        let mut reader = Reader::new(payload);
        let _protocol_version = reader.i32()?;
        Ok(Self {
            last_zxid_seen: Zxid::from(u64::try_from(reader.i64()?).unwrap_or(0)),
            timeout_ms: reader.i32()?,
            session: Some(SessionId(reader.i64()?)).filter(|id| id.0 != 0),
            password: reader.buffer()?.try_into().ok().map(Password),
            read_only: reader.bool().ok(),
        })
    }
}

/// The answer to a handshake. The default says that the session has expired.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct ConnectResponse {
    /// The timeout granted.
    pub timeout_ms: u32,
    /// The session.
    pub session: SessionId,
    /// Its password.
    pub password: Password,
}

impl ConnectResponse {
    /// Appends the frame. Some clients refuse the read-only flag unless they sent one.
    pub fn encode(&self, with_read_only_flag: bool, out: &mut Vec<u8>) {
        self.encode_with(with_read_only_flag.then_some(false), out);
    }

    /// Appends the frame of a server that is read-only.
    pub fn encode_read_only(&self, out: &mut Vec<u8>) {
        self.encode_with(Some(true), out);
    }

    fn encode_with(&self, read_only: Option<bool>, out: &mut Vec<u8>) {
        put_sized(out, |out| {
            out.put_i32(0);
            out.put_u32(self.timeout_ms);
            out.put_i64(self.session.0);
            put_buffer(out, &self.password.0);
            out.extend(read_only.map(u8::from));
        });
    }
}
