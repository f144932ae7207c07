//! Reading source files. Columns count their bytes, so they are never decoded or tidied.

use std::ops::Range;
use std::path::Path;
use std::rc::Rc;

use bstr::ByteSlice;
use hashbrown::HashMap;

use super::{DisplayOptions, Report};
use crate::coverage::model::PathId;
use crate::diagnostic::{Remedy, Warning, WarningKind};

pub(super) struct Source {
    text: Vec<u8>,
    /// Without their endings, which are LF or CRLF.
    lines: Vec<Range<usize>>,
    /// For LLVM, a file ends at its first zero byte.
    length_before_zero: usize,
}

impl Source {
    fn read(path: &Path) -> std::io::Result<Self> {
        // The path comes from an object, and a device or a pipe may never end.
        if !path.metadata()?.is_file() {
            return Err(std::io::Error::other("it is not a regular file"));
        }
        let text = std::fs::read(path)?;
        let start_of = |line: &[u8]| line.as_ptr().addr() - text.as_ptr().addr();
        let lines = text.lines().map(|line| start_of(line)..start_of(line) + line.len()).collect();
        Ok(Self { length_before_zero: memchr::memchr(0, &text).unwrap_or(text.len()), text, lines })
    }

    /// The line with this number, from 1.
    pub fn line(&self, number: u32) -> Option<&[u8]> {
        Some(&self.text[self.lines.get((number as usize).checked_sub(1)?)?.clone()])
    }

    /// The same, as far as it lies before any zero byte.
    pub fn line_before_zero(&self, number: u32) -> Option<&[u8]> {
        let line = self.lines.get((number as usize).checked_sub(1)?)?;
        (line.start < self.length_before_zero).then(|| &self.text[line.start..line.end.min(self.length_before_zero)])
    }
}

/// The sources that one page needs: its own, and those of its macros.
pub(super) struct Sources<'r> {
    report: &'r Report<'r>,
    options: &'r DisplayOptions,
    /// The page's place in the output, which orders the warnings.
    page: usize,
    known: HashMap<PathId, Option<Rc<Source>>>,
}

impl<'r> Sources<'r> {
    pub fn new(report: &'r Report<'r>, options: &'r DisplayOptions, page: usize) -> Self {
        Self { report, options, page, known: HashMap::new() }
    }

    /// A source, or else a warning in the report.
    pub fn get(&mut self, path: PathId) -> Option<Rc<Source>> {
        let read = || {
            let local = self.options.moved_sources.locate(&self.report.coverage.tables.paths[path as usize]);
            let local = local.to_path_lossy();
            let warn = |error: std::io::Error| {
                let finding = format_args!("cannot read the source: {}: {error}", local.display());
                let warning = Warning::new(WarningKind::DataDropped, finding).at_order(self.page as u64);
                self.report.warn(warning.with_remedy(Remedy::MapSourcePaths));
            };
            Source::read(&local).map(Rc::new).map_err(warn).ok()
        };
        self.known.entry(path).or_insert_with(read).clone()
    }
}
