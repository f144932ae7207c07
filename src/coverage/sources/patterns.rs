//! The two kinds of pattern for the paths of sources: the regular expressions of `llvm-cov`, and the globs of git.

use bstr::ByteSlice;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use regex::bytes::Regex;

use super::locate::SourceLocation;
use crate::diagnostic::{Error, Remedy, Result, Warning, WarningKind};
use crate::text::{Dialect, compile_pattern};

/// A regular expression as it was written, and its compiled form or the reason why it is not valid.
pub(super) struct PathRegex {
    text: Vec<u8>,
    regex: Result<Regex, &'static str>,
}

impl PathRegex {
    /// Compiles `patterns`. As in LLVM, an empty one is ignored.
    pub fn compile_all(patterns: &[Vec<u8>]) -> Vec<Self> {
        let compile = |text: &Vec<u8>| Self { text: text.clone(), regex: compile_pattern(text, Dialect::Posix) };
        patterns.iter().filter(|text| !text.is_empty()).map(compile).collect()
    }

    /// Whether the pattern matches the path that reports show, or the recorded one, which scripts for `llvm-cov`
    /// expect.
    pub fn matches(&self, source: &SourceLocation) -> bool {
        let Ok(regex) = &self.regex else { return false };
        if source.recorded.is_empty() {
            return regex.is_match(&source.shown) || regex.is_match(&source.absolute);
        }
        regex.is_match(&source.shown) || source.recorded.iter().all(|path| regex.is_match(path))
    }

    pub fn warning_if_unmatched(&self, sources: &[&SourceLocation]) -> Option<Warning> {
        let text = self.text.as_bstr();
        let warning = match self.regex {
            Err(flaw) => {
                Warning::new(WarningKind::Notice, format_args!("the pattern '{text}' matches nothing: {flaw}"))
            }
            Ok(_) if sources.iter().any(|source| self.matches(source)) => return None,
            Ok(_) => unmatched_pattern(text, &sources.first()?.shown),
        };
        let is_like_glob = text.starts_with(b"*") || ["**", "/*"].iter().any(|part| text.contains_str(part));
        Some(if is_like_glob { warning.with_remedy(Remedy::UseSourceGlobs) } else { warning })
    }
}

/// A line of a `.gitignore`.
pub(super) struct PathGlob {
    text: String,
    matcher: Gitignore,
}

impl PathGlob {
    pub fn compile_all(globs: &[String]) -> Result<Vec<Self>> {
        globs.iter().map(|text| Self::compile(text)).collect()
    }

    fn compile(text: &str) -> Result<Self> {
        // A shell completes a path with `./` before it, and a comment would be no pattern at all.
        let line = match text.as_bytes() {
            [b'.', b'/', _, ..] => text[1..].to_owned(),
            [b'#', ..] => format!("\\{text}"),
            _ => text.to_owned(),
        };
        let matcher = GitignoreBuilder::new(".").add_line(None, &line).and_then(|builder| builder.build());
        Ok(Self { text: text.to_owned(), matcher: matcher.map_err(Error::usage)? })
    }

    /// `Some(true)` if the glob matches the relative `path` or a folder above it, and `Some(false)` if it does so with
    /// `!`.
    fn verdict(&self, path: &[u8]) -> Option<bool> {
        let found = self.matcher.matched_path_or_any_parents(path.to_path_lossy(), false);
        (!found.is_none()).then(|| found.is_ignore())
    }

    /// The last of `globs` that matches decides.
    pub fn list_matches(globs: &[Self], path: &[u8]) -> bool {
        globs.iter().rev().find_map(|glob| glob.verdict(path)).unwrap_or(false)
    }

    pub fn warning_if_unmatched(&self, paths: &[&[u8]]) -> Option<Warning> {
        let example = paths.first().filter(|_| paths.iter().all(|path| self.verdict(path).is_none()))?;
        Some(unmatched_pattern(&self.text, example))
    }
}

fn unmatched_pattern(text: impl std::fmt::Display, example: &[u8]) -> Warning {
    let finding = format!("the pattern '{text}' matches no source; paths are like {}", example.as_bstr());
    Warning::new(WarningKind::Notice, finding)
}
