//! How coverage is loaded.

use std::path::PathBuf;

use crate::coverage::findings::Rules;
use crate::coverage::path::MovedSources;
use crate::coverage::sources::SourceSelection;
use crate::coverage::tracefile::Tracefile;

/// How objects and sources are found, and which sources are reported. The default is that of `profweld cov`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LoadOptions {
    /// Whether counts are the true ones, or those of `llvm-cov`.
    pub rules: Rules,
    /// The sources to report on.
    pub sources: SourceSelection,
    /// Whether comments such as `LCOV_EXCL_LINE` leave code out. By default they do, unless the rules are LLVM's.
    pub markers: Option<bool>,
    /// Whether Rust's `#[cfg(test)]` items and `#[test]` functions are left out.
    pub skip_test_code: bool,
    /// Whether the sources that have functions and are in no object count as never run. They are looked for among the
    /// named sources, or else below the root or the current folder.
    pub include_unbuilt: bool,
    /// Further counts, which are added by source and line. With these, there need be no objects.
    pub tracefiles: Vec<Tracefile>,
    /// Where the sources are now, if not where they were compiled.
    pub moved_sources: MovedSources,
    /// The folder that relative paths start from, in place of the one that the compiler recorded.
    pub compilation_dir: Option<PathBuf>,
    /// Where to look for the programs that the profile names by build id, if they are not among the objects. Each is
    /// there as `.build-id/ab/cdef.debug`. Without any, the system's folder is used.
    pub debug_directories: Vec<PathBuf>,
    /// Whether the rest are fetched from the servers in `DEBUGINFOD_URLS`.
    pub debuginfod: bool,
    /// Whether a program that cannot be found that way is an error.
    pub require_all_programs: bool,
}
