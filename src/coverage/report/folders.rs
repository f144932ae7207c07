//! The files of a report as a tree of folders, with a summary for each.

use std::collections::BTreeMap;

use super::Report;
use crate::coverage::path;
use crate::coverage::summary::Summary;

/// A file or a folder. A folder that holds just one entry is joined with it, so names may have separators inside.
pub(super) struct Entry<'a> {
    /// That of a folder ends in a separator, unless it is empty.
    pub path: &'a [u8],
    /// The end of the path, after that of its parent.
    pub name: &'a [u8],
    pub summary: Summary,
    pub content: Content<'a>,
}

pub(super) enum Content<'a> {
    /// An index into the report's files.
    File(usize),
    /// What lies in its subfolders, then its own files, each in order of name.
    Folder(Vec<Entry<'a>>),
}

impl<'a> Report<'a> {
    /// The deepest folder that holds all the files. A file that is listed twice is in it once.
    pub(super) fn folder_tree(&self) -> Entry<'a> {
        let by_path: BTreeMap<_, _> = self.files.iter().map(|file| file.path()).zip(0..).collect();
        self.folder(&by_path.into_values().collect::<Vec<_>>(), 0)
    }

    /// `files` are in order of path, and share at least `parent_length` bytes of it.
    fn folder(&self, files: &[usize], parent_length: usize) -> Entry<'a> {
        let path_of = |index: usize| self.files[index].path();
        let length = path::common_folder_length(files.iter().map(|&index| path_of(index)));
        let subfolder = |index: usize| {
            let rest = &path_of(index)[length..];
            rest.iter().position(|&byte| path::is_separator(byte)).map(|end| &rest[..end])
        };
        let mut subfolders = BTreeMap::<_, Vec<_>>::new();
        let mut own_files = Vec::new();
        for &index in files {
            match subfolder(index) {
                Some(name) => subfolders.entry(name).or_default().push(index),
                None => own_files.push(vec![index]),
            }
        }
        let file = |index: usize| {
            let path = path_of(index);
            Entry { path, name: &path[length..], summary: self.summaries()[index], content: Content::File(index) }
        };
        let mut entries = Vec::new();
        for group in subfolders.into_values().chain(own_files) {
            match group[..] {
                // On Windows, two kinds of separator after one name leave a group that cannot be split further.
                [_, _, ..] if group.len() < files.len() => entries.push(self.folder(&group, length)),
                _ => entries.extend(group.into_iter().map(file)),
            }
        }
        let path = files.first().map_or(&[][..], |&first| &path_of(first)[..length]);
        let summary = entries.iter().map(|entry| entry.summary).sum();
        Entry { path, name: &path[parent_length..], summary, content: Content::Folder(entries) }
    }
}
