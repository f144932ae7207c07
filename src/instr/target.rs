//! What each LLVM release writes, and can read.

use super::kind::Kind;
use super::record::Extras;
use super::values::{SiteCounts, ValueKind};
use crate::release::Release;

/// The first version of the indexed format that has each part.
pub(super) mod since {
    pub const VALUES: u32 = 3;
    pub const SUMMARY: u32 = 4;
    pub const MEMPROF: u32 = 8;
    pub const BINARY_IDS: u32 = 9;
    pub const TRACES: u32 = 10;
    pub const BITMAPS: u32 = 11;
    pub const VTABLE_NAMES: u32 = 12;
    pub const UNIFORMITY: u32 = 14;
    pub const NEWEST: u32 = 14;
}

/// The version that `--write-prev-version` gives in every release that has the flag.
const PREVIOUS_VERSION: u32 = 11;

/// The indexed version that a release writes; it reads that one and all before it.
pub(crate) fn indexed_version(release: u32) -> u32 {
    match release {
        ..=14 => 7,
        15..=19 => release - 7,
        20..=21 => 12,
        22 => 13,
        23.. => 14,
    }
}

/// The releases whose compilers write a raw version; each reads only its own.
pub(crate) fn raw_releases(version: u32) -> Option<std::ops::RangeInclusive<u32>> {
    [(4, 4..=9), (5, 10..=12), (7, 13..=13), (8, 14..=17), (9, 18..=18), (10, 19..=22), (11, 23..=23)]
        .into_iter()
        .find_map(|(known, releases)| (known == version).then_some(releases))
}

/// The release and format that an output is for.
#[derive(Clone, Copy)]
pub(crate) struct Target {
    pub release: u32,
    /// The indexed version; text holds what that version does, apart from some sections.
    pub version: u32,
    pub is_text: bool,
}

impl Target {
    pub fn new(release: Release, previous_version: bool, is_text: bool) -> Self {
        let newest = if previous_version && !is_text { PREVIOUS_VERSION } else { since::NEWEST };
        Self { release: release.major(), version: indexed_version(release.major()).min(newest), is_text }
    }

    /// Whether a first counter can mark a function as hot or warm.
    pub fn has_markers(self) -> bool {
        self.release >= 16
    }

    /// The sites to write. Older releases refuse a whole profile that has vtable sites.
    pub(super) fn sites(self, extras: &Extras) -> SiteCounts {
        let mut sites = extras.sites;
        if self.release < 19 {
            sites[ValueKind::Vtable as usize] = 0;
        }
        sites
    }

    /// The flags of `kind` that the target lacks, and what to call each.
    pub fn lost_flags(self, kind: Kind) -> impl Iterator<Item = (Kind, &'static str)> {
        let (bytes, entry_only) = if self.is_text { (18, u32::MAX) } else { (14, 14) };
        let first_releases = [
            (Kind::BYTE_COVERAGE, bytes, "the mark of single-byte coverage"),
            (Kind::ENTRY_ONLY, entry_only, "the mark of function entry coverage"),
            (Kind::TEMPORAL, 17, "temporal traces"),
            (Kind::LOOP_ENTRIES, 20, "the mark of loop entry counters"),
            (Kind::MEMPROF, if self.is_text { u32::MAX } else { 15 }, "heap profiles"),
        ];
        let lost =
            first_releases.into_iter().filter(move |&(flag, first, _)| kind.contains(flag) && self.release < first);
        lost.map(|(flag, _, name)| (flag, name))
    }

    pub fn kind(self, kind: Kind) -> Kind {
        self.lost_flags(kind).fold(kind, |kind, (flag, _)| kind.without(flag))
    }
}
