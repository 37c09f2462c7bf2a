//! The envelope of every small structure on disk or on the wire: version, CBOR, CRC-32.

use minicbor::{Decode, Encode};

/// Bytes from a disk or a peer are not what they should be.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum FormatError {
    /// They changed after they were written.
    #[error("the checksum does not match")]
    Checksum,
    /// They are intact, but a later release wrote them.
    #[error("format version {0} is unknown to this release; use the release that wrote it")]
    Version(u8),
    /// They break the format's rules.
    #[error("malformed data: {0}")]
    Malformed(String),
}

impl FormatError {
    pub(crate) fn malformed(what: impl ToString) -> Self {
        Self::Malformed(what.to_string())
    }
}

pub(crate) fn encode<C>(version: u8, value: &impl Encode<C>, context: &mut C, out: &mut Vec<u8>) {
    let start = out.len();
    out.push(version);
    minicbor::encode_with(value, &mut *out, context).expect("writing to a Vec cannot fail");
    let checksum = crc32fast::hash(&out[start..]);
    out.extend(checksum.to_le_bytes());
}

pub(crate) fn decode<'b, C, T: Decode<'b, C>>(
    version: u8,
    bytes: &'b [u8],
    context: &mut C,
) -> Result<T, FormatError> {
    let Some((checked @ [found, cbor @ ..], checksum)) = bytes.split_last_chunk() else {
        return Err(FormatError::malformed("too short"));
    };
    if crc32fast::hash(checked) != u32::from_le_bytes(*checksum) {
        return Err(FormatError::Checksum);
    }
    if *found != version {
        return Err(FormatError::Version(*found));
    }
    minicbor::decode_with(cbor, context).map_err(FormatError::malformed)
}
