//! The LLVM releases that output can be written for.

use std::fmt;
use std::str::FromStr;

use crate::error::{Error, Result};

/// A major release of LLVM, from 13 to 23.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Release(u32);

impl Release {
    pub(crate) const OLDEST: Self = Self(13);
    pub(crate) const DEFAULT: Self = Self(22);
    pub(crate) const NEWEST: Self = Self(23);

    /// The release with this major number.
    pub fn new(major: u32) -> Result<Self> {
        if (Self::OLDEST.0..=Self::NEWEST.0).contains(&major) {
            return Ok(Self(major));
        }
        Err(Self::unknown(major))
    }

    /// The major number, such as 22.
    pub fn major(self) -> u32 {
        self.0
    }

    fn unknown(name: impl fmt::Display) -> Error {
        Error::usage(format_args!(
            "'{name}' is not a supported LLVM release; choose one from {} to {}",
            Self::OLDEST,
            Self::NEWEST
        ))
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
