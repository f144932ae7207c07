//! Finding the file that a recorded path means, however it is spelled.

use std::io;
use std::path::Path;
use std::time::SystemTime;

use bstr::ByteSlice;

use crate::coverage::findings::Rules;
use crate::coverage::path::{self, MovedSources};

/// Bazel records this folder in place of its sandbox, so that builds are reproducible.
const CURRENT_FOLDER: &[u8] = b"/proc/self/cwd/";
/// Without that, a path in Bazel's sandbox has this, then the name of the workspace, then the path in the workspace.
const EXECUTION_ROOT: &[u8] = b"/execroot/";

/// A path as a compiler recorded it.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(in crate::coverage) struct RecordedPath {
    /// The folder that the compiler ran in, if the name is relative and the mapping is new enough to have it.
    folder: Option<Vec<u8>>,
    name: Vec<u8>,
}

impl RecordedPath {
    pub fn new(folder: Option<&[u8]>, name: &[u8]) -> Self {
        Self { folder: folder.filter(|_| !path::is_absolute(name)).map(<[u8]>::to_vec), name: name.to_vec() }
    }

    /// The path that `llvm-cov` makes of it.
    fn as_in_llvm(&self) -> Vec<u8> {
        self.folder.as_ref().map_or_else(|| self.name.clone(), |folder| path::joined(folder, &self.name))
    }

    /// The whole path, with any dots still in it.
    fn whole(&self) -> Vec<u8> {
        let folder = self.folder.as_deref().filter(|_| !path::is_absolute_on_windows(&self.name));
        let whole = path::concatenated(folder.unwrap_or_default(), &self.name);
        whole.strip_prefix(CURRENT_FOLDER).unwrap_or(&whole).to_vec()
    }
}

/// Where a source is on this machine, or would be.
#[derive(Clone)]
pub(in crate::coverage) struct SourceLocation {
    /// The path that reports give.
    pub shown: Vec<u8>,
    /// The path to open, which may be relative to the current folder.
    pub local: Vec<u8>,
    /// `local` as an absolute path without dots.
    pub absolute: Vec<u8>,
    /// The absolute path with all links followed.
    pub real: Vec<u8>,
    /// When the file was written, or `None` if there is no such file.
    pub modified: Option<SystemTime>,
    /// Whether the source is another copy than the one that was compiled.
    pub is_moved: bool,
    /// Each way in which the objects spell it, in order.
    pub recorded: Vec<Vec<u8>>,
}

impl SourceLocation {
    /// Takes in another spelling of the same file. Reports show the one that is most like its real path.
    pub fn add_spelling(&mut self, mut other: Self) {
        let mut recorded = std::mem::take(&mut self.recorded);
        recorded.append(&mut other.recorded);
        recorded.sort();
        recorded.dedup();
        let is_moved = self.is_moved || other.is_moved;
        if other.preference() < self.preference() {
            *self = other;
        }
        self.recorded = recorded;
        self.is_moved = is_moved;
    }

    fn preference(&self) -> impl Ord {
        let same_ending =
            self.absolute.iter().rev().zip(self.real.iter().rev()).take_while(|(left, right)| left == right);
        (std::cmp::Reverse(same_ending.count()), &self.shown)
    }

    /// The path from `folder`, if the source lies below it. A source that is only linked into the folder does too.
    pub fn below(&self, folder: &Self) -> Option<&[u8]> {
        let by_spelling =
            || path::below(&self.absolute, &folder.absolute).or(path::below(&self.absolute, &folder.real));
        path::below(&self.real, &folder.real).or_else(by_spelling)
    }
}

/// Finds sources.
pub(in crate::coverage) struct Locator {
    rules: Rules,
    moved: MovedSources,
    /// The current folder, which is empty if it is gone.
    current_folder: Vec<u8>,
}

impl Locator {
    pub fn new(rules: Rules, moved: &MovedSources) -> Self {
        let current_folder = std::env::current_dir().map(|folder| path::bytes_of(&folder).to_vec());
        Self { rules, moved: moved.clone(), current_folder: current_folder.unwrap_or_default() }
    }

    /// A key that is equal for all spellings of one source. For `llvm-cov`, each spelling is a source of its own.
    pub fn identity(&self, location: &SourceLocation) -> Vec<u8> {
        match self.rules {
            Rules::Llvm => location.shown.clone(),
            Rules::Exact if path::is_absolute_on_windows(&location.real) => location.real.to_ascii_lowercase(),
            Rules::Exact => location.real.clone(),
        }
    }

    pub fn locate(&self, recorded: &RecordedPath) -> SourceLocation {
        let as_in_llvm = recorded.as_in_llvm();
        if self.rules == Rules::Llvm {
            let moved = self.moved.apply(&as_in_llvm);
            let location = self.at(moved.as_deref().unwrap_or(&as_in_llvm));
            return SourceLocation {
                shown: as_in_llvm.clone(),
                is_moved: moved.is_some(),
                recorded: vec![as_in_llvm],
                ..location
            };
        }
        let whole = recorded.whole();
        let location = match self.moved.apply(&as_in_llvm).or_else(|| self.moved.apply(&whole)) {
            Some(moved) => SourceLocation { is_moved: true, ..self.at(&moved) },
            None => self.search(&whole, &recorded.name),
        };
        SourceLocation { recorded: vec![as_in_llvm], ..location }
    }

    /// Where a file or folder that the user names by its recorded path is now, if it has moved.
    pub fn moved(&self, recorded: &[u8]) -> Option<SourceLocation> {
        Some(SourceLocation { is_moved: true, ..self.at(&self.moved.apply(recorded)?) })
    }

    /// Tries the things that a recorded path may mean, and takes the first that is a file.
    fn search(&self, whole: &[u8], name: &[u8]) -> SourceLocation {
        let as_recorded = self.at(whole);
        if as_recorded.modified.is_some() {
            return as_recorded;
        }
        let tidy = path::tidied(whole);
        if let Some((_, in_sandbox)) = tidy.rsplit_once_str(EXECUTION_ROOT)
            && let Some((_workspace, in_workspace)) = in_sandbox.split_once_str("/")
        {
            return self.at(in_workspace);
        }
        let as_tidied = self.at(&tidy);
        if as_tidied.modified.is_some() || path::is_absolute(&tidy) || path::is_absolute_on_windows(&tidy) {
            return as_tidied;
        }
        // With `-ffile-prefix-map=ROOT=.`, the folder and the name are each relative to the root.
        let by_name = self.at(&path::tidied(name));
        if by_name.modified.is_some() { by_name } else { as_tidied }
    }

    /// The location of the file or folder with this path on this machine.
    pub fn at(&self, local: &[u8]) -> SourceLocation {
        let tidy = path::without_dots(local);
        let is_foreign = !cfg!(windows) && path::is_absolute_on_windows(local);
        let absolute = if is_foreign { tidy.clone() } else { path::joined(&self.current_folder, &tidy) };
        let real = if is_foreign { tidy.clone() } else { real_path(&path::concatenated(&self.current_folder, local)) };
        let metadata = local.to_path_lossy().metadata().ok().filter(|metadata| metadata.is_file());
        let modified = metadata.map(|metadata| metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH));
        // After a link, `..` leads elsewhere than the text of the path suggests.
        let has_misleading_dots = modified.is_some() && local.contains_str("..") && real_path(&absolute) != real;
        let (local, absolute) = if has_misleading_dots { (real.clone(), real.clone()) } else { (tidy, absolute) };
        SourceLocation { shown: local.clone(), local, absolute, real, modified, is_moved: false, recorded: Vec::new() }
    }
}

/// An absolute path with its links followed, as far as it exists.
fn real_path(absolute: &[u8]) -> Vec<u8> {
    let resolve = |existing: &[u8]| Some(path::bytes_of(&dunce::canonicalize(existing.to_path_lossy()).ok()?).to_vec());
    resolve(absolute).unwrap_or_else(|| {
        let tidy = path::without_dots(absolute);
        let resolved = path::with_ancestors(&tidy).find_map(|above| Some((resolve(above)?, &tidy[above.len()..])));
        resolved.map_or_else(|| tidy.clone(), |(real, rest)| path::without_dots(&[&real, &b"/"[..], rest].concat()))
    })
}

/// The bytes of a source. Columns count bytes, so a source is never decoded or tidied.
pub(in crate::coverage) fn read_source(path: &Path) -> io::Result<Vec<u8>> {
    // The path comes from an object, and a device or a pipe may never end.
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    std::fs::read(path)
}
