//! Correlation: what a program says about the counters of its lightweight profiles.
//!
//! A program built with `-profile-correlate` writes raw profiles that hold only counters. The names, hashes and places
//! of its functions stay in the program, and are read from there, as LLVM's `InstrProfCorrelator` does.

use std::fmt;
use std::ops::Range;

use hashbrown::HashSet;

use super::program::{BITMAP, COUNTERS, Program};
use crate::diagnostic::{Error, ErrorKind, Fault, Result, Warning, WarningKind};

/// What a raw profile that lacks data records says about its program.
pub(crate) struct Lightweight<'a> {
    pub build_ids: &'a [&'a [u8]],
    /// The raw format's version, without flags.
    pub version: u32,
    /// Size of the counter section in bytes.
    pub counter_bytes: u64,
    /// Size of the bitmap section in bytes.
    pub bitmap_bytes: u64,
    /// Whether it has the records of some objects, which were not built for correlation.
    pub has_records: bool,
}

/// The functions of a program, in the order in which LLVM merges them.
pub(crate) struct Correlation {
    pub functions: Vec<CorrelatedFunction>,
    pub warnings: Vec<Warning>,
}

/// The fields of a function's data record, which a lightweight profile lacks.
#[derive(PartialEq, Eq)]
pub(crate) struct CorrelatedFunction {
    pub name: Vec<u8>,
    pub name_hash: u64,
    pub hash: u64,
    /// The offset of its counters in the counter section, in bytes.
    pub counter_offset: u64,
    /// The number of counters. As in a data record, it includes the slots of a timestamp.
    pub counters: u32,
    /// The offset of its MC/DC bitmap in the bitmap section, in bytes.
    pub bitmap_offset: u64,
    pub bitmap_bytes: u32,
}

/// The addresses of the sections that a program copies into its raw profiles.
pub(super) struct Layout {
    pub counters: Range<u64>,
    pub bitmap: Range<u64>,
}

/// Warnings about a program's metadata. Only the first few are kept, and the rest are counted.
pub(super) struct Findings {
    file: String,
    limit: usize,
    warnings: Vec<Warning>,
    suppressed: usize,
}

impl Lightweight<'_> {
    /// The error for a profile whose program is not at hand.
    pub(super) fn needs_program(&self, reason: Option<&str>) -> Error {
        let ids: Vec<_> = self.build_ids.iter().map(hex::encode).collect();
        let program = if ids.is_empty() {
            "its program, which has no build id".to_owned()
        } else {
            format!("the program with build id {}", ids.join(" or "))
        };
        let lack = if self.has_records { "has counters without records" } else { "holds only counters" };
        let mut cause = format!("unable to correlate profile: it {lack} and needs {program}");
        if let Some(reason) = reason {
            cause = format!("{cause}; {reason}");
        }
        Error::new(ErrorKind::Incompatible, cause).with_fault(Fault::Unavailable)
    }
}

impl Correlation {
    pub(super) fn new(mut functions: Vec<CorrelatedFunction>, findings: Findings) -> Result<Self> {
        // Each object file that had a copy of an inline function describes the same linked counters. They count once.
        let mut seen = HashSet::with_capacity(functions.len());
        functions.retain(|function| seen.insert(function.counter_offset));
        if functions.is_empty() {
            let first = findings.warnings.first().map(|warning| format!(" ({})", warning.message()));
            let cause = format!("could not find any profile data metadata{}", first.unwrap_or_default());
            return Err(Error::malformed(cause));
        }
        Ok(Self { functions, warnings: findings.finish() })
    }
}

impl Layout {
    pub fn of(program: &Program<'_>) -> Result<Self> {
        program.check_linked()?;
        Ok(Self { counters: program.addresses(COUNTERS)?, bitmap: program.addresses(BITMAP).unwrap_or_default() })
    }

    pub fn counter_bytes(&self) -> u64 {
        self.counters.end - self.counters.start
    }

    /// Whether the program's sections have the sizes of the profile's, give or take alignment.
    pub fn fits(&self, profile: &Lightweight<'_>) -> bool {
        self.counter_bytes().abs_diff(profile.counter_bytes) < 8
            && (self.bitmap.end - self.bitmap.start).abs_diff(profile.bitmap_bytes) < 8
    }

    /// The offset of a function's counters, unless the linker has discarded them.
    pub fn counter_offset(&self, address: u64, function: &[u8], findings: &mut Findings) -> Option<u64> {
        let Range { start, end } = self.counters;
        if !self.counters.contains(&address) {
            let name = bstr::BStr::new(function);
            findings.add(format_args!(
                "CounterPtr out of range for function {name}: Actual={address:#x} Expected=[{start:#x}, {end:#x})"
            ));
            return None;
        }
        Some(address - start)
    }
}

impl Findings {
    /// A `limit` of 0 is no limit.
    pub fn new(program: &Program<'_>, limit: u32) -> Self {
        let limit = if limit == 0 { usize::MAX } else { limit as usize };
        Self { file: program.path.display().to_string(), limit, warnings: Vec::new(), suppressed: 0 }
    }

    pub fn add(&mut self, message: impl fmt::Display) {
        if self.warnings.len() < self.limit { self.push(message) } else { self.suppressed += 1 }
    }

    fn push(&mut self, message: impl fmt::Display) {
        self.warnings.push(Warning::new(WarningKind::Notice, message).in_input(&self.file, u64::MAX));
    }

    pub fn finish(mut self) -> Vec<Warning> {
        if let suppressed @ 1.. = self.suppressed {
            self.push(format_args!("Suppressed {suppressed} additional warnings"));
        }
        self.warnings
    }
}
