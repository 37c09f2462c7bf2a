//! Jute, ZooKeeper's encoding: big-endian fields back to back.

use bytes::BufMut;

/// A record ends early, or holds a value that its field cannot have.
#[derive(Clone, Copy, Debug, Eq, PartialEq, thiserror::Error)]
#[error("a record is cut short or holds an impossible value")]
pub struct Malformed;

/// Takes fields off the front of a record.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    /// Starts at the first of `bytes`.
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    /// What has not been read yet.
    pub fn rest(&self) -> &'a [u8] {
        self.0
    }

    /// The next `N` bytes.
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], Malformed> {
        let (field, rest) = self.0.split_first_chunk().ok_or(Malformed)?;
        self.0 = rest;
        Ok(*field)
    }

    /// One byte.
    pub fn u8(&mut self) -> Result<u8, Malformed> {
        self.array().map(u8::from_be_bytes)
    }

    /// One byte, true unless zero.
    pub fn bool(&mut self) -> Result<bool, Malformed> {
        Ok(self.u8()? != 0)
    }

    /// Four bytes, signed.
    pub fn i32(&mut self) -> Result<i32, Malformed> {
        self.array().map(i32::from_be_bytes)
    }

    /// Four bytes, unsigned.
    pub fn u32(&mut self) -> Result<u32, Malformed> {
        self.array().map(u32::from_be_bytes)
    }

    /// Eight bytes, signed.
    pub fn i64(&mut self) -> Result<i64, Malformed> {
        self.array().map(i64::from_be_bytes)
    }

    /// Eight bytes, unsigned.
    pub fn u64(&mut self) -> Result<u64, Malformed> {
        self.array().map(u64::from_be_bytes)
    }

    /// A buffer or string that may be null.
    pub fn nullable(&mut self) -> Result<Option<&'a [u8]>, Malformed> {
        self.length()?.map(|length| self.0.split_off(..length).ok_or(Malformed)).transpose()
    }

    /// A buffer or string, with null read as empty: kazoo sends one for the other.
    pub fn buffer(&mut self) -> Result<&'a [u8], Malformed> {
        Ok(self.nullable()?.unwrap_or_default())
    }

    /// A string that must not be null.
    pub fn path(&mut self) -> Result<&'a [u8], Malformed> {
        self.nullable()?.ok_or(Malformed)
    }

    /// Checks a vector, with null read as empty, and returns its elements' bytes.
    pub fn vector<T>(
        &mut self,
        element: impl Fn(&mut Self) -> Result<T, Malformed>,
    ) -> Result<&'a [u8], Malformed> {
        let count = self.length()?.unwrap_or(0);
        let start = self.0;
        for _ in 0..count {
            element(self)?;
        }
        Ok(&start[..start.len() - self.0.len()])
    }

    /// Yields elements until one fails to decode, as happens at the end of the bytes.
    pub fn elements<T, E>(
        mut self,
        element: impl Fn(&mut Self) -> Result<T, E>,
    ) -> impl Iterator<Item = T> {
        std::iter::from_fn(move || element(&mut self).ok())
    }

    fn length(&mut self) -> Result<Option<usize>, Malformed> {
        match self.i32()? {
            -1 => Ok(None),
            length => usize::try_from(length).map(Some).map_err(|_| Malformed),
        }
    }
}

/// Appends a buffer or string.
#[inline]
pub fn put_buffer(out: &mut Vec<u8>, bytes: &[u8]) {
    out.put_i32(bytes.len() as i32);
    out.extend_from_slice(bytes);
}

/// Appends a buffer that may be null.
#[inline]
pub fn put_nullable(out: &mut Vec<u8>, bytes: Option<&[u8]>) {
    match bytes {
        Some(bytes) => put_buffer(out, bytes),
        None => out.put_i32(-1),
    }
}

/// Appends what `write` appends, behind its length: a frame, or a buffer made of parts.
#[inline]
pub fn put_sized<T>(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>) -> T) -> T {
    out.put_i32(0);
    let start = out.len();
    let result = write(out);
    let length = (out.len() - start) as i32;
    out[start - 4..start].copy_from_slice(&length.to_be_bytes());
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn null_and_empty_buffers_differ() {
        let mut bytes = Vec::new();
        for value in [None, Some(&b""[..]), Some(b"abc")] {
            put_nullable(&mut bytes, value);
        }
        let values: Vec<_> = Reader::new(&bytes).elements(Reader::nullable).collect();
        assert_eq!(values, [None, Some(&b""[..]), Some(b"abc")]);
    }

    #[test]
    fn a_length_that_the_bytes_cannot_back_is_malformed() {
        for length in [-2, i32::MIN, 1, i32::MAX] {
            let bytes = length.to_be_bytes();
            assert_eq!(Reader::new(&bytes).nullable(), Err(Malformed));
            assert_eq!(Reader::new(&bytes).vector(Reader::path), Err(Malformed));
        }
    }
}
