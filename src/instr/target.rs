//! What each LLVM release writes, and can read.

use std::ops::RangeInclusive;

use super::kind::Kind;
use super::record::Extras;
use super::values::{SiteCounts, ValueKind};
use crate::profile::{Release, since};

/// The first version of the indexed format that has each part.
pub(super) mod first_version {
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

/// How many words end a record without extras: the empty lengths that its version has, and then an empty value block.
#[inline(always)]
pub(super) fn bare_ending_words(version: u32) -> usize {
    let parts = [first_version::VALUES, first_version::BITMAPS, first_version::UNIFORMITY];
    parts.iter().filter(|&&first| version >= first).count()
}

/// The version that `--write-prev-version` gives in every release that has the flag.
const PREVIOUS_VERSION: u32 = 11;

/// The releases whose compilers write a raw version; each reads only its own.
pub(crate) fn raw_releases(version: u32) -> Option<RangeInclusive<u32>> {
    since::RAW_VERSIONS.into_iter().find_map(|(known, releases)| (known == version).then_some(releases))
}

pub(super) fn first_release_for_raw(version: u32) -> Release {
    let releases = since::RAW_VERSIONS.into_iter().find_map(|(known, releases)| (known >= version).then_some(releases));
    releases.map_or(Release::NEWEST, |releases| Release::at_least(*releases.start()))
}

pub(super) fn first_release_for_indexed(version: u32) -> Release {
    let first = (0..Release::NEWEST.major()).find(|&release| since::indexed_version(release) >= version);
    first.map_or(Release::NEWEST, Release::at_least)
}

/// A flag that older releases lack.
struct NewerFlag {
    flag: Kind,
    first_release: u32,
    /// The first release whose text has it, if any has.
    first_release_for_text: Option<u32>,
    name: &'static str,
}

const NEWER_FLAGS: [NewerFlag; 5] = {
    const fn new(flag: Kind, first_release: u32, for_text: Option<u32>, name: &'static str) -> NewerFlag {
        NewerFlag { flag, first_release, first_release_for_text: for_text, name }
    }
    [
        new(
            Kind::BYTE_COVERAGE,
            since::BYTE_COVERAGE,
            Some(since::BYTE_COVERAGE_IN_TEXT),
            "the mark of single-byte coverage",
        ),
        new(Kind::ENTRY_ONLY, since::BYTE_COVERAGE, None, "the mark of function entry coverage"),
        new(Kind::TEMPORAL, since::TRACES, Some(since::TRACES), "temporal traces"),
        new(Kind::LOOP_ENTRIES, since::LOOP_ENTRIES, Some(since::LOOP_ENTRIES), "the mark of loop entry counters"),
        new(Kind::MEMPROF, since::HEAP_PROFILES, None, "heap profiles"),
    ]
};

/// The first release that knows every flag of `kind`, or 0 if all do.
pub(super) fn first_release_with(kind: Kind) -> u32 {
    NEWER_FLAGS.iter().filter(|newer| kind.contains(newer.flag)).map(|newer| newer.first_release).max().unwrap_or(0)
}

/// The release and format that an output is for.
#[derive(Clone, Copy)]
pub(crate) struct WriteTarget {
    pub release: u32,
    /// The indexed version; text holds what that version does, apart from some sections.
    pub version: u32,
    pub is_text: bool,
}

impl WriteTarget {
    pub fn new(release: Release, previous_version: bool, is_text: bool) -> Self {
        let newest = if previous_version && !is_text { PREVIOUS_VERSION } else { first_version::NEWEST };
        Self { release: release.major(), version: since::indexed_version(release.major()).min(newest), is_text }
    }

    /// Whether a first counter can mark a function as hot or warm.
    pub fn has_markers(self) -> bool {
        self.release >= since::MARKERS
    }

    /// The sites to write. Older releases refuse a whole profile that has vtable sites.
    pub(super) fn sites(self, extras: &Extras) -> SiteCounts {
        let mut sites = extras.sites;
        if self.release < since::VTABLE_SITES {
            sites[ValueKind::Vtable as usize] = 0;
        }
        sites
    }

    /// The flags of `kind` that the target lacks, and what to call each.
    pub fn lost_flags(self, kind: Kind) -> impl Iterator<Item = (Kind, &'static str)> {
        let holds = move |newer: &NewerFlag| {
            let first = if self.is_text { newer.first_release_for_text } else { Some(newer.first_release) };
            first.is_some_and(|first| self.release >= first)
        };
        let lost = NEWER_FLAGS.into_iter().filter(move |newer| kind.contains(newer.flag) && !holds(newer));
        lost.map(|newer| (newer.flag, newer.name))
    }

    pub fn kind(self, kind: Kind) -> Kind {
        self.lost_flags(kind).fold(kind, |kind, (flag, _)| kind.without(flag))
    }
}
