//! The LLVM releases that output can be written for.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use crate::diagnostic::{Error, Result};

/// A major release of LLVM, from 12 to 24.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Release(u32);

impl Release {
    /// The oldest release that our output has been tried with.
    pub(crate) const OLDEST: Self = Self(13);
    pub(crate) const DEFAULT: Self = Self(22);
    /// The newest release that our output has been tried with.
    pub(crate) const NEWEST: Self = Self(23);
    /// LLVM 12 has the formats of 13, and those of 24 are known from its source.
    const SUPPORTED: RangeInclusive<u32> = 12..=24;

    /// The release with this major number.
    pub fn new(major: u32) -> Result<Self> {
        if Self::SUPPORTED.contains(&major) {
            return Ok(Self(major));
        }
        Err(Self::unknown(major))
    }

    /// The oldest supported release that is not older than `major`.
    pub(crate) fn at_least(major: u32) -> Self {
        Self(major.clamp(*Self::SUPPORTED.start(), *Self::SUPPORTED.end()))
    }

    /// The major number, such as 22.
    pub fn major(self) -> u32 {
        self.0
    }

    fn unknown(name: impl fmt::Display) -> Error {
        let (first, last) = Self::SUPPORTED.into_inner();
        Error::usage(format_args!("'{name}' is not a supported LLVM release; choose one from {first} to {last}"))
    }
}

/// Reads `19` or `19.1.7`.
impl FromStr for Release {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let major = text.trim().split('.').next().unwrap_or_default();
        Self::new(major.parse().map_err(|_| Self::unknown(text))?)
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
