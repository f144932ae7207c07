//! Choosing among the files of directories and archives by their paths.

use std::path::Path;

use globset::{GlobBuilder, GlobSet};

use crate::diagnostic::{Error, Result};

/// Which files are taken from directories and archives. The default takes all. A file that is named is always taken.
///
/// As in `.gitignore`, a glob without a slash matches a name at any depth, and one with a slash matches the path below
/// the directory or in the archive. A glob that matches a folder matches all that is in it.
///
/// ```
/// let mut options = profweld::fleet::Options::default();
/// options.files = profweld::fleet::FileFilter::new(&["*.profraw"], &["old/**"])?;
/// # Ok::<(), profweld::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct FileFilter {
    include: Option<GlobSet>,
    exclude: Option<GlobSet>,
}

impl FileFilter {
    /// Takes the files that match one of `include`, or any if there is none, and none of `exclude`.
    pub fn new(include: &[impl AsRef<str>], exclude: &[impl AsRef<str>]) -> Result<Self> {
        Ok(Self { include: compile(include)?, exclude: compile(exclude)? })
    }

    /// Whether a file at this path below a directory or in an archive is taken.
    pub fn takes(&self, path: &Path) -> bool {
        self.includes(path) && !self.excludes(path)
    }

    pub(super) fn includes(&self, path: &Path) -> bool {
        self.include.as_ref().is_none_or(|globs| matches(globs, path))
    }

    pub(super) fn excludes(&self, path: &Path) -> bool {
        self.exclude.as_ref().is_some_and(|globs| matches(globs, path))
    }
}

fn matches(globs: &GlobSet, path: &Path) -> bool {
    let path = path.strip_prefix(".").unwrap_or(path);
    path.ancestors().take_while(|above| !above.as_os_str().is_empty()).any(|above| globs.is_match(above))
}

fn compile(globs: &[impl AsRef<str>]) -> Result<Option<GlobSet>> {
    let mut set = GlobSet::builder();
    for glob in globs {
        let glob = glob.as_ref().trim_end_matches('/');
        let anchored = glob.strip_prefix("./").or(glob.strip_prefix('/')).or(glob.contains('/').then_some(glob));
        let glob = anchored.map_or_else(|| format!("**/{glob}"), str::to_owned);
        set.add(GlobBuilder::new(&glob).literal_separator(true).build().map_err(Error::usage)?);
    }
    (!globs.is_empty()).then(|| set.build().map_err(Error::usage)).transpose()
}
