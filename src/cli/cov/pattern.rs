//! POSIX extended regular expressions, as LLVM reads them, rewritten for the regex crate.
//!
//! They differ from the crate's own in ways that change which files are reported: `\w` and `\d` are plain letters, a
//! backslash in brackets is itself, and `(?i)` or an empty alternative make a pattern that matches nothing.

use std::ffi::OsString;
use std::fmt::Write;

use regex::bytes::{Regex, RegexBuilder};

use crate::cli::messages;
use crate::diagnostic::Printable;

/// The most that a bound such as `{2,255}` may say.
const MAX_REPEATS: u32 = 255;

/// Unanchored patterns, of which any may match.
pub(super) struct Patterns(Vec<Regex>);

impl Patterns {
    /// As in LLVM, a pattern that is empty or not valid matches nothing. The latter gets a warning about `flag`.
    pub fn new(patterns: &[OsString], flag: &str) -> Self {
        let compile_or_warn = |pattern: &OsString| {
            let pattern = pattern.as_encoded_bytes();
            let warn =
                |cause| messages::warning(format_args!("{flag}={} matches nothing: {cause}", Printable::new(pattern)));
            compile(pattern).map_err(warn).ok()
        };
        Self(patterns.iter().filter(|pattern| !pattern.is_empty()).filter_map(compile_or_warn).collect())
    }

    pub fn matches(&self, text: &[u8]) -> bool {
        self.0.iter().any(|pattern| pattern.is_match(text))
    }
}

/// Why a pattern is not valid.
type Flaw = &'static str;

/// What came last, which decides what may follow.
#[derive(Clone, Copy, PartialEq)]
enum Last {
    StartOfAlternative,
    OpeningParenthesis,
    Caret,
    Atom,
    Repetition,
}

pub(super) fn compile(pattern: &[u8]) -> Result<Regex, Flaw> {
    let mut builder = RegexBuilder::new(&translate(pattern)?);
    builder
        .unicode(false)
        .dot_matches_new_line(true)
        .build()
        .map_err(|_| "it is not a POSIX extended regular expression")
}

fn translate(mut rest: &[u8]) -> Result<String, Flaw> {
    const EMPTY: Flaw = "an alternative is empty";
    let mut out = String::new();
    let mut last = Last::StartOfAlternative;
    let mut depth = 0;
    while let Some(&byte) = rest.split_off_first() {
        let is_bound = byte == b'{' && rest.first().is_some_and(u8::is_ascii_digit);
        let next = match byte {
            b'*' | b'+' | b'?' | b'{' if byte != b'{' || is_bound => Last::Repetition,
            b'(' => Last::OpeningParenthesis,
            b'|' => Last::StartOfAlternative,
            b'^' => Last::Caret,
            _ => Last::Atom,
        };
        match (byte, last) {
            (b'|', Last::StartOfAlternative | Last::OpeningParenthesis) | (b')', Last::StartOfAlternative) => {
                return Err(EMPTY);
            }
            _ if next == Last::Repetition && last != Last::Atom => return Err("a repetition has nothing to repeat"),
            (b'{', _) if is_bound => push_bound(&mut out, &mut rest)?,
            (b')', _) if depth == 0 => return Err("parentheses are not balanced"),
            (b'(' | b')' | b'|' | b'^' | b'$' | b'.' | b'*' | b'+' | b'?', _) => {
                depth += i32::from(byte == b'(') - i32::from(byte == b')');
                out.push(byte.into());
            }
            (b'[', _) => push_brackets(&mut out, &mut rest)?,
            (b'\\', _) => match *rest.split_off_first().ok_or("it ends in a backslash")? {
                b'1'..=b'9' => return Err("back references are not supported"),
                escaped => push_literal(&mut out, escaped),
            },
            _ => push_literal(&mut out, byte),
        }
        last = next;
    }
    if last == Last::StartOfAlternative { Err(EMPTY) } else { Ok(out) }
}

fn push_literal(out: &mut String, byte: u8) {
    _ = write!(out, "\\x{byte:02x}");
}

fn push_bound(out: &mut String, rest: &mut &[u8]) -> Result<(), Flaw> {
    const FLAW: Flaw = "a bound in braces is not valid";
    let bound = take_until(rest, b"}").and_then(|bound| std::str::from_utf8(bound).ok()).ok_or(FLAW)?;
    let is_count = |count: &str| count.is_empty() || count.parse().is_ok_and(|count: u32| count <= MAX_REPEATS);
    bound.split(',').all(is_count).then(|| _ = write!(out, "{{{bound}}}")).ok_or(FLAW)
}

fn push_brackets(out: &mut String, rest: &mut &[u8]) -> Result<(), Flaw> {
    const FLAW: Flaw = "brackets are not balanced";
    for (boundary, translation) in [(b"[:<:]]", r"\b{start}"), (b"[:>:]]", r"\b{end}")] {
        if let Some(after) = rest.strip_prefix(boundary) {
            *rest = after;
            out.push_str(translation);
            return Ok(());
        }
    }
    out.push('[');
    if let Some(after) = rest.strip_prefix(b"^") {
        *rest = after;
        out.push('^');
    }
    let start = out.len();
    loop {
        let byte = *rest.split_off_first().ok_or(FLAW)?;
        let is_first = out.len() == start;
        match (byte, rest.first()) {
            (b']', _) if !is_first => break,
            (b'-', Some(&next)) if !is_first && next != b']' => out.push('-'),
            (b'[', Some(b':')) => {
                _ = write!(out, "[{}:]", String::from_utf8_lossy(take_until(rest, b":]").ok_or(FLAW)?))
            }
            (b'[', Some(&mark @ (b'.' | b'='))) => match take_until(rest, &[mark, b']']).ok_or(FLAW)? {
                &[_, letter] => push_literal(out, letter),
                _ => return Err("named collating elements are not supported"),
            },
            _ => push_literal(out, byte),
        }
    }
    out.push(']');
    Ok(())
}

/// Takes what comes before `end`, and `end` itself.
fn take_until<'a>(rest: &mut &'a [u8], end: &[u8]) -> Option<&'a [u8]> {
    let (before, after) = bstr::ByteSlice::split_once_str(*rest, end)?;
    *rest = after;
    Some(before)
}

#[cfg(test)]
mod tests {
    use super::compile;

    #[test]
    fn patterns_mean_what_they_do_in_posix() {
        for (pattern, matching, other) in [
            (r"/(tests|no[[:digit:]]+)/\w\.c$", "/no12/w.c", "/tests/x.c"),
            (r"^a[]\-]{2,3}b{x", r"a]\-b{x", "a]b{x"),
            (r"[^a-c&&é](^|/)()\<é", "x/<é", "b/<é"),
            (r"[[:<:]]in[[.-.]]", "a in-", "main-"),
        ] {
            let regex = compile(pattern.as_bytes()).unwrap();
            assert!(regex.is_match(matching.as_bytes()) && !regex.is_match(other.as_bytes()), "{pattern}");
        }
    }

    #[test]
    fn what_llvm_refuses_is_refused() {
        for pattern in
            ["a|", "(|a)", "(a|)", "(?i)a", "*.c", "a**", "a+?", "^*", "(a", "a)", "[a", "a{1", "a{256}", "a\\"]
        {
            assert!(compile(pattern.as_bytes()).is_err(), "{pattern}");
        }
    }
}
