//! POSIX extended regular expressions, as `llvm::Regex` reads them, translated for the regex crate.
//!
//! The two syntaxes differ in ways that change what matches. In POSIX, a backslash in brackets is itself, `\w` is the
//! letter `w`, and `(?i)` or an empty alternative make a pattern invalid.

use std::fmt::Write;

use bstr::ByteSlice;
use regex::bytes::{Regex, RegexBuilder};

/// The largest count that POSIX allows in a bound such as `{2,255}`.
const MOST_REPEATS: u32 = 255;

const EMPTY_ALTERNATIVE: &str = "an alternative is empty";
const UNBALANCED_PARENTHESES: &str = "parentheses are not balanced";
const UNBALANCED_BRACKETS: &str = "brackets are not balanced";
const BAD_BOUND: &str = "a bound in braces is not valid";

/// Which patterns are valid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dialect {
    /// Only those that LLVM takes, with the same meaning.
    Posix,
    /// Also `\d`, `\w`, `\b`, `(?i)` and the like, outside brackets.
    WithPerlEscapes,
}

/// Compiles an unanchored pattern that matches bytes. The error says why the pattern is not valid.
pub(crate) fn compile_pattern(pattern: &[u8], dialect: Dialect) -> Result<Regex, &'static str> {
    let translator =
        PatternTranslator { rest: pattern, dialect, out: String::new(), last: Token::StartOfAlternative, depth: 0 };
    let compiled = RegexBuilder::new(&translator.translate()?).unicode(false).dot_matches_new_line(true).build();
    compiled.map_err(|error| match error {
        regex::Error::CompiledTooBig(_) => "it is too large",
        _ => "it is not a POSIX extended regular expression",
    })
}

/// The kinds of token, which decide what may follow.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Token {
    StartOfAlternative,
    OpeningParenthesis,
    Caret,
    Atom,
    Repetition,
}

struct PatternTranslator<'a> {
    rest: &'a [u8],
    dialect: Dialect,
    out: String,
    last: Token,
    /// How many parentheses are open.
    depth: usize,
}

impl<'a> PatternTranslator<'a> {
    fn translate(mut self) -> Result<String, &'static str> {
        while let Some(&byte) = self.rest.split_off_first() {
            let token = match byte {
                b'*' | b'+' | b'?' => Token::Repetition,
                b'{' if self.rest.first().is_some_and(u8::is_ascii_digit) => Token::Repetition,
                b'(' => Token::OpeningParenthesis,
                b'|' => Token::StartOfAlternative,
                b'^' => Token::Caret,
                _ => Token::Atom,
            };
            if self.dialect == Dialect::Posix {
                self.check_order(byte, token)?;
            }
            self.push_token(byte, token)?;
            self.last = token;
        }
        if self.depth != 0 {
            return Err(UNBALANCED_PARENTHESES);
        }
        if self.dialect == Dialect::Posix && self.last == Token::StartOfAlternative {
            return Err(EMPTY_ALTERNATIVE);
        }
        Ok(self.out)
    }

    /// Refuses what the regex crate would take, but LLVM does not.
    fn check_order(&self, byte: u8, token: Token) -> Result<(), &'static str> {
        match (byte, self.last) {
            (b'|' | b')', Token::StartOfAlternative) | (b'|', Token::OpeningParenthesis) => Err(EMPTY_ALTERNATIVE),
            _ if token == Token::Repetition && self.last != Token::Atom => Err("a repetition has nothing to repeat"),
            _ => Ok(()),
        }
    }

    fn push_token(&mut self, byte: u8, token: Token) -> Result<(), &'static str> {
        match byte {
            b'[' => return self.push_brackets(),
            b'\\' => return self.push_escape(),
            b'{' if token == Token::Repetition => return self.push_bound(),
            b'(' => self.depth += 1,
            b')' => self.depth = self.depth.checked_sub(1).ok_or(UNBALANCED_PARENTHESES)?,
            _ => {}
        }
        if byte.is_ascii_graphic() && !b"{}]".contains(&byte) {
            self.out.push(byte.into());
        } else {
            self.push_literal(byte);
        }
        Ok(())
    }

    fn push_literal(&mut self, byte: u8) {
        // Writing to a `String` cannot fail.
        _ = write!(self.out, "\\x{byte:02x}");
    }

    fn push_escape(&mut self) -> Result<(), &'static str> {
        let escaped = *self.rest.split_off_first().ok_or("it ends in a backslash")?;
        if (b'1'..=b'9').contains(&escaped) {
            return Err("back references are not supported");
        }
        if self.dialect == Dialect::WithPerlEscapes && escaped.is_ascii_alphabetic() {
            self.out.extend(['\\', escaped.into()]);
        } else {
            self.push_literal(escaped);
        }
        Ok(())
    }

    fn push_bound(&mut self) -> Result<(), &'static str> {
        let bound = self.take_until(b"}").ok_or(BAD_BOUND)?.to_str_lossy();
        let most = if self.dialect == Dialect::Posix { MOST_REPEATS } else { u32::MAX };
        let is_count = |count: &str| count.is_empty() || count.parse().is_ok_and(|count: u32| count <= most);
        if !bound.split(',').all(is_count) {
            return Err(BAD_BOUND);
        }
        self.out.extend(["{", &bound, "}"]);
        Ok(())
    }

    /// In brackets, only ranges and names such as `[:digit:]` are special.
    fn push_brackets(&mut self) -> Result<(), &'static str> {
        for (word_boundary, translation) in [(b"[:<:]]", r"\b{start}"), (b"[:>:]]", r"\b{end}")] {
            if self.skip(word_boundary) {
                self.out.push_str(translation);
                return Ok(());
            }
        }
        self.out.push('[');
        if self.skip(b"^") {
            self.out.push('^');
        }
        let mut is_first = true;
        loop {
            let byte = *self.rest.split_off_first().ok_or(UNBALANCED_BRACKETS)?;
            match (byte, self.rest.first()) {
                (b']', _) if !is_first => break,
                (b'-', Some(&next)) if !is_first && next != b']' => self.out.push('-'),
                (b'[', Some(b':')) => {
                    let class = self.take_until(b":]").ok_or(UNBALANCED_BRACKETS)?;
                    self.out.extend(["[", &class.to_str_lossy(), ":]"]);
                }
                (b'[', Some(&mark @ (b'.' | b'='))) => match self.take_until(&[mark, b']']) {
                    Some(&[_, letter]) => self.push_literal(letter),
                    Some(_) => return Err("named collating elements are not supported"),
                    None => return Err(UNBALANCED_BRACKETS),
                },
                _ => self.push_literal(byte),
            }
            is_first = false;
        }
        self.out.push(']');
        Ok(())
    }

    /// Takes `prefix`, if it comes next.
    fn skip(&mut self, prefix: &[u8]) -> bool {
        let Some(after) = self.rest.strip_prefix(prefix) else { return false };
        self.rest = after;
        true
    }

    /// Takes what comes before `end`, and `end` itself.
    fn take_until(&mut self, end: &[u8]) -> Option<&'a [u8]> {
        let (before, after) = self.rest.split_once_str(end)?;
        self.rest = after;
        Some(before)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_tells_apart(dialect: Dialect, pattern: &str, matching: &str, other: &str) {
        let regex = compile_pattern(pattern.as_bytes(), dialect).unwrap();
        assert!(regex.is_match(matching.as_bytes()), "{pattern} must match {matching}");
        assert!(!regex.is_match(other.as_bytes()), "{pattern} must not match {other}");
    }

    #[test]
    fn patterns_mean_what_they_do_in_posix() {
        for (pattern, matching, other) in [
            (r"/(tests|no[[:digit:]]+)/x\.c$", "/no12/x.c", "/tests/xyc"),
            (r"^a[]\-]{2,3}b{x", r"a]\-b{x", "a]b{x"),
            (r"[^a-c&&é](^|/)()\<é", "x/<é", "b/<é"),
            (r"[[:<:]]in[[.-.]]", "a in-", "main-"),
            ("^-[[]View #", "-[View #", "-View #"),
            (r"\[[[:upper:]][^][]*]$", "-[View draw]", "-[view draw]"),
            (r"^a[\]b", r"a\b", "a]b"),
            ("^[a&&b]$", "&", "c"),
        ] {
            assert_tells_apart(Dialect::Posix, pattern, matching, other);
            assert_tells_apart(Dialect::WithPerlEscapes, pattern, matching, other);
        }
    }

    #[test]
    fn only_one_dialect_has_the_escapes_of_perl() {
        assert_tells_apart(Dialect::Posix, r"^\w\d$", "wd", "a1");
        assert_tells_apart(Dialect::WithPerlEscapes, r"^\w\d$", "a1", "wd");
        assert_tells_apart(Dialect::WithPerlEscapes, r"(?i)\b(?:a|)b+?\x43", "Bc", "xbc");
    }

    #[test]
    fn what_llvm_refuses_is_refused() {
        for pattern in ["a|", "(|a)", "(a|)", "(?i)a", "a**", "a+?", "^*", "a{256}"] {
            assert!(compile_pattern(pattern.as_bytes(), Dialect::Posix).is_err(), "{pattern}");
        }
        for pattern in ["*.c", "(a", "a)", "[a", "a{1", "a\\", r"(a)\1"] {
            for dialect in [Dialect::Posix, Dialect::WithPerlEscapes] {
                assert!(compile_pattern(pattern.as_bytes(), dialect).is_err(), "{pattern}");
            }
        }
    }
}
