//! The files of a report as a tree of folders, with a summary for each.

use std::collections::BTreeMap;

use super::scope::Report;
use crate::coverage::baseline::Baseline;
use crate::coverage::files::SourceFile;
use crate::coverage::instance::PathId;
use crate::coverage::path;
use crate::coverage::summary::{CoverageSummary, Ratio};

/// A file or a folder. A folder that holds just one entry is joined with it, so names may have separators inside.
pub(super) struct TreeEntry<'a> {
    /// That of a folder ends in a separator, unless it is empty.
    pub path: &'a [u8],
    /// The end of the path, after that of its parent.
    pub name: &'a [u8],
    pub summary: CoverageSummary,
    /// What the report's baseline has of the same files, unless it has none of them.
    pub before: Option<Ratio>,
    pub content: TreeContent<'a>,
}

pub(super) enum TreeContent<'a> {
    File(PathId),
    /// What lies in its subfolders, then its own files, each in order of name.
    Folder(Vec<TreeEntry<'a>>),
}

impl<'a> Report<'a> {
    /// The deepest folder that holds all the files. A file that is listed twice is in it once.
    pub(super) fn folder_tree(&self) -> TreeEntry<'a> {
        TreeEntry { before: self.baseline.map(Baseline::lines), ..folder(&self.sorted_files(), 0, self.baseline) }
    }
}

/// `files` are in order of path, and share at least `parent_length` bytes of it.
fn folder<'a>(files: &[SourceFile<'a>], parent_length: usize, baseline: Option<&Baseline>) -> TreeEntry<'a> {
    let length = path::common_folder_length(files.iter().map(|file| file.path()));
    let mut subfolders = BTreeMap::<_, Vec<_>>::new();
    let mut own_files = Vec::new();
    for &file in files {
        let rest = &file.path()[length..];
        match rest.iter().position(|&byte| path::is_separator(byte)) {
            Some(end) => subfolders.entry(&rest[..end]).or_default().push(file),
            None => own_files.push(vec![file]),
        }
    }
    let file_entry = |file: SourceFile<'a>| {
        let path = file.path();
        TreeEntry {
            path,
            name: &path[length..],
            summary: file.summary(),
            before: baseline.and_then(|it| it.lines_of(file)),
            content: TreeContent::File(file.id),
        }
    };
    let mut entries = Vec::new();
    for group in subfolders.into_values().chain(own_files) {
        // On Windows, two kinds of separator after one name leave a group that cannot be split further.
        if group.len() > 1 && group.len() < files.len() {
            entries.push(folder(&group, length, baseline));
        } else {
            entries.extend(group.into_iter().map(file_entry));
        }
    }
    let path = files.first().map_or(&[][..], |first| &first.path()[..length]);
    let summary = entries.iter().map(|entry| entry.summary).sum();
    let before = entries.iter().filter_map(|entry| entry.before).reduce(|sum, next| sum + next);
    TreeEntry { path, name: &path[parent_length..], summary, before, content: TreeContent::Folder(entries) }
}
