//! A file's place: its path within the spool, as its producer gave it.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use bstr::ByteSlice;

use crate::collect::files::{self, HIDDEN_PREFIX, short_name, unique_name};
use crate::diagnostic::{Error, Result};
use crate::system::rename_if_free;

/// The suffix, followed by a number, for a file that returns to the spool and finds its name taken by a new one.
const RETURNED: &str = ".profweld-returned-";

/// A place as bytes, which are the same on every system and after a return to the spool.
pub(in crate::collect) fn to_bytes(place: &Path) -> Vec<u8> {
    let parts: Vec<_> = place.iter().map(|part| part.as_encoded_bytes()).collect();
    let mut bytes = parts.join(&b'/');
    bytes.truncate(bytes.len() - place.file_name().map_or(0, |name| suffix_length(name.as_encoded_bytes())));
    bytes
}

/// Whether a path can be a place, which lies within the spool and is not hidden.
pub(in crate::collect) fn is_valid(place: &Path) -> bool {
    let is_plain = |part| matches!(part, Component::Normal(name) if !files::is_hidden(name));
    place.file_name().is_some() && place.components().all(is_plain)
}

/// What messages call a file of a batch: the path that its producer gave it.
pub(in crate::collect) fn origin_name(claimed: &Path) -> String {
    let parts = claimed.iter().filter(|part| !part.as_encoded_bytes().starts_with(HIDDEN_PREFIX.as_bytes()));
    parts.collect::<PathBuf>().display().to_string()
}

/// Moves a file to `place` in the spool, or next to that if a new file has come there. Returns where it went.
///
/// The caller makes the move durable.
pub(in crate::collect) fn put_back(file: &Path, spool: &Path, place: &Path) -> Result<PathBuf> {
    files::create_folder(spool.join(place).parent().unwrap_or(spool))?;
    if rename_if_free(file, &spool.join(place)).is_ok() {
        return Ok(place.to_owned());
    }
    // If the name already has our suffix, no producer's file can be there. Keeping the name keeps the file's delay.
    if place.file_name().is_some_and(|name| suffix_length(name.as_encoded_bytes()) > 0) {
        return files::rename(file, &spool.join(place)).map(|()| place.to_owned());
    }
    let name = short_name(place);
    let name = name.as_encoded_bytes();
    let mut other: OsString = name[..name.len() - suffix_length(name)].to_os_str_lossy().into_owned();
    other.push(format!("{RETURNED}{}", unique_name()));
    let other = place.with_file_name(other);
    std::fs::rename(file, spool.join(&other)).map(|()| other).map_err(|error| Error::io(file, error))
}

fn suffix_length(name: &[u8]) -> usize {
    name.rfind(RETURNED).map_or(0, |start| name.len() - start)
}
