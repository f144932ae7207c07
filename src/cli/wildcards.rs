//! `*` and `?` in operands, which the shells of Windows leave to each program.
//!
//! No file there has them in its name, so quotes make no difference. The values of options stay as they are, because
//! many are patterns of their own.

use std::ffi::{OsStr, OsString};
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::path::{Component, Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};

use crate::diagnostic::{Error, Result};

/// Replaces each pattern with the paths that match it. One that matches nothing stays, to be reported as missing.
pub(super) fn expand(operands: Vec<OsString>) -> Result<Vec<OsString>> {
    let mut expanded = Vec::with_capacity(operands.len());
    for operand in operands {
        let paths = if has_wildcard(&operand) { matching_paths(operand.as_ref())? } else { Vec::new() };
        if paths.is_empty() {
            expanded.push(operand);
        }
        expanded.extend(paths.into_iter().map(PathBuf::into_os_string));
    }
    Ok(expanded)
}

fn has_wildcard(text: &OsStr) -> bool {
    text.as_encoded_bytes().iter().any(|byte| b"*?".contains(byte))
}

fn matching_paths(pattern: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = vec![PathBuf::new()];
    for component in pattern.components() {
        match component {
            Component::Normal(name) if has_wildcard(name) => {
                let matcher = matcher(name)?;
                let entries = paths.iter().map(|folder| matching_entries(folder, &matcher));
                paths = entries.collect::<Result<Vec<_>>>()?.concat();
            }
            _ => {
                for path in &mut paths {
                    path.push(component);
                }
            }
        }
    }
    if pattern.file_name().is_none_or(|name| !has_wildcard(name)) {
        paths.retain(|path| !path.metadata().is_err_and(|error| is_absent(&error)));
    }
    Ok(paths)
}

/// Brackets and braces are plain letters, and case does not matter.
fn matcher(pattern: &OsStr) -> Result<GlobMatcher> {
    let glob = globset::escape(&pattern.to_string_lossy()).replace("[*]", "*").replace("[?]", "?");
    Ok(GlobBuilder::new(&glob).case_insensitive(true).build().map_err(Error::usage)?.compile_matcher())
}

/// The entries of `folder` that match, in the order in which NTFS lists them, since LLVM takes them in that order.
fn matching_entries(folder: &Path, matcher: &GlobMatcher) -> Result<Vec<PathBuf>> {
    let listed = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
    let names = listed.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
    let mut names: Vec<OsString> = match names {
        Err(error) if is_absent(&error) => Vec::new(),
        // To pass over a folder that cannot be read would leave out an unknown number of inputs.
        names => names.map_err(|error| Error::io(listed, error))?,
    };
    names.retain(|name| matcher.is_match(name));
    names.sort_by_cached_key(|name| name.to_ascii_uppercase());
    Ok(names.into_iter().map(|name| folder.join(name)).collect())
}

fn is_absent(error: &std::io::Error) -> bool {
    matches!(error.kind(), NotFound | NotADirectory)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wildcards_match_in_any_part_of_a_path_and_other_operands_stay() {
        let root = tempfile::tempdir().unwrap();
        for file in ["a/B.RAW", "a/a.raw", "a/[1].raw", "a/notes", "b/a.raw", "plain"] {
            let path = root.path().join(file);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, "").unwrap();
        }
        for (pattern, expected) in [
            ("a/*.raw", &["a/a.raw", "a/B.RAW", "a/[1].raw"][..]),
            ("a/[?].*", &["a/[1].raw"]),
            ("*/notes", &["a/notes"]),
            ("*/a.r?w", &["a/a.raw", "b/a.raw"]),
            ("missing/*.raw", &["missing/*.raw"]),
            ("missing", &["missing"]),
        ] {
            let found = expand(vec![root.path().join(pattern).into()]).unwrap().into_iter().map(PathBuf::from);
            let expected: Vec<_> = expected.iter().map(|file| root.path().join(file)).collect();
            assert_eq!(found.collect::<Vec<_>>(), expected, "{pattern}");
        }
    }
}
