//! How coverage is loaded.

use std::path::PathBuf;

use crate::coverage::findings::Rules;
use crate::coverage::path::MovedSources;
use crate::coverage::sources::SourceSelection;

/// How objects and sources are found, and which sources are reported. The default is that of `profweld cov`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LoadOptions {
    /// Whether counts are the true ones, or those of `llvm-cov`.
    pub rules: Rules,
    /// The sources to report on.
    pub sources: SourceSelection,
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
