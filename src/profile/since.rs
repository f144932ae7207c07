//! The first LLVM release that has each feature. This is the only table of releases in the crate.

/// Sample profiles have attributes, and marks for contexts, unique suffixes and flow sensitivity.
pub(crate) const ATTRIBUTES: u32 = 13;
/// Sample profiles have a context table, and checksums and attributes of inlinees.
pub(crate) const CONTEXT_TABLE: u32 = 14;
/// Instrumentation can record only whether a block or a function ran.
pub(crate) const BYTE_COVERAGE: u32 = 14;
/// An indexed profile can hold heap data.
pub(crate) const HEAP_PROFILES: u32 = 15;
/// A first counter can mark a function as hot or warm.
pub(crate) const MARKERS: u32 = 16;
/// The sites of a heap profile have access densities.
pub(crate) const HEAP_DENSITIES: u32 = 16;
/// The runtime writes version 3 of raw heap profiles, which has build ids.
pub(crate) const RAW_HEAP_VERSION_3: u32 = 17;
/// Instrumentation profiles hold temporal traces.
pub(crate) const TRACES: u32 = 17;
/// Sample profiles are written in the extensible format by default, and the compact one is no longer read.
pub(crate) const EXTENSIBLE_BY_DEFAULT: u32 = 17;
/// IR instrumentation names a static function `file;name`, and no longer `file:name`.
pub(crate) const SEMICOLON_NAMES: u32 = 18;
/// Text has a header line for single-byte coverage.
pub(crate) const BYTE_COVERAGE_IN_TEXT: u32 = 18;
/// Records have value sites for vtables.
pub(crate) const VTABLE_SITES: u32 = 19;
/// `DenseMap` mixes the bits of a 64-bit key, which changes the order of the records under one name.
pub(crate) const MIXED_MAP_KEYS: u32 = 19;
/// The sites of a heap profile have access histograms, which version 4 of raw heap profiles brings.
pub(crate) const HEAP_HISTOGRAMS: u32 = 19;
/// Versions 1 to 3 of indexed heap data are read.
pub(crate) const HEAP_VERSIONS_1_TO_3: u32 = 19;
/// Heap profiles are read from YAML.
pub(crate) const HEAP_YAML: u32 = 20;
/// Loop entries can have counters of their own.
pub(crate) const LOOP_ENTRIES: u32 = 20;
/// Heap data is written in version 3 by default. LLVM 19 reads that too, but no later release reads what 19 writes.
pub(crate) const HEAP_VERSION_3_BY_DEFAULT: u32 = 20;
/// Version 4 of indexed heap data is read, which holds callees and data-access profiles.
pub(crate) const HEAP_VERSION_4: u32 = 21;
/// The runtime writes version 5 of raw heap profiles, whose histograms are smaller.
pub(crate) const RAW_HEAP_VERSION_5: u32 = 22;
/// Clang clears the top four bits of its structural hashes, and expects that of indexed version 13.
pub(crate) const SHORT_HASHES: u32 = 22;
/// Sample profiles have vtable counts, and the `!Flat` mark in text.
pub(crate) const VTABLES_AND_FLAT_MARKS: u32 = 22;
/// `DenseMap` probes linearly, which changes the order of the records under one name again.
pub(crate) const LINEAR_PROBING: u32 = 23;
/// Version 104 of the binary sample formats is read.
pub(crate) const VERSION_104: u32 = 23;
/// A sample profile's symbol list can hold MD5s.
pub(crate) const MD5_SYMBOLS: u32 = 24;

/// The indexed version that a release writes. It reads that one and all before it.
pub(crate) fn indexed_version(release: u32) -> u32 {
    match release {
        ..=14 => 7,
        15..=19 => release - 7,
        20..=21 => 12,
        22 => 13,
        23.. => 14,
    }
}

/// Each version of raw instrumentation profiles, and the releases whose compilers write it. Version 6 is in no release.
pub(crate) const RAW_VERSIONS: [(u32, std::ops::RangeInclusive<u32>); 7] =
    [(4, 4..=9), (5, 10..=12), (7, 13..=13), (8, 14..=17), (9, 18..=18), (10, 19..=22), (11, 23..=23)];
