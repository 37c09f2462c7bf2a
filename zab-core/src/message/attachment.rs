//! Bulk data travels behind a message's CBOR rather than inside it, so that it is never copied.
//!
//! The codec's context is that trailing part of the frame. In the field's place stands a checksum.

use std::borrow::BorrowMut;

use bytes::Bytes;
use minicbor::decode::{Decoder, Error as DecodeError};
use minicbor::encode::{Encoder, Error as EncodeError, Write};

use crate::requests::FrozenRequests;
use crate::{Batch, FormatError};

pub trait Attachment: Sized {
    fn bytes(&self) -> &Bytes;

    fn parse(bytes: Bytes) -> Result<Self, FormatError>;

    fn checksum(bytes: &[u8]) -> u32 {
        crc32fast::hash(bytes)
    }
}

impl Attachment for Bytes {
    fn bytes(&self) -> &Bytes {
        self
    }

    fn parse(bytes: Bytes) -> Result<Self, FormatError> {
        Ok(bytes)
    }
}

impl Attachment for FrozenRequests {
    fn bytes(&self) -> &Bytes {
        self.bytes()
    }

    fn parse(bytes: Bytes) -> Result<Self, FormatError> {
        Self::decode(bytes)
    }
}

impl Attachment for Batch {
    fn bytes(&self) -> &Bytes {
        self.bytes()
    }

    fn parse(bytes: Bytes) -> Result<Self, FormatError> {
        Self::decode(bytes)
    }

    /// A batch checks itself.
    fn checksum(_: &[u8]) -> u32 {
        0
    }
}

pub fn encode<C: BorrowMut<Bytes>, A: Attachment, W: Write>(
    attachment: &A,
    encoder: &mut Encoder<W>,
    tail: &mut C,
) -> Result<(), EncodeError<W::Error>> {
    *tail.borrow_mut() = attachment.bytes().clone();
    encoder.u32(A::checksum(attachment.bytes()))?.ok()
}

pub fn decode<C: BorrowMut<Bytes>, A: Attachment>(
    decoder: &mut Decoder<'_>,
    tail: &mut C,
) -> Result<A, DecodeError> {
    let bytes: Bytes = std::mem::take(tail.borrow_mut());
    if decoder.u32()? != A::checksum(&bytes) {
        return Err(DecodeError::message(FormatError::Checksum));
    }
    A::parse(bytes).map_err(DecodeError::message)
}
