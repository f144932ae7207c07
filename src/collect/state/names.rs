//! The names of the entries of a state directory.

use std::ffi::OsStr;
use std::path::Path;

use crate::collect::files::HIDDEN_PREFIX;

pub(super) const LOCK: &str = "lock";
pub(super) const MANIFEST: &str = "manifest.json";
pub(in crate::collect) const REJECTED: &str = "rejected";
/// Holds the reasons of kept files that are to be tried again, until a collector has seen them.
pub(in crate::collect) const RETRY: &str = "retry";
pub(in crate::collect) const RETRY_LOCK: &str = "retry-lock";
/// Holds what has left the state but may still be of use.
pub(in crate::collect) const SET_ASIDE: &str = "set-aside";

/// Whether `path` is, or may become, part of the state in `folder`.
pub(in crate::collect) fn is_reserved(folder: &Path, path: &Path) -> bool {
    let Some(name) = path.strip_prefix(folder).ok().and_then(|rest| rest.iter().next()) else { return false };
    [LOCK, MANIFEST, REJECTED, RETRY, RETRY_LOCK, SET_ASIDE].map(OsStr::new).contains(&name) || is_stored_name(name)
}

/// Whether a commit could give a file this name: `result-7.profdata`, `result-7_1.profdata` or `list-0af3.bin`.
pub(super) fn is_stored_name(name: &OsStr) -> bool {
    let between = |prefix, suffix| name.to_str()?.strip_prefix(prefix)?.strip_suffix(suffix);
    between("result-", ".profdata").is_some_and(|numbers| numbers.splitn(2, '_').all(|n| n.parse::<u64>().is_ok()))
        || between("list-", ".bin").is_some_and(|number| u64::from_str_radix(number, 16).is_ok())
}

/// The generation of the manifest that first named a segment.
pub(super) fn generation_of(name: &OsStr) -> Option<u64> {
    name.to_str().filter(|_| is_stored_name(name))?.strip_prefix("result-")?.split(['_', '.']).next()?.parse().ok()
}

pub(super) fn is_temporary(name: &OsStr) -> bool {
    name.to_str().is_some_and(|name| name.starts_with(HIDDEN_PREFIX) && name.ends_with(".tmp"))
}
