//! Decoding a mapping, as LLVM's `RawCoverageMappingReader` does. Every number in it is a ULEB128.
//!
//! ```text
//! number of file ids    | for each: its index in the file table
//! number of expressions | for each: left counter, right counter
//! for each file id: number of regions | for each: head, extra fields, lines down, column, further lines, end column
//! ```
//!
//! The low two bits of a counter are its tag: 0 is zero, 1 a counter of the profile, 2 a difference and 3 a sum. The
//! head of a code region is its counter. The other kinds of region have the tag 0, and their kind above it.
//!
//! Nothing is allocated from a count before its items are read, so a damaged count costs no memory.

use super::decision::DecisionBuilder;
use super::decoded::Mapping;
use super::expression::{Expression, Expressions};
use super::paths::Links;
use super::region::{Branch, Counter, Position, Region, RegionKind, Sides, Span};
use crate::codec::Cursor;
use crate::diagnostic::{Error, Result};

/// Exports list every line of a region, so one damaged number must not stand for billions of them.
pub(in crate::coverage) const MAX_LINE: u64 = 10_000_000;
/// How deep macros may use other macros. Reports follow expansions by recursion.
const MAX_EXPANSION_DEPTH: usize = 512;

/// The heads of regions that start with no counter.
mod head {
    pub const EXPANSION_BIT: u32 = 4;
    pub const SKIPPED: u32 = 16;
    pub const BRANCH: u32 = 32;
    pub const DECISION: u32 = 40;
    pub const CONDITION: u32 = 48;
}

const COUNTER_TAG: u32 = 3;
const GAP_BIT: u32 = 1 << 31;

fn number(cursor: &mut Cursor<'_>) -> Result<u32> {
    let start = *cursor;
    u32::try_from(cursor.uleb()?).map_err(|_| start.error("a number has over 32 bits"))
}

/// Reads what comes before a mapping: for each file id, its index in a table of `table_size` paths.
pub(in crate::coverage) fn read_file_indices(cursor: &mut Cursor<'_>, table_size: u64) -> Result<Vec<u32>> {
    let count = number(cursor)?;
    let read_index = |_| match (*cursor, number(cursor)?) {
        (_, index) if u64::from(index) < table_size => Ok(index),
        (start, index) => Err(start.error(format_args!("file {index} is not among the {table_size} of its table"))),
    };
    (0..count).map(read_index).collect()
}

/// Whether these file indices and mapping are one file, no expression and one region without a counter. With the hash
/// 0, that is what Clang writes for a function that a source file sees but does not use.
pub(in crate::coverage) fn is_dummy(mut cursor: Cursor<'_>) -> bool {
    let numbers = [(); 5].map(|()| number(&mut cursor).ok());
    matches!(numbers, [Some(1), Some(_), Some(0), Some(1), Some(head)] if head & COUNTER_TAG == 0)
}

impl Mapping {
    /// Decodes the mapping of a function that has `file_ids` files.
    pub fn read(cursor: Cursor<'_>, file_ids: u32) -> Result<Self> {
        let mut reader = MappingReader {
            cursor,
            expressions: Vec::new(),
            regions: Vec::new(),
            branches: Vec::new(),
            decisions: DecisionBuilder::default(),
            files: vec![FileState::default(); file_ids as usize],
        };
        reader.read_expressions()?;
        for file_id in 0..file_ids {
            let mut line = 0;
            for _ in 0..number(&mut reader.cursor)? {
                let start = reader.cursor.offset();
                reader.read_region(file_id, &mut line).map_err(|error| error.at_offset(start))?;
            }
        }
        reader.finish().map_err(|error| error.at_offset(cursor.offset()))
    }
}

struct MappingReader<'a> {
    cursor: Cursor<'a>,
    expressions: Vec<Expression>,
    regions: Vec<Region>,
    branches: Vec<Branch>,
    decisions: DecisionBuilder,
    files: Vec<FileState>,
}

#[derive(Clone, Copy, Default)]
struct FileState {
    /// The file id in which this one is expanded.
    parent: Option<u32>,
    /// What its first region holds, which is also the count of its expansion.
    first: Option<RegionContent>,
}

/// A region without its span.
#[derive(Clone, Copy)]
enum RegionContent {
    Counted(RegionKind, Counter),
    Expansion { expanded_id: u32 },
    Branch(Sides<Counter>, Option<Links>),
    Decision { bitmap_index: u32, conditions: u32 },
}

impl MappingReader<'_> {
    fn read_expressions(&mut self) -> Result<()> {
        let start = self.cursor;
        let count = number(&mut self.cursor)? as usize;
        if count > self.cursor.rest().len() / 2 {
            return Err(start.error(format_args!("the mapping is too short for {count} expressions")));
        }
        self.expressions = vec![Expression { left: Counter::Zero, right: Counter::Zero, is_sum: false }; count];
        for index in 0..count {
            let left = self.read_counter()?;
            let right = self.read_counter()?;
            self.expressions[index].left = left;
            self.expressions[index].right = right;
        }
        Ok(())
    }

    fn read_counter(&mut self) -> Result<Counter> {
        let start = self.cursor.offset();
        let encoded = number(&mut self.cursor)?;
        self.counter(encoded).map_err(|error| error.at_offset(start))
    }

    /// A reference to an expression also says what its operator is.
    fn counter(&mut self, encoded: u32) -> Result<Counter> {
        let index = encoded >> 2;
        match encoded & COUNTER_TAG {
            0 => Ok(Counter::Zero),
            1 => Ok(Counter::Profile(index)),
            operator => {
                let missing = || Error::malformed(format_args!("there is no expression {index}"));
                self.expressions.get_mut(index as usize).ok_or_else(missing)?.is_sum = operator == 3;
                Ok(Counter::Expression(index))
            }
        }
    }

    fn read_content(&mut self) -> Result<RegionContent> {
        Ok(match number(&mut self.cursor)? {
            head if head == 0 || head & COUNTER_TAG != 0 => {
                RegionContent::Counted(RegionKind::Code, self.counter(head)?)
            }
            head if head & head::EXPANSION_BIT != 0 => RegionContent::Expansion { expanded_id: head >> 3 },
            head::SKIPPED => RegionContent::Counted(RegionKind::Skipped, Counter::Zero),
            head @ (head::BRANCH | head::CONDITION) => {
                let counters = Sides { if_true: self.read_counter()?, if_false: self.read_counter()? };
                let links = if head == head::CONDITION { Some(self.read_links()?) } else { None };
                RegionContent::Branch(counters, links)
            }
            head::DECISION => RegionContent::Decision {
                bitmap_index: number(&mut self.cursor)?,
                conditions: number(&mut self.cursor)?,
            },
            head => return Err(Error::malformed(format_args!("unknown kind of region {}", head >> 3))),
        })
    }

    /// Ids are stored plus one, so that 0 can stand for the end of the decision.
    fn read_links(&mut self) -> Result<Links> {
        let mut read_id = || number(&mut self.cursor).map(|stored| stored.checked_sub(1));
        let id = read_id()?.ok_or_else(|| Error::malformed("a condition has no id"))?;
        Ok(Links { id, next: Sides { if_true: read_id()?, if_false: read_id()? } })
    }

    /// `line` is where the region before it in its file id starts.
    fn read_region(&mut self, file_id: u32, line: &mut u32) -> Result<()> {
        let mut content = self.read_content()?;
        let mut next = || number(&mut self.cursor);
        let lines_skipped = next()?;
        let start_column = next()?;
        let further_lines = next()?;
        let end_field = next()?;
        let end_line = u64::from(*line) + u64::from(lines_skipped) + u64::from(further_lines);
        if end_line > MAX_LINE {
            return Err(Error::limit(format_args!("a region ends on line {end_line}, past the limit of {MAX_LINE}")));
        }
        *line += lines_skipped;
        let (start_column, end_column) = match (start_column, end_field & !GAP_BIT) {
            (0, 0) => (1, u32::MAX),
            columns => columns,
        };
        let start = Position { line: *line, column: start_column };
        let span = Span { start, end: Position { line: end_line as u32, column: end_column } };
        if span.start > span.end {
            return Err(Error::malformed("a region ends before it starts"));
        }
        if let RegionContent::Counted(kind, _) = &mut content
            && end_field & GAP_BIT != 0
        {
            *kind = RegionKind::Gap;
        }
        self.add(content, file_id, span)
    }

    fn add(&mut self, content: RegionContent, file_id: u32, span: Span) -> Result<()> {
        self.files[file_id as usize].first.get_or_insert(content);
        match content {
            RegionContent::Counted(kind, counter) => {
                self.regions.push(Region { span, kind, file_id, expanded_id: 0, counter });
            }
            RegionContent::Expansion { expanded_id } => {
                let Some(FileState { parent: parent @ None, .. }) = self.files.get_mut(expanded_id as usize) else {
                    return Err(Error::malformed(format_args!("file {expanded_id} is missing, or is expanded twice")));
                };
                *parent = Some(file_id);
                let kind = RegionKind::Expansion;
                self.regions.push(Region { span, kind, file_id, expanded_id, counter: Counter::Zero });
                self.decisions.add_expansion(file_id, span, expanded_id);
            }
            RegionContent::Branch(counters, links) => {
                let branch = Branch { span, file_id, is_condition: links.is_some(), counters };
                self.branches.push(branch);
                if let Some(links) = links {
                    self.decisions.add_condition(&branch, links)?;
                }
            }
            RegionContent::Decision { bitmap_index, conditions } => {
                self.decisions.open(file_id, span, bitmap_index, conditions)?;
            }
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Mapping> {
        // This also rules out a ring of expansions, so that the walks below end.
        for file in &self.files {
            let mut ancestors = std::iter::successors(file.parent, |&id| self.files[id as usize].parent);
            if ancestors.nth(MAX_EXPANSION_DEPTH).is_some() {
                return Err(Error::limit(format_args!("macros nest deeper than the limit of {MAX_EXPANSION_DEPTH}")));
            }
        }
        for region in self.regions.iter_mut().filter(|region| region.kind == RegionKind::Expansion) {
            region.counter = first_counter(&self.files, region.expanded_id);
        }
        let sides = self.branches.iter().flat_map(|branch| branch.counters.true_then_false());
        let used = self.regions.iter().map(|region| region.counter).chain(sides);
        Ok(Mapping {
            expressions: Expressions::new(self.expressions, used)?,
            main_id: self.files.iter().position(|file| file.parent.is_none()).map(|id| id as u32),
            regions: self.regions.into(),
            branches: self.branches.into(),
            decisions: self.decisions.finish(),
        })
    }
}

fn first_counter(files: &[FileState], mut file_id: u32) -> Counter {
    loop {
        match files[file_id as usize].first {
            Some(RegionContent::Expansion { expanded_id }) => file_id = expanded_id,
            Some(RegionContent::Counted(_, counter) | RegionContent::Branch(Sides { if_true: counter, .. }, _)) => {
                return counter;
            }
            Some(RegionContent::Decision { .. }) | None => return Counter::Zero,
        }
    }
}
