//! The kinds of profile that a report can be about.

use crate::instr::IndexedHeader;
use crate::profile::FileFormat;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ReportSubject {
    Instr,
    Sample,
    Memory,
}

impl ReportSubject {
    /// The kind of the profile in `bytes`. As in llvm-profdata, an indexed profile counts as instrumentation even if it
    /// has heap data.
    pub fn of(bytes: &[u8]) -> Self {
        if FileFormat::of(bytes).is_heap() {
            Self::Memory
        } else if FileFormat::of(bytes).is_sample() || matches!(FileFormat::of(bytes), FileFormat::Recording(_)) {
            Self::Sample
        } else {
            Self::Instr
        }
    }

    /// Like [`Self::of`], but an indexed profile that has only heap data counts as a heap profile.
    pub fn with_counts(bytes: &[u8]) -> Self {
        let has_only_heap = |header: IndexedHeader| header.names == 0 && header.memprof_offset().is_some();
        if IndexedHeader::read(bytes).is_ok_and(has_only_heap) { Self::Memory } else { Self::of(bytes) }
    }

    /// What JSON calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Instr => "instr",
            Self::Sample => "sample",
            Self::Memory => "memprof",
        }
    }

    /// What messages call it.
    pub fn description(self) -> &'static str {
        match self {
            Self::Instr => "instrumentation",
            Self::Sample => "sample",
            Self::Memory => "heap",
        }
    }

    /// The unit of its counts, in the singular.
    pub fn unit(self) -> &'static str {
        match self {
            Self::Instr => "count",
            Self::Sample => "sample",
            Self::Memory => "byte",
        }
    }

    /// The heading of a column of its counts.
    pub fn heading(self) -> &'static str {
        match self {
            Self::Instr => "Counts",
            Self::Sample => "Samples",
            Self::Memory => "Bytes",
        }
    }
}
