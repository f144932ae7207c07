//! Which release of LLVM compiled a program, by the notes that compilers leave in an ELF file's `.comment` section.

use super::sections_named;
use crate::binary::program::Program;
use crate::diagnostic::Result;

/// The first minor version of Rust 1 that came with each release of LLVM.
const RUST_RELEASES: [(u32, u32); 10] =
    [(56, 13), (60, 14), (65, 15), (70, 16), (73, 17), (78, 18), (82, 19), (87, 20), (91, 21), (95, 22)];
/// The last version of Rust whose LLVM is known to be in that table.
const NEWEST_KNOWN_RUST: u32 = 95;

/// The release behind each Clang and rustc that has a part in the program, or `None` where a note does not tell.
pub(super) fn llvm_releases(program: &Program<'_>) -> Result<Vec<Option<u32>>> {
    let mut releases = Vec::new();
    for section in sections_named(program, &[".comment"]) {
        for note in String::from_utf8_lossy(&section?).split('\0') {
            if let Some((vendor, version)) = note.split_once("clang version ") {
                releases.push(clang_release(vendor, version));
            } else if let Some(version) = note.strip_prefix("rustc version ") {
                releases.push(rust_release(version));
            }
        }
    }
    Ok(releases)
}

fn clang_release(vendor: &str, version: &str) -> Option<u32> {
    // Apple numbers its releases in a way of its own.
    if vendor.contains("Apple") {
        return None;
    }
    version.split('.').next()?.parse().ok()
}

/// Only a stable release of the Rust project tells. It reads `1.90.0 (1159e78c4 2025-09-14)`.
///
/// A nightly may have a newer LLVM. So may a distribution's build, which adds a remark in a second pair of parentheses.
fn rust_release(version: &str) -> Option<u32> {
    let (number, remarks) = version.split_once(" (")?;
    if number.contains('-') || remarks.contains('(') {
        return None;
    }
    let minor: u32 = number.strip_prefix("1.")?.split('.').next()?.parse().ok()?;
    if minor > NEWEST_KNOWN_RUST {
        return None;
    }
    RUST_RELEASES.iter().rfind(|&&(first, _)| first <= minor).map(|&(_, llvm)| llvm)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_version_that_fixes_the_release_counts() {
        assert_eq!(clang_release("Debian ", "19.1.7 (3~deb12u1)"), Some(19));
        assert_eq!(clang_release("Apple ", "17.0.0 (clang-1700.0.13.5)"), None);
        assert_eq!(rust_release("1.90.0 (1159e78c4 2025-09-14)"), Some(20));
        assert_eq!(rust_release("1.90.0 (1159e78c4 2025-09-14) (built from a source tarball)"), None);
        assert_eq!(rust_release("1.90.0-nightly (0123abcde 2025-07-01)"), None);
        assert_eq!(rust_release("1.200.0 (0123abcde 2038-01-19)"), None);
    }
}
