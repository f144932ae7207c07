//! Where the programs of profiles are, as the caller names them.

use std::path::PathBuf;

/// The part of a program that describes the counters of its lightweight profiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Correlate {
    /// DWARF, in a program built with `-mllvm -profile-correlate=debug-info`.
    DebugInfo,
    /// Sections that are never loaded, in one built with `-mllvm -profile-correlate=binary`.
    Binary,
}

/// Where the programs are.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sources {
    /// Programs and shared libraries that perf recordings or raw heap profiles came from.
    pub profiled_binaries: Vec<PathBuf>,
    /// How lightweight profiles are correlated. It must be set if `correlated_binaries` is.
    pub correlate: Option<Correlate>,
    /// Programs, debug files or dSYM bundles that lightweight profiles came from.
    pub correlated_binaries: Vec<PathBuf>,
    /// Folders in which to look for the programs of any kind of profile, as `.build-id/ab/cdef.debug`.
    pub debug_directories: Vec<PathBuf>,
    /// Whether programs that are not found otherwise are fetched from the servers in `DEBUGINFOD_URLS`.
    pub debuginfod: bool,
    /// The most warnings about one program's metadata, or 0 for no limit. The default is 5.
    pub max_warnings: u32,
}

impl Default for Sources {
    fn default() -> Self {
        Self {
            profiled_binaries: Vec::new(),
            correlate: None,
            correlated_binaries: Vec::new(),
            debug_directories: Vec::new(),
            debuginfod: false,
            max_warnings: 5,
        }
    }
}
