//! Recorded paths, which are bytes and are compared as text. Nothing here looks at the file system.

use std::path::{MAIN_SEPARATOR, Path};

const SEPARATOR: u8 = MAIN_SEPARATOR as u8;

pub(super) fn is_separator(byte: u8) -> bool {
    std::path::is_separator(byte.into())
}

/// How many bytes of `path` are its root: a separator, on Windows after a drive.
fn root_length(path: &[u8]) -> usize {
    match path {
        [_, b':', next, ..] if cfg!(windows) && is_separator(*next) => 3,
        [first, second, ..] if cfg!(windows) && is_separator(*first) && is_separator(*second) => 2,
        [first, ..] if is_separator(*first) => 1,
        _ => 0,
    }
}

pub(super) fn is_absolute(path: &[u8]) -> bool {
    root_length(path) > 0
}

pub(super) fn without_root(path: &[u8]) -> &[u8] {
    &path[root_length(path)..]
}

/// Whether `path` starts with a drive or a server of Windows, whatever system this is.
pub(super) fn is_absolute_on_windows(path: &[u8]) -> bool {
    matches!(path, [b'a'..=b'z' | b'A'..=b'Z', b':', b'/' | b'\\', ..] | [b'\\', b'\\', ..])
}

pub(super) fn bytes_of(path: &Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes()
}

pub(super) fn file_name(path: &[u8]) -> &[u8] {
    components(path).next_back().unwrap_or_default()
}

pub(super) fn extension(path: &[u8]) -> &[u8] {
    let name = file_name(path);
    memchr::memrchr(b'.', name).map_or(&[], |dot| &name[dot + 1..])
}

/// The rest of `path` after `folder`, if the path lies below that folder. Both must be without dots.
pub(super) fn below<'a>(path: &'a [u8], folder: &[u8]) -> Option<&'a [u8]> {
    match path.strip_prefix(folder)? {
        [first, rest @ ..] if is_separator(*first) => Some(rest),
        rest if folder.last().is_some_and(|&last| is_separator(last)) => Some(rest),
        _ => None,
    }
}

/// `path` itself and each folder above it, the nearest first.
pub(super) fn with_ancestors(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    let root = root_length(path);
    let separators = (0..path.len()).rev().filter(|&index| is_separator(path[index]));
    [path].into_iter().chain(separators.map(move |end| &path[..end.max(root)]))
}

/// The names between the separators.
pub(super) fn components(path: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    path.split(|&byte| is_separator(byte)).filter(|name| !name.is_empty())
}

/// `path` without `.`, repeated separators, and any `..` that has a name before it to cancel.
pub(super) fn without_dots(path: &[u8]) -> Vec<u8> {
    let (root, rest) = path.split_at(root_length(path));
    let mut kept: Vec<&[u8]> = Vec::new();
    for name in components(rest) {
        match name {
            b"." => {}
            b".." if kept.last().is_some_and(|last| *last != b"..") => _ = kept.pop(),
            b".." if !root.is_empty() => {}
            _ => kept.push(name),
        }
    }
    [&native(root)[..], &kept.join(&SEPARATOR)].concat()
}

/// `name`, taken from `folder` if it is relative.
pub(super) fn joined(folder: &[u8], name: &[u8]) -> Vec<u8> {
    if is_absolute(name) { name.to_vec() } else { without_dots(&concatenated(folder, name)) }
}

/// Like [`joined`], without removing dots. After a symbolic link, `..` does not lead back to where the link is.
pub(super) fn concatenated(folder: &[u8], name: &[u8]) -> Vec<u8> {
    if is_absolute(name) || folder.is_empty() { name.to_vec() } else { [folder, &[SEPARATOR], name].concat() }
}

/// `path` with this system's separator for either kind of slash.
pub(super) fn native(path: &[u8]) -> Vec<u8> {
    path.iter().map(|&byte| if matches!(byte, b'/' | b'\\') { SEPARATOR } else { byte }).collect()
}

/// `path` as reports show it. A folder keeps the separator at its end.
pub(super) fn tidied(path: &[u8]) -> Vec<u8> {
    let path = native(path);
    let mut tidy = without_dots(&path);
    if path.ends_with(&[SEPARATOR]) && !tidy.ends_with(&[SEPARATOR]) {
        tidy.push(SEPARATOR);
    }
    tidy
}

/// The length of the folder that all `paths` start with, including its last separator.
pub(super) fn common_folder_length<'a>(mut paths: impl Iterator<Item = &'a [u8]>) -> usize {
    let first = paths.next().unwrap_or_default();
    let shared = paths.map(|path| first.iter().zip(path).take_while(|(left, right)| left == right).count()).min();
    first[..shared.unwrap_or(first.len())].iter().rposition(|&byte| is_separator(byte)).map_or(0, |last| last + 1)
}

/// Where sources are now, if not where they were compiled.
#[derive(Clone, Debug, Default)]
pub struct MovedSources(Vec<FolderMove>);

#[derive(Clone, Debug)]
struct FolderMove {
    from: Vec<u8>,
    to: Vec<u8>,
}

impl MovedSources {
    /// Says that what was compiled in the folder `from` is now in `to`. The first move that fits a path applies.
    pub fn add(&mut self, from: impl AsRef<[u8]>, to: impl AsRef<[u8]>) {
        let as_folder = |path: &[u8]| tidied(&[path, &[SEPARATOR]].concat());
        // The current folder becomes an empty prefix, since paths are compared without dots.
        let as_prefix = |path: &[u8]| if without_dots(path).is_empty() { Vec::new() } else { as_folder(path) };
        self.0.push(FolderMove { from: as_prefix(from.as_ref()), to: as_prefix(to.as_ref()) });
    }

    /// Where the source with this recorded path is now, if it has moved.
    pub(super) fn apply(&self, recorded: &[u8]) -> Option<Vec<u8>> {
        let tidy = tidied(recorded);
        self.0.iter().find_map(|FolderMove { from, to }| {
            let (start, rest) = tidy.split_at_checked(from.len())?;
            // Windows ignores the case of letters, and its tools spell one folder in several ways.
            let fits = start == from || (is_absolute_on_windows(from) && start.eq_ignore_ascii_case(from));
            fits.then(|| [to, rest].concat())
        })
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn dots_are_removed_as_text() {
        for (folder, name, expected) in [
            ("/build", "../src/./a.c", "/src/a.c"),
            ("/", "../../a.c", "/a.c"),
            (".", "x//../../a.c", "../a.c"),
            ("", "./a.c", "a.c"),
            ("/build", "/src/../a.c", "/src/../a.c"),
        ] {
            assert_eq!(joined(folder.as_bytes(), name.as_bytes()), expected.as_bytes());
        }
    }

    #[test]
    fn a_move_applies_to_whole_names_and_the_first_wins() {
        let mut moved = MovedSources::default();
        moved.add("/build/", "/home/me");
        moved.add("/", "out");
        moved.add(r"c:\Work", "/mnt");
        assert_eq!(moved.apply(b"/build/x/../a.c").unwrap(), b"/home/me/a.c");
        assert_eq!(moved.apply(b"/builder/a.c").unwrap(), b"out/builder/a.c");
        assert_eq!(moved.apply(br"C:\work\Src\a.c").unwrap(), b"/mnt/Src/a.c");
        assert_eq!(moved.apply(b"./a.c"), None);
    }
}
