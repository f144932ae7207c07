//! What the dumps of a raw file are, and what follows from that for the whole file.

use std::ops::RangeInclusive;

use crate::instr::kind::Kind;
use crate::instr::target;
use crate::instr::target::raw_releases;

/// One dump of a raw file: what the runtime of one program or shared library wrote.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DumpSummary {
    /// Bytes from the start of the file.
    pub offset: usize,
    /// The version with its flags, as stored.
    pub version_word: u64,
    pub version: u32,
    pub kind: Kind,
    pub pointer_bytes: u8,
    pub big_endian: bool,
    /// Whether it has neither records nor counters, as when a module only links the runtime.
    pub is_empty: bool,
    /// Whether the dump has only counters, because its data records stayed in the program (a lightweight profile).
    pub counters_only: bool,
    /// Whether it has value sites, but the runtime wrote no value data.
    pub lacks_values: bool,
    /// Whether every `llvm-profdata` refuses it or loses part of it.
    pub(super) is_misread_by_llvm: bool,
}

/// The dumps that decide the version and kind of a file. An empty dump has no flags, so it counts only if all are
/// empty.
pub(super) fn deciding(dumps: &[DumpSummary]) -> impl Iterator<Item = &DumpSummary> + Clone {
    let all_empty = dumps.iter().all(|dump| dump.is_empty);
    dumps.iter().filter(move |dump| all_empty || !dump.is_empty)
}

/// The releases whose `llvm-profdata` reads all of these dumps from one file.
pub(super) fn readers(dumps: &[DumpSummary]) -> Option<RangeInclusive<u32>> {
    let format = |dump: &DumpSummary| (dump.version, dump.pointer_bytes, dump.big_endian);
    let first = dumps.first()?;
    let is_readable =
        |dump: &DumpSummary| format(dump) == format(first) && dump.offset.is_multiple_of(8) && !dump.is_misread_by_llvm;
    // `llvm-profdata` correlates a file with only one program, and then refuses any dump that has records of its own.
    let needs_several = deciding(dumps).any(|dump| dump.counters_only) && deciding(dumps).count() > 1;
    if !dumps.iter().all(is_readable) || needs_several {
        return None;
    }
    let (oldest, newest) = raw_releases(first.version)?.into_inner();
    let oldest = dumps.iter().map(|dump| target::first_release_with(dump.kind)).fold(oldest, u32::max);
    (oldest <= newest).then_some(oldest..=newest)
}
