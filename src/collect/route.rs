//! Routes: the separate results of one collector, and their names.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// The route of all files when there is no routing, and otherwise of the files that fit none.
pub(super) const UNROUTED: &str = "";

/// A longer route name is cut, so that it fits into a file name together with other text.
const MAX_NAME_BYTES: usize = 128;

/// How files are sorted into routes, each of which has a result of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Routing {
    /// By the folder of the spool that a file lies below.
    Directory,
    /// By program, which is the first build id of a profile.
    BuildId,
}

/// How messages name a way of routing.
pub(super) fn describe(routing: Option<Routing>, depth: usize) -> String {
    match routing {
        None => "without routes".to_owned(),
        Some(Routing::Directory) => format!("with routes by directory, {depth} deep"),
        Some(Routing::BuildId) => "with routes by build id".to_owned(),
    }
}

/// The route of the file at `place` in the spool: its first `depth` folders, or `None` if it is not that deep.
pub(super) fn of_file(place: &Path, depth: usize) -> Option<String> {
    let folders: Vec<_> = place.parent()?.iter().take(depth).collect();
    (depth > 0 && folders.len() == depth).then(|| of_folder(&folders.iter().collect::<PathBuf>()))
}

/// The name of the route that a folder of the spool stands for. Its parts are joined by a slash on every system.
pub(super) fn of_folder(place: &Path) -> String {
    place.iter().map(|folder| safe_name(folder.as_encoded_bytes())).collect::<Vec<_>>().join("/")
}

/// What a message about a route starts with.
pub(super) fn prefix(name: &str) -> String {
    if name == UNROUTED { String::new() } else { format!("route {name}: ") }
}

/// The name of a route, which is safe as a part of a file name. Different words give different names.
///
/// Bytes that a path, a shell or a terminal could take for more than text are written as `%XX`.
pub(super) fn safe_name(word: &[u8]) -> String {
    let mut name = String::new();
    for (start, end, letter) in word.char_indices() {
        let is_inside = start > 0 && end < word.len();
        let is_plain = letter.is_alphanumeric() || letter == '_' || (is_inside && ".-+=@,".contains(letter));
        if is_plain && !(start == 0 && is_device(word)) {
            name.push(letter);
            continue;
        }
        for byte in &word[start..end] {
            _ = write!(name, "%{byte:02X}");
        }
    }
    if name.len() > MAX_NAME_BYTES {
        let hash = format!("~{:016x}", xxh3_64(word));
        while name.len() + hash.len() > MAX_NAME_BYTES {
            name.pop();
        }
        name += &hash;
    }
    name
}

/// Windows takes these names for devices in every folder, and with any extension.
fn is_device(word: &[u8]) -> bool {
    let stem = word.split_str(".").next().unwrap_or_default().to_ascii_uppercase();
    let is_numbered = matches!(&stem[..], [b'C', b'O', b'M', b'0'..=b'9'] | [b'L', b'P', b'T', b'0'..=b'9']);
    cfg!(windows) && (is_numbered || matches!(&stem[..], b"CON" | b"PRN" | b"AUX" | b"NUL"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordinary_names_stay() {
        for name in ["web", "db-2.eu_west", "büro", "4d83b6fd"] {
            assert_eq!(safe_name(name.as_bytes()), name);
        }
    }

    #[test]
    fn no_name_leaves_its_folder_or_meets_another() {
        let words: [&[u8]; 7] = [b"..", b"../a", b"a\\b", b"a b\n", b"a%20b", b"-\xff", b"c:"];
        assert_eq!(words.map(safe_name), ["%2E%2E", "%2E.%2Fa", "a%5Cb", "a%20b%0A", "a%2520b", "%2D%FF", "c%3A"]);
        let [one, other] = ["1", "2"].map(|end| safe_name(("é".repeat(200) + end).as_bytes()));
        assert!(one != other && one.len() <= MAX_NAME_BYTES);
    }
}
