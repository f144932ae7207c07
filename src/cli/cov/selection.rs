//! The flags that choose source files.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use hashbrown::HashMap;

use super::pattern::Patterns;
use crate::cli::messages;
use crate::coverage::{Coverage, MovedSources, SourceFile, path};
use crate::diagnostic::{Error, Printable, Result};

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

    /// Read the sources that were compiled in FROM from TO; repeatable
    #[arg(long, value_name = "FROM,TO")]
    path_equivalence: Vec<OsString>,
}

pub(super) struct Selection {
    /// The absolute paths of the files that were named, are there, and are not ignored.
    named: Vec<Vec<u8>>,
    ignored: Patterns,
    pub moved: MovedSources,
}

impl SourceFlags {
    pub fn selection(&self) -> Result<Selection> {
        let ignored = Patterns::new(&self.ignore_filename_regex, "--ignore-filename-regex");
        let mut selection = Selection { named: Vec::new(), ignored, moved: MovedSources::default() };
        for pair in &self.path_equivalence {
            let sides =
                pair.as_encoded_bytes().split_once_str(",").filter(|(from, to)| !from.is_empty() && !to.is_empty());
            let bad =
                || format!("-path-equivalence: invalid argument '{}', must be in format 'from,to'", pair.display());
            let (from, to) = sides.ok_or_else(|| Error::usage(bad()))?;
            selection.moved.add(from, to);
        }
        for source in self.operands.iter().chain(&self.sources) {
            if source.is_dir() {
                selection.add_folder(source)?;
            } else if source.exists() || !self.path_equivalence.is_empty() {
                selection.add(source)?;
            } else {
                warn_of(source, "Source file doesn't exist, proceeded by ignoring it.");
            }
        }
        Ok(selection)
    }
}

impl Selection {
    fn add(&mut self, source: &Path) -> Result<()> {
        let absolute = std::path::absolute(source).map_err(|error| Error::io(source, error))?;
        let tidy = path::without_dots(absolute.as_os_str().as_encoded_bytes());
        self.named.extend(Some(tidy).filter(|tidy| !self.ignored.matches(tidy)));
        Ok(())
    }

    /// In the order that the system lists them, as LLVM has it.
    fn add_folder(&mut self, folder: &Path) -> Result<()> {
        for entry in walkdir::WalkDir::new(folder).follow_links(true) {
            match entry {
                Ok(entry) if entry.file_type().is_file() => self.add(entry.path())?,
                Ok(_) => {}
                Err(error) => warn_of(folder, &error.to_string()),
            }
        }
        Ok(())
    }

    pub fn names_any(&self) -> bool {
        !self.named.is_empty()
    }

    pub fn named_paths(&self) -> impl Iterator<Item = &[u8]> {
        self.named.iter().map(Vec::as_slice)
    }

    /// Those of the named files that have coverage. A file may be named by where it was compiled or where it is now.
    pub fn named_files<'a>(&self, coverage: &'a Coverage) -> Vec<SourceFile<'a>> {
        let files = coverage.files().filter(|_| self.names_any());
        let by_place: HashMap<_, _> = files.map(|file| (self.moved.locate(file.path()), file)).collect();
        let found: Vec<_> =
            self.named.iter().filter_map(|path| by_place.get(path).copied().or_else(|| coverage.file(path))).collect();
        if self.names_any() && found.is_empty() {
            messages::warning(
                "none of the named sources is in the objects' coverage mappings; further programs need --object",
            );
        }
        found
    }

    /// The same, or if there are none, all the files that are not ignored.
    pub fn files_or_all<'a>(&self, coverage: &'a Coverage) -> Vec<SourceFile<'a>> {
        let named = self.named_files(coverage);
        if named.is_empty() {
            coverage.files().filter(|file| !self.ignored.matches(file.path())).collect()
        } else {
            named
        }
    }
}

fn warn_of(path: &Path, finding: &str) {
    messages::warning(Printable::new(&format!("{}: {finding}", path.display())));
}
