//! Profiled programs: finding them by build id, and reading their sections and DWARF.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::warning::Warning;

/// The programs that profiles came from.
#[derive(Clone, Debug, Default)]
pub struct Binaries {}

/// What a raw profile without data records says about its program.
pub(crate) struct Lightweight<'a> {
    pub build_ids: &'a [&'a [u8]],
    /// The raw format's version, without flags.
    pub version: u32,
    /// Size of the counter section in bytes.
    pub counter_bytes: u64,
    /// Size of the bitmap section in bytes.
    pub bitmap_bytes: u64,
}

/// The functions of a program, in the order in which LLVM merges them.
pub(crate) struct Correlation {
    pub functions: Vec<Function>,
    pub warnings: Vec<Warning>,
}

/// What a data record would have said.
pub(crate) struct Function {
    pub name: Vec<u8>,
    pub name_hash: u64,
    pub hash: u64,
    /// Bytes into the counter section.
    pub counter_offset: u64,
    pub counters: u32,
    /// Bytes into the bitmap section.
    pub bitmap_offset: u64,
    pub bitmap_bytes: u32,
}

impl Binaries {
    /// Whether any way to correlate was given.
    pub(crate) fn correlates(&self) -> bool {
        false
    }

    /// The functions of the program that wrote `profile`.
    pub(crate) fn correlate(&self, _profile: &Lightweight<'_>) -> Result<Arc<Correlation>> {
        Err(Error::unsupported("the profile holds only counters and needs its program"))
    }
}

/// Prints the profile metadata in the debug info of `path`.
pub(crate) fn show_debug_info(
    path: &Path,
    _yaml: bool,
    _max_warnings: u32,
    _out: &mut dyn Write,
) -> Result<Vec<Warning>> {
    Err(Error::unsupported("cannot read debug info").in_file(PathBuf::from(path).display()))
}
