//! What a path may stand for: never a URL, and no link that another user has planted.

use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

/// As many links as Linux follows.
const MAX_LINKS: usize = 40;

/// Fails if `path` is written as a URL.
///
/// The system would take `s3://bucket/state` for a path below a local folder named `s3:`, and the data would stay on a
/// disk where nobody looks for it. Call this before a path is joined or made absolute, which hides its form.
pub(crate) fn refuse_url(path: &Path) -> io::Result<()> {
    let Some((scheme, _)) = path.as_os_str().as_encoded_bytes().split_once_str("://") else { return Ok(()) };
    let is_scheme_letter = |letter: &u8| letter.is_ascii_alphanumeric() || b"+-.".contains(letter);
    // A single letter is a drive on Windows.
    if scheme.len() < 2 || !scheme[0].is_ascii_alphabetic() || !scheme.iter().all(is_scheme_letter) {
        return Ok(());
    }
    let cause = "this is a URL, and only the path of a file or folder works here; mount the storage, or copy the files";
    Err(io::Error::new(io::ErrorKind::InvalidInput, cause))
}

/// `path` with `suffix` appended to its last component, as `app.dwp` is to `app`.
pub(crate) fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut path = path.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}

/// Makes a folder that the user has named, and those above it.
pub(crate) fn create_folders(folder: &Path) -> io::Result<()> {
    refuse_url(folder)?;
    fs::create_dir_all(folder)
}

/// The folder that holds `path`.
pub(super) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The file that a write to `path` reaches, which need not exist yet.
///
/// The kernel does not see these links being followed, so its rule for `fs.protected_symlinks` is applied here.
pub(crate) fn follow_links(path: &Path) -> io::Result<PathBuf> {
    refuse_url(path)?;
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        let Ok(target) = fs::read_link(&path) else { return Ok(path) };
        if is_planted(&path, &fs::symlink_metadata(&path)?) {
            let cause = format!(
                "{} is another user's link in a folder that everyone can write, so it is not followed",
                path.display()
            );
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, cause));
        }
        path = folder_of(&path).join(target);
    }
    Err(io::Error::other("too many levels of symbolic links"))
}

/// Whether `path` lies in a sticky folder that everyone can write, such as `/tmp`, and belongs neither to us nor to the
/// owner of that folder. Anyone could have put it there in wait for our write.
#[cfg(unix)]
pub(super) fn is_planted(path: &Path, entry: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    const STICKY_AND_OPEN_TO_ALL: u32 = 0o1002;
    if entry.uid() == rustix::process::geteuid().as_raw() {
        return false;
    }
    let is_open = |folder: &Metadata| folder.mode() & STICKY_AND_OPEN_TO_ALL == STICKY_AND_OPEN_TO_ALL;
    fs::metadata(folder_of(path)).is_ok_and(|folder| is_open(&folder) && folder.uid() != entry.uid())
}

#[cfg(not(unix))]
pub(super) fn is_planted(_: &Path, _: &Metadata) -> bool {
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_scheme_at_the_start_makes_a_url() {
        for url in ["s3://bucket/state", "GS://bucket", "file:///tmp/out", "git+ssh://host/x"] {
            assert!(refuse_url(url.as_ref()).is_err(), "{url}");
        }
        for path in ["./s3://bucket", "s3:/bucket", "C://Users/out", "mirror/https://host/x", "://", "12://x"] {
            assert!(refuse_url(path.as_ref()).is_ok(), "{path}");
        }
    }
}
