//! Reading bytes in sequence, with every bad length turned into an error that has the offset.

use zerocopy::{FromBytes, Immutable, KnownLayout, Unaligned};

use super::leb128;
use crate::diagnostic::{Error, Result};

/// The unread part of a file or section. Integers are little-endian.
#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a> {
    rest: &'a [u8],
    /// The file offset of the end of `rest`. Unlike the offset of its start, it does not change while reading.
    end: usize,
}

impl<'a> Cursor<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self::with_offset(bytes, 0)
    }

    /// Reads `bytes`, which lie `offset` bytes into their file.
    #[inline]
    pub fn with_offset(bytes: &'a [u8], offset: usize) -> Self {
        Self { rest: bytes, end: offset + bytes.len() }
    }

    /// Reads `file` from `offset` on.
    #[inline]
    pub fn at(file: &'a [u8], offset: u64) -> Result<Self> {
        let mut cursor = Self::new(file);
        match usize::try_from(offset).ok().and_then(|offset| file.get(offset..)) {
            Some(rest) => cursor.rest = rest,
            None => {
                let cause = format_args!("truncated profile data: offset {offset} is past the end");
                return Err(Error::malformed(cause).at_offset(file.len()));
            }
        }
        Ok(cursor)
    }

    #[inline]
    pub fn offset(&self) -> usize {
        self.end - self.rest.len()
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    /// An error that says that the input is malformed at the current offset.
    #[cold]
    pub fn error(self, cause: impl std::fmt::Display) -> Error {
        Error::malformed(cause).at_offset(self.offset())
    }

    #[cold]
    fn truncated(self, wanted: u64) -> Error {
        let left = self.rest.len();
        self.error(format_args!("truncated profile data: it is cut short ({wanted} bytes expected, {left} found)"))
    }

    #[inline]
    pub fn take(&mut self, length: u64) -> Result<&'a [u8]> {
        let split = usize::try_from(length).ok().and_then(|length| self.rest.split_at_checked(length));
        let (taken, rest) = split.ok_or_else(|| self.truncated(length))?;
        self.rest = rest;
        Ok(taken)
    }

    /// Splits off the next `length` bytes as a cursor that still reports file offsets.
    #[inline]
    pub fn section(&mut self, length: u64) -> Result<Self> {
        let rest = self.take(length)?;
        Ok(Self { rest, end: self.offset() })
    }

    /// Borrows `count` items in place.
    #[inline]
    pub fn slice<T: FromBytes + Immutable + KnownLayout + Unaligned>(&mut self, count: u64) -> Result<&'a [T]> {
        let length = count.saturating_mul(size_of::<T>() as u64);
        <[T]>::ref_from_bytes(self.take(length)?).map_err(|_| self.truncated(length))
    }

    #[inline]
    pub fn read<T: FromBytes>(&mut self) -> Result<T> {
        let (value, rest) = T::read_from_prefix(self.rest).map_err(|_| self.truncated(size_of::<T>() as u64))?;
        self.rest = rest;
        Ok(value)
    }

    #[inline]
    pub fn u8(&mut self) -> Result<u8> {
        self.read()
    }

    #[inline]
    pub fn u16(&mut self) -> Result<u16> {
        self.read().map(u16::from_le_bytes)
    }

    #[inline]
    pub fn u32(&mut self) -> Result<u32> {
        self.read().map(u32::from_le_bytes)
    }

    #[inline]
    pub fn u64(&mut self) -> Result<u64> {
        self.read().map(u64::from_le_bytes)
    }

    #[inline(always)]
    pub fn uleb(&mut self) -> Result<u64> {
        self.number(leb128::read(self.rest))
    }

    /// A faster [`Self::uleb`] for counts and indices, which are seldom a single byte.
    #[inline(always)]
    pub fn irregular_uleb(&mut self) -> Result<u64> {
        self.number(leb128::read_irregular(self.rest))
    }

    #[inline(always)]
    fn number(&mut self, read: Option<(u64, &'a [u8])>) -> Result<u64> {
        let (value, rest) =
            read.ok_or_else(|| self.error("truncated profile data: a number is cut short or has over 64 bits"))?;
        self.rest = rest;
        Ok(value)
    }

    /// A NUL-terminated string, without the NUL.
    #[inline]
    pub fn c_string(&mut self) -> Result<&'a [u8]> {
        let end =
            memchr::memchr(0, self.rest).ok_or_else(|| self.error("truncated profile data: a name has no end"))?;
        Ok(&self.take(end as u64 + 1)?[..end])
    }

    /// Skips the bytes that pad a field of `length` bytes to a multiple of 8.
    #[inline]
    pub fn skip_padding(&mut self, length: u64) -> Result<()> {
        self.take(length.wrapping_neg() % 8).map(drop)
    }

    #[inline]
    pub fn skip_zeros(&mut self) {
        let zeros = self.rest.iter().take_while(|&&byte| byte == 0).count();
        self.rest = &self.rest[zeros..];
    }
}
