//! Asking git for the change from a revision to the working tree.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use bstr::ByteSlice;
use hashbrown::HashMap;

use super::patch::{Patch, PatchedFile};
use crate::coverage::lines::LineSet;
use crate::coverage::sources::{Language, is_build_folder};
use crate::diagnostic::{Error, Remedy, Result};

/// The arguments of `git diff`. They override the user's settings that would change the form of the diff.
const DIFF: [&str; 10] = [
    "diff",
    "--no-color",
    "--no-ext-diff",
    "--no-textconv",
    "--no-relative",
    "--ignore-submodules=all",
    "--find-renames",
    "--unified=0",
    "--src-prefix=a/",
    "--dst-prefix=b/",
];

const HOW_TO_DEEPEN: &str =
    "this clone is shallow, so fetch the history with `git fetch --unshallow`, or check out with a depth of 0";

impl Patch {
    /// The change from the merge base of `revision` and `HEAD` to the working tree, untracked files included.
    ///
    /// This runs `git` in `folder`. A branch that only the remote `origin` has may be named as if it were local.
    pub fn since(revision: &str, folder: impl AsRef<Path>) -> Result<Self> {
        let repository = Repository::around(folder.as_ref())?;
        let base = repository.merge_base(revision)?;
        let mut patch = Self::parse_bytes(&repository.diff(&[&base, "--"])?)?;
        // An attribute such as `-diff` makes git show a source as binary, so such sources are asked for again with
        // `--text`. Giving that flag for all files would print images too.
        let is_hidden_source =
            |path: &[u8], file: &PatchedFile| file.hidden_as.is_some() && Language::of(path).is_some();
        let hidden: Vec<_> =
            patch.files.iter().filter(|(path, file)| is_hidden_source(path, file)).map(|it| it.0.clone()).collect();
        for path in hidden {
            let pathspec = format!(":(literal){}", path.strip_prefix(b"b/").unwrap_or(&path).as_bstr());
            patch.files.extend(Self::parse_bytes(&repository.diff(&["--text", &base, "--", &pathspec])?)?.files);
        }
        for path in repository.untracked_files()? {
            let file = PatchedFile { added: LineSet::over(1..u32::MAX, ()), ..PatchedFile::default() };
            patch.files.insert([b"b/", &path[..]].concat(), file);
        }
        Ok(Self { is_from_git: true, is_blank: false, ..patch }.made_in(repository.top))
    }
}

struct Repository {
    top: PathBuf,
}

impl Repository {
    fn around(folder: &Path) -> Result<Self> {
        let top = Self { top: folder.to_owned() }.stdout_of(["rev-parse", "--show-toplevel"]);
        let top = top.map_err(|error| error.with_remedy(Remedy::GiveDiff))?;
        Ok(Self { top: top.strip_suffix(b"\n").unwrap_or(&top).to_path_lossy().into_owned() })
    }

    fn run(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Output> {
        let mut git = Command::new("git");
        git.current_dir(&self.top).args(["-c", "core.quotePath=false"]).args(arguments).stdin(Stdio::null());
        git.output().map_err(|error| Error::from(error).context("cannot run git"))
    }

    fn stdout_of(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Vec<u8>> {
        let output = self.run(arguments)?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let said = output.stderr.lines().next().unwrap_or_default();
        Err(Error::usage(format_args!("git failed: {}", said.strip_prefix(b"fatal: ").unwrap_or(said).as_bstr())))
    }

    /// The one word that git prints, or `None` if it fails.
    fn answer_to(&self, arguments: &[&str]) -> Result<Option<String>> {
        let output = self.run(arguments)?;
        Ok(output.status.success().then(|| output.stdout.trim_ascii().to_str_lossy().into_owned()))
    }

    fn diff(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        self.stdout_of(DIFF.iter().chain(arguments))
    }

    fn commit(&self, revision: &str) -> Result<Option<String>> {
        self.answer_to(&["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{revision}^{{commit}}")])
    }

    fn merge_base(&self, revision: &str) -> Result<String> {
        let commit = match self.commit(revision)? {
            Some(commit) => Some(commit),
            None => self.commit(&format!("origin/{revision}"))?,
        };
        let cause = match &commit {
            Some(commit) => match self.answer_to(&["merge-base", commit, "HEAD"])? {
                Some(base) => return Ok(base),
                None => format!("HEAD has no commit in common with '{revision}'"),
            },
            None => format!("git knows no revision '{revision}'; fetch a branch with `git fetch origin NAME:NAME`"),
        };
        let is_shallow = self.answer_to(&["rev-parse", "--is-shallow-repository"])?.is_some_and(|it| it == "true");
        Err(Error::usage(if is_shallow { format!("{cause}; {HOW_TO_DEEPEN}") } else { cause }))
    }

    /// The untracked files, without those in build folders, which are no part of the change even if git does not ignore
    /// them.
    fn untracked_files(&self) -> Result<Vec<Vec<u8>>> {
        let listing = self.stdout_of(["ls-files", "--others", "--exclude-standard", "-z"])?;
        let mut build_folders = HashMap::new();
        let mut files = Vec::new();
        for path in listing.split_str("\0").filter(|path| !path.is_empty()) {
            let mut folders = memchr::memchr_iter(b'/', path).map(|end| &path[..end]);
            let is_built = |folder| *build_folders.entry(folder).or_insert_with(|| self.is_build_folder(folder));
            if !folders.any(is_built) {
                files.push(path.to_vec());
            }
        }
        Ok(files)
    }

    fn is_build_folder(&self, folder: &[u8]) -> bool {
        is_build_folder(&self.top.join(folder.to_path_lossy()))
    }
}
