//! Choosing functions by patterns, for every kind of profile.

use regex::bytes::Regex;

use crate::codec::name_hash;
use crate::diagnostic::{Error, Printable, Result};
use crate::text::{Dialect, compile_pattern};

/// Chooses functions by unanchored regular expressions. The default keeps all of them.
#[derive(Clone, Debug, Default)]
pub struct FunctionFilter {
    pub(crate) keep: Option<Pattern>,
    pub(crate) drop: Option<Pattern>,
}

impl FunctionFilter {
    /// Keeps the names that match `keep` and do not match `drop`. An empty pattern is no pattern.
    pub fn new(keep: Option<&str>, drop: Option<&str>) -> Result<Self> {
        let compile = |typed: Option<&str>| typed.filter(|typed| !typed.is_empty()).map(Pattern::new).transpose();
        Ok(Self { keep: compile(keep)?, drop: compile(drop)? })
    }

    pub(crate) fn is_active(&self) -> bool {
        self.keep.is_some() || self.drop.is_some()
    }

    pub(crate) fn keeps(&self, name: &[u8]) -> bool {
        self.keeps_if(|pattern| pattern.is_match(name))
    }

    /// The same for a function whose name may be known only by its MD5.
    pub(crate) fn keeps_function(&self, name: Option<&[u8]>, md5: u64) -> bool {
        self.keeps_if(|pattern| pattern.matches(name, md5))
    }

    /// Applies the rule with another idea of matching, for names that are known only by hash.
    pub(crate) fn keeps_if(&self, matches: impl Fn(&Pattern) -> bool) -> bool {
        self.keep.as_ref().is_none_or(&matches) && !self.drop.as_ref().is_some_and(&matches)
    }
}

/// An unanchored regular expression for names.
#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    regex: Regex,
    typed: String,
    /// The MD5 of the pattern's text without `^` and `$`. It lets an exact name match in a profile that has only MD5s.
    pub md5: u64,
}

impl Pattern {
    fn new(typed: &str) -> Result<Self> {
        // A leading `?` is no valid expression, but it does start every name that MSVC mangles.
        let source = if typed.starts_with('?') { regex::escape(typed) } else { typed.to_owned() };
        let regex = compile_pattern(source.as_bytes(), Dialect::WithPerlEscapes).map_err(|cause| {
            Error::usage(format_args!("bad function pattern '{}': {cause}", Printable::name(typed)))
        })?;
        let name = typed.strip_prefix('^').and_then(|rest| rest.strip_suffix('$')).unwrap_or(typed);
        Ok(Self { regex, typed: typed.to_owned(), md5: name_hash(name.as_bytes()) })
    }

    pub fn as_str(&self) -> &str {
        &self.typed
    }

    pub fn is_match(&self, name: &[u8]) -> bool {
        self.regex.is_match(name)
    }

    /// Without a name, it matches the MD5 in decimal, or the MD5 of its own text.
    pub fn matches(&self, name: Option<&[u8]>, md5: u64) -> bool {
        match name {
            Some(name) => self.is_match(name),
            None => md5 == self.md5 || self.is_match(itoa::Buffer::new().format(md5).as_bytes()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exclusion_wins() {
        let filter = FunctionFilter::new(Some("^f"), Some("o$")).unwrap();
        assert!(filter.keeps(b"fab") && !filter.keeps(b"foo") && !filter.keeps(b"bar"));
    }
}
