//! The flags that choose source files, and say where they are.

use std::ffi::OsString;
use std::path::PathBuf;

use bstr::ByteSlice;

use crate::cli::flags;
use crate::coverage::{LoadOptions, MovedSources, SourceSelection};
use crate::diagnostic::{Error, Result};

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Sources")]
pub(super) struct SourceFlags {
    /// Report only on these source files and directories
    #[arg(value_name = "SOURCE")]
    operands: Vec<PathBuf>,

    /// The same, for a command whose objects are all given with --object
    #[arg(long, value_name = "SOURCE", num_args = 0..)]
    sources: Vec<PathBuf>,

    /// Report only on the sources below DIR, with paths from it [default: . if an object is a folder]
    #[arg(long, value_name = "DIR")]
    pub root: Option<PathBuf>,

    /// Take only the sources that match, as a line of .gitignore would; repeatable
    #[arg(long, value_name = "GLOB")]
    include_source: Vec<String>,

    /// Leave out the sources that match; repeatable
    #[arg(long, value_name = "GLOB")]
    exclude_source: Vec<String>,

    /// Leave out Rust's #[cfg(test)] items and #[test] functions
    #[arg(long)]
    skip_test_code: bool,

    /// Count the sources that have functions and are in no program as never run
    #[arg(long, conflicts_with = "FunctionFilterFlags")]
    include_unbuilt: bool,

    /// Obey comments such as LCOV_EXCL_LINE and GCOVR_EXCL_START [default: true]
    #[arg(long, value_name = "BOOL", value_parser = flags::boolean)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    markers: Option<bool>,

    /// Leave out the files whose paths match; repeatable
    #[arg(long, value_name = "REGEX", hide_short_help = true)]
    ignore_filename_regex: Vec<OsString>,

    /// Take only the files whose paths match; repeatable
    #[arg(long, value_name = "REGEX", hide_short_help = true)]
    include_filename_regex: Vec<OsString>,

    /// Say that the sources that were compiled in FROM are now in TO; repeatable
    #[arg(long, value_name = "FROM,TO")]
    path_equivalence: Vec<OsString>,
}

impl SourceFlags {
    /// Returns the options `others` with these flags applied.
    pub fn options(&self, others: LoadOptions) -> Result<LoadOptions> {
        Ok(LoadOptions {
            sources: self.selection(),
            moved_sources: self.moved_sources()?,
            markers: self.markers,
            skip_test_code: self.skip_test_code,
            include_unbuilt: self.include_unbuilt,
            ..others
        })
    }

    fn selection(&self) -> SourceSelection {
        let bytes_of = |patterns: &[OsString]| patterns.iter().map(|it| it.as_encoded_bytes().to_vec()).collect();
        SourceSelection {
            root: self.root.clone(),
            include_globs: self.include_source.clone(),
            exclude_globs: self.exclude_source.clone(),
            named: self.operands.iter().chain(&self.sources).cloned().collect(),
            include_patterns: bytes_of(&self.include_filename_regex),
            ignore_patterns: bytes_of(&self.ignore_filename_regex),
        }
    }

    pub fn names_any(&self) -> bool {
        !self.operands.is_empty() || !self.sources.is_empty()
    }

    fn moved_sources(&self) -> Result<MovedSources> {
        let mut moved = MovedSources::default();
        for pair in &self.path_equivalence {
            match pair.as_encoded_bytes().split_once_str(",") {
                Some((from, to)) if !from.is_empty() && !to.is_empty() => moved.add(from, to),
                _ => {
                    let pair = pair.display();
                    return Err(Error::usage(format_args!(
                        "-path-equivalence: invalid argument '{pair}', must be in format 'from,to'"
                    )));
                }
            }
        }
        Ok(moved)
    }
}
