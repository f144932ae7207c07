//! The flags that choose source files, and say where they are.

use std::ffi::OsString;
use std::path::PathBuf;

use bstr::ByteSlice;

use crate::coverage::{MovedSources, SourceSelection};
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

    /// Leave out the files whose paths match; repeatable
    #[arg(long, value_name = "REGEX")]
    ignore_filename_regex: Vec<OsString>,

    /// Take only the files whose paths match; repeatable
    #[arg(long, value_name = "REGEX", hide_short_help = true)]
    include_filename_regex: Vec<OsString>,

    /// Say that the sources that were compiled in FROM are now in TO; repeatable
    #[arg(long, value_name = "FROM,TO")]
    path_equivalence: Vec<OsString>,
}

impl SourceFlags {
    pub fn selection(&self) -> SourceSelection {
        let bytes_of = |patterns: &[OsString]| patterns.iter().map(|it| it.as_encoded_bytes().to_vec()).collect();
        SourceSelection {
            named: self.operands.iter().chain(&self.sources).cloned().collect(),
            include_patterns: bytes_of(&self.include_filename_regex),
            ignore_patterns: bytes_of(&self.ignore_filename_regex),
        }
    }

    pub fn names_any(&self) -> bool {
        !self.operands.is_empty() || !self.sources.is_empty()
    }

    pub fn moved_sources(&self) -> Result<MovedSources> {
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
