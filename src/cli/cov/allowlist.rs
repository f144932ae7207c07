//! The `allowlist_fun` entries of files in the format of the sanitizers' special case lists.
//!
//! A list may have a pattern for each of thousands of functions. Trying each pattern on each name would take the square
//! of that, so a pattern is tried only on the names that contain the rarest of its literal parts.

use std::path::Path;
use std::sync::OnceLock;

use aho_corasick::AhoCorasick;
use bstr::ByteSlice;
use globset::GlobBuilder;
use hashbrown::{HashMap, HashSet};
use regex::bytes::{Regex, RegexBuilder};

use crate::diagnostic::{Error, Result};
use crate::system::FileBytes;
use crate::text::{self, Dialect, compile_pattern};

/// The characters that mean something in a glob, or in a regular expression of the old syntax.
const SPECIAL: &[u8] = b"*?[]{}\\()|+^$.";

/// The entries of some lists, as they are read.
#[derive(Default)]
pub(super) struct AllowlistBuilder {
    names: HashSet<Vec<u8>>,
    patterns: Vec<NamePattern>,
}

struct NamePattern {
    /// Text that every matching name contains.
    literals: Vec<Vec<u8>>,
    /// The expression that a glob stands for. It is compiled when a name first needs it.
    source: String,
    regex: OnceLock<Option<Regex>>,
}

impl NamePattern {
    fn new(entry: &[u8], is_old_syntax: bool) -> Result<Self> {
        // Only stars and single characters are known to leave the text between them as it is.
        let wildcards: &[u8] = if is_old_syntax { b"*." } else { b"*?" };
        let is_special = |byte: &u8| SPECIAL.contains(byte) && (is_old_syntax || !b"()|+^$.".contains(byte));
        let is_simple = entry.iter().all(|byte| wildcards.contains(byte) || !is_special(byte));
        let parts = entry.split(|byte| wildcards.contains(byte)).filter(|part| is_simple && !part.is_empty());
        let mut literals: Vec<_> = parts.map(<[u8]>::to_vec).collect();
        if !is_simple && !is_old_syntax {
            literals.extend(entry.split(is_special).next().filter(|start| !start.is_empty()).map(<[u8]>::to_vec));
            literals.extend(entry.rsplit(is_special).next().filter(|end| !end.is_empty()).map(<[u8]>::to_vec));
        }
        if is_old_syntax {
            // The old syntax is a regular expression in which a star stands for any text.
            let whole = [b"^(", &entry.replace("*", ".*")[..], b")$"].concat();
            let regex = compile_pattern(&whole, Dialect::Posix).map_err(Error::malformed)?;
            return Ok(Self { literals, source: String::new(), regex: Some(regex).into() });
        }
        let glob = GlobBuilder::new(&entry.to_str_lossy()).backslash_escape(true).build().map_err(Error::malformed)?;
        Ok(Self { literals, source: glob.regex().to_owned(), regex: OnceLock::new() })
    }

    fn matches(&self, name: &[u8]) -> bool {
        let regex = self.regex.get_or_init(|| RegexBuilder::new(&self.source).unicode(false).build().ok());
        regex.as_ref().is_some_and(|regex| regex.is_match(name))
    }
}

impl AllowlistBuilder {
    pub fn add_file(&mut self, path: &Path) -> Result<()> {
        let bytes = FileBytes::open(path)?;
        let content = text::decode(&bytes).map_err(|error| error.in_file(path.display()))?;
        let is_old_syntax = content.starts_with(b"#!special-case-list-v1");
        let mut is_our_section = true;
        for (number, line) in text::lines(&content) {
            let added = self.add_line(line.trim_ascii_start(), is_old_syntax, &mut is_our_section);
            added.map_err(|error| error.at_line(number).in_file(path.display()))?;
        }
        Ok(())
    }

    fn add_line(&mut self, line: &[u8], is_old_syntax: bool, is_our_section: &mut bool) -> Result<()> {
        match (line, line.split_once_str(":")) {
            ([b'#', ..], _) => {}
            ([b'[', section @ .., b']'], _) => {
                *is_our_section = NamePattern::new(section, is_old_syntax)?.matches(b"llvmcov")
            }
            (_, None | Some((_, []))) => return Err(Error::malformed("expected a line such as allowlist_fun:main")),
            // An entry with `=` belongs to a category, of which coverage has none.
            (_, Some((b"allowlist_fun", entry))) if *is_our_section && !entry.contains(&b'=') => {
                if entry.iter().any(|byte| SPECIAL.contains(byte)) {
                    self.patterns.push(NamePattern::new(entry, is_old_syntax)?);
                } else {
                    self.names.insert(entry.to_vec());
                }
            }
            _ => {}
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Allowlist> {
        let mut uses = HashMap::<&[u8], usize>::new();
        for literal in self.patterns.iter().flat_map(|pattern| &pattern.literals) {
            *uses.entry(literal).or_default() += 1;
        }
        let mut by_literal = HashMap::<&[u8], Vec<usize>>::new();
        let mut without_literal = Vec::new();
        for (index, pattern) in self.patterns.iter().enumerate() {
            match pattern.literals.iter().min_by_key(|literal| (uses[&literal[..]], std::cmp::Reverse(literal.len()))) {
                Some(rarest) => by_literal.entry(rarest).or_default().push(index),
                None => without_literal.push(index),
            }
        }
        let (literals, by_literal): (Vec<_>, Vec<_>) = by_literal.into_iter().unzip();
        let searcher = AhoCorasick::new(literals).map_err(Error::limit)?;
        drop(uses);
        Ok(Allowlist { names: self.names, patterns: self.patterns, searcher, by_literal, without_literal })
    }
}

pub(super) struct Allowlist {
    names: HashSet<Vec<u8>>,
    patterns: Vec<NamePattern>,
    searcher: AhoCorasick,
    /// For each literal of the searcher, the indices of the patterns to try on a name that contains it.
    by_literal: Vec<Vec<usize>>,
    without_literal: Vec<usize>,
}

impl Allowlist {
    pub fn allows(&self, name: &[u8]) -> bool {
        let found = self.searcher.find_overlapping_iter(name).flat_map(|found| &self.by_literal[found.pattern()]);
        self.names.contains(name) || found.chain(&self.without_literal).any(|&index| self.patterns[index].matches(name))
    }
}
