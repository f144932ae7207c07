//! Reading a unified diff.

use std::collections::BTreeMap;
use std::path::PathBuf;

use bstr::ByteSlice;
use diffy::patch_set::{FileOperation, ParseOptions, PatchSet};

use crate::coverage::lines::LineSet;
use crate::coverage::path;
use crate::diagnostic::{Error, Result};
use crate::text;

/// The starts of git's hash of an empty file, with SHA-1 and with SHA-256. A new empty file has no hunks.
const EMPTY_BLOBS: [&str; 2] = ["e69de29", "473a0f4"];

/// The lines that a unified diff adds, such as the output of `git diff` or `diff -ru`.
#[derive(Clone, Debug, Default)]
pub struct Patch {
    /// The changed files, by their path in the diff.
    pub(super) files: BTreeMap<Vec<u8>, PatchedFile>,
    /// Whether git made the diff, so that its paths start at the top of a repository.
    pub(super) is_from_git: bool,
    /// Whether the diff was empty, which is also what a pipe gives after a command has failed.
    pub(super) is_blank: bool,
    pub(super) folder: Option<PathBuf>,
}

/// What a diff says of one file. Lines are numbered as in the new version.
#[derive(Clone, Debug, Default)]
pub(super) struct PatchedFile {
    pub added: LineSet,
    /// The added lines and their context.
    pub shown_lines: Vec<(u32, Vec<u8>)>,
    /// Why the diff has no lines of the file, although the file has changed.
    pub hidden_as: Option<HiddenChange>,
    /// Whether the diff ends in this file without a newline.
    pub may_be_cut: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum HiddenChange {
    Binary,
    OnlyIn,
    /// A remark in another language, which GNU diff translates.
    Remark,
}

impl Patch {
    /// Reads a diff. An empty one adds nothing.
    pub fn parse(diff: &[u8]) -> Result<Self> {
        Self::parse_bytes(&text::decode(diff)?)
    }

    /// Like [`Self::parse`], without decoding, for git's own output, whose bytes are those of the sources.
    pub(super) fn parse_bytes(diff: &[u8]) -> Result<Self> {
        // Spaces at the end of a line mean nothing here. An empty line is taken for context, as `patch` does. A line
        // that starts with a backslash says, in any language, that a file has no last newline.
        let lines: Vec<_> = diff.lines().filter(|line| !line.starts_with(b"\\")).map(<[u8]>::trim_ascii_end).collect();
        let has_line = |start: &str| lines.iter().any(|line| line.starts_with_str(start));
        if has_line("@@@ ") {
            return Err(Error::unsupported("this is the combined diff of a merge; give the diff against one parent"));
        }
        let is_blank = lines.iter().all(|line| line.is_empty());
        let mut patch = Self { is_from_git: has_line("diff --git "), is_blank, ..Self::default() };
        let ends_mid_line = diff.last().is_some_and(|&last| last != b'\n') && !is_blank;
        let old_folders = if has_line("@@ ") { patch.add_hunks(&lines, ends_mid_line)? } else { Vec::new() };
        patch.add_hidden_changes(&lines, &old_folders);
        if !(is_blank || patch.is_from_git || has_line("@@ ") || has_line("Only in ") || has_line("Binary files ")) {
            return Err(Error::malformed("not a unified diff; make one with `git diff --no-color` or `diff -u`"));
        }
        if ends_in_header(&lines, ends_mid_line) {
            return Err(Error::malformed("the diff is cut short: it ends before the changes of its last file"));
        }
        Ok(patch)
    }

    /// Says that the diff's paths start from `folder` or from one above it, which tells files of one name apart.
    pub fn made_in(self, folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(folder.into()), ..self }
    }

    /// Adds the files that have hunks. Returns the folders that the old versions of the files are in.
    fn add_hunks(&mut self, lines: &[&[u8]], ends_mid_line: bool) -> Result<Vec<Vec<u8>>> {
        let mut tidy = lines.join(&b'\n');
        tidy.push(b'\n');
        let mut old_folders = Vec::new();
        let mut last_path = None;
        for file in PatchSet::parse_bytes(&tidy, ParseOptions::unidiff()) {
            let unsound =
                |error| Error::malformed(format_args!("not a sound unified diff, or one that is cut short: {error}"));
            let file = file.map_err(unsound)?;
            last_path = None;
            let new_path = match file.operation() {
                FileOperation::Create(new_path) => new_path,
                FileOperation::Modify { original, modified } => {
                    old_folders.push(differing_start(original, modified));
                    modified
                }
                _ => continue,
            };
            let hunks = file.patch().as_text().map_or(&[][..], |patch| patch.hunks());
            // Two changes of one file cannot be combined, because their line numbers are those of different versions.
            if self.files.insert(new_path.to_vec(), PatchedFile::of(hunks)).is_some() {
                let name = new_path.as_bstr();
                return Err(Error::unsupported(format_args!(
                    "the diff changes {name} twice, as a series of commits does; give one diff, such as `git diff BASE`"
                )));
            }
            last_path = Some(new_path.to_vec());
        }
        if let Some(last) = last_path.and_then(|path| self.files.get_mut(&path)) {
            last.may_be_cut = ends_mid_line;
        }
        old_folders.sort();
        old_folders.dedup();
        Ok(old_folders)
    }

    /// Notes the files that the diff only mentions. No line of a hunk starts with a letter.
    fn add_hidden_changes(&mut self, lines: &[&[u8]], old_folders: &[Vec<u8>]) {
        let mut last_header: &[u8] = b"";
        for &line in lines {
            let (path, hidden_as) = if line.starts_with(b"diff ") {
                last_header = line;
                continue;
            } else if let Some(both) = line.strip_prefix(b"Binary files ").and_then(|it| it.strip_suffix(b" differ")) {
                (both.rsplit_once_str(" and ").map_or(both, |(_, new)| new).to_vec(), HiddenChange::Binary)
            } else if line == b"GIT binary patch" {
                (last_header.rsplit_once_str(" b/").unwrap_or_default().1.to_vec(), HiddenChange::Binary)
            } else if let Some((folder, name)) = line.strip_prefix(b"Only in ").and_then(|it| it.split_once_str(": ")) {
                (path::joined(folder, name), HiddenChange::OnlyIn)
            } else if let Some(path) = path_in_remark(line).filter(|_| !self.is_from_git) {
                (path, HiddenChange::Remark)
            } else {
                continue;
            };
            let path = path.trim_with(|letter| letter == '"');
            let is_removed = path == b"/dev/null" || old_folders.iter().any(|old| path::below(path, old).is_some());
            if !is_removed {
                self.files
                    .entry(path.to_vec())
                    .or_insert(PatchedFile { hidden_as: Some(hidden_as), ..Default::default() });
            }
        }
    }
}

impl PatchedFile {
    fn of(hunks: &[diffy::Hunk<'_, [u8]>]) -> Self {
        let mut added = Vec::new();
        let mut shown_lines = Vec::new();
        for hunk in hunks {
            // A line number that does not fit in 32 bits is in no mapping, so such lines are dropped.
            let numbers = u32::try_from(hunk.new_range().start()).unwrap_or(u32::MAX)..u32::MAX;
            let new_lines = hunk.lines().iter().filter(|line| !matches!(line, diffy::Line::Delete(_)));
            for (number, line) in numbers.zip(new_lines) {
                let (diffy::Line::Context(text) | diffy::Line::Insert(text) | diffy::Line::Delete(text)) = line;
                shown_lines.push((number, text.trim_ascii_end().to_vec()));
                if matches!(line, diffy::Line::Insert(_)) {
                    added.push(number..number + 1);
                }
            }
        }
        Self { added: LineSet::of(added), shown_lines, ..Self::default() }
    }
}

/// The folder of the old tree: what is left of `old` without the components that it shares with the end of `new`.
fn differing_start(old: &[u8], new: &[u8]) -> Vec<u8> {
    let shared = path::components(old).rev().zip(path::components(new).rev()).take_while(|(old, new)| old == new);
    let tidy = path::without_dots(old);
    path::with_ancestors(&tidy).nth(shared.count()).unwrap_or_default().to_vec()
}

/// The path in a translation of `Only in FOLDER: NAME`, or else the last word with a dot in a line between files.
fn path_in_remark(line: &[u8]) -> Option<Vec<u8>> {
    let is_header = ["Index: ", "index ", "Common subdirectories: "].iter().any(|start| line.starts_with_str(start));
    if is_header || !line.first().is_some_and(|first| first.is_ascii_alphabetic() || !first.is_ascii()) {
        return None;
    }
    let line = line.trim_end_with(|letter| letter == '.');
    match line.split_once_str(": ") {
        Some((before, name)) => Some(path::joined(before.rsplit_str(" ").next()?, name)),
        None => line.rsplit_str(" ").find(|word| word.contains(&b'.')).map(<[u8]>::to_vec),
    }
}

/// Whether the diff stops after it has announced a file, and before any of the file's changes.
fn ends_in_header(lines: &[&[u8]], ends_mid_line: bool) -> bool {
    if ends_mid_line && lines.last().is_some_and(|last| !last.is_empty() && b"diff --git".starts_with(last)) {
        return true;
    }
    let Some(start) = lines.iter().rposition(|line| line.starts_with(b"diff ")) else { return false };
    let last_file = &lines[start..];
    let has = |start: &str| last_file.iter().any(|line| line.starts_with_str(start));
    let is_empty_file =
        |line: &&[u8]| line.starts_with(b"index ") && EMPTY_BLOBS.iter().any(|it| line.contains_str(it));
    // Git has no hunks for a change that only renames a file or sets its mode.
    let needs_no_hunks = has("similarity index 100%") || (has("new mode ") && !has("index "));
    let is_empty = !has("--- ") && last_file.iter().any(is_empty_file);
    !(has("@@ ") || has("Binary files ") || has("GIT binary patch") || needs_no_hunks || is_empty)
}
