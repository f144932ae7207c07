//! MC/DC decisions, and finding which conditions belong to each, since a mapping only lists them in order of source.

use hashbrown::{HashMap, HashSet};

use super::paths::{DecisionPaths, Links};
use super::region::{Branch, Span};
use crate::diagnostic::{Error, Result};

/// How many decisions may overlap in one file. Each condition is compared with all of them.
const MAX_OVERLAPPING: usize = 512;
/// The most conditions that Clang allows in one decision.
const MAX_CONDITIONS: u32 = 32_767;

/// A boolean expression of several conditions.
pub(in crate::coverage) struct Decision {
    pub span: Span,
    pub file_id: u32,
    /// In the order of reports: the one that is evaluated first, then the others as they were found.
    pub conditions: Box<[Condition]>,
    pub(super) paths: DecisionPaths,
    pub(super) bits: BitLayout,
}

impl Decision {
    /// Whether two decisions have the same conditions in the same order, so that their paths have the same numbers.
    pub fn has_shape_of(&self, other: &Self) -> bool {
        let links = |condition: &Condition| condition.links;
        self.conditions.iter().map(links).eq(other.conditions.iter().map(links))
    }

    pub fn folded_conditions(&self) -> usize {
        self.conditions.iter().filter(|condition| condition.is_folded).count()
    }
}

#[derive(Clone, Copy)]
pub(in crate::coverage) struct Condition {
    pub span: Span,
    pub file_id: u32,
    /// Whether the compiler knows its value.
    pub is_folded: bool,
    pub(super) links: Links,
}

/// Which bits of the function's bitmap tell the paths that ran.
#[derive(Clone, Copy)]
pub(super) enum BitLayout {
    /// One bit for each path, in the order of the paths' numbers. The bits end just before bit `end`.
    ByPath { end: u32 },
    /// Clang 18's layout: one bit for each combination of true conditions, starting at `first_byte`.
    ByTrueConditions { first_byte: u32 },
}

struct OpenDecision {
    span: Span,
    file_id: u32,
    bitmap_index: u32,
    size: u32,
    conditions: Vec<Condition>,
    ids: HashSet<u32>,
}

impl OpenDecision {
    fn is_complete(&self) -> bool {
        self.ids.len() == self.size as usize
    }
}

/// Takes a mapping's regions in order. Each joins the oldest incomplete decision that contains it.
#[derive(Default)]
pub(super) struct DecisionBuilder {
    opened: Vec<OpenDecision>,
    /// The decisions in the current file id that later regions may still lie in, oldest first.
    nearby: Vec<usize>,
    /// For the file id of each macro that is used inside a decision, that decision.
    by_expansion: HashMap<u32, usize>,
    completed: Vec<Decision>,
}

impl DecisionBuilder {
    pub fn open(&mut self, file_id: u32, span: Span, bitmap_index: u32, size: u32) -> Result<()> {
        let opened = &self.opened;
        self.nearby.retain(|&index| {
            let other = &opened[index];
            other.file_id == file_id && other.span.end >= span.start && !other.is_complete()
        });
        if size > MAX_CONDITIONS || self.nearby.len() == MAX_OVERLAPPING {
            let cause = format!("a decision may have {MAX_CONDITIONS} conditions and overlap {MAX_OVERLAPPING} others");
            return Err(Error::limit(cause));
        }
        self.nearby.push(opened.len());
        self.opened.push(OpenDecision {
            span,
            file_id,
            bitmap_index,
            size,
            conditions: Vec::new(),
            ids: HashSet::new(),
        });
        Ok(())
    }

    pub fn add_expansion(&mut self, file_id: u32, span: Span, expanded_id: u32) {
        if let Some(index) = self.oldest_containing(file_id, span, |decision| !decision.is_complete()) {
            self.by_expansion.insert(expanded_id, index);
        }
    }

    pub fn add_condition(&mut self, branch: &Branch, links: Links) -> Result<()> {
        let lacks_it = |decision: &OpenDecision| links.id < decision.size && !decision.ids.contains(&links.id);
        let Some(index) = self.oldest_containing(branch.file_id, branch.span, lacks_it) else { return Ok(()) };
        let decision = &mut self.opened[index];
        let is_folded = branch.has_folded_side();
        let place = if links.id == 0 { 0 } else { decision.conditions.len() };
        decision.conditions.insert(place, Condition { span: branch.span, file_id: branch.file_id, is_folded, links });
        decision.ids.insert(links.id);
        if decision.is_complete() {
            let conditions: Box<[Condition]> = std::mem::take(&mut decision.conditions).into();
            self.completed.push(Decision {
                span: decision.span,
                file_id: decision.file_id,
                paths: DecisionPaths::new(conditions.iter().map(|condition| condition.links))?,
                bits: BitLayout::ByPath { end: decision.bitmap_index },
                conditions,
            });
        }
        Ok(())
    }

    fn oldest_containing(&self, file_id: u32, span: Span, accepts: impl Fn(&OpenDecision) -> bool) -> Option<usize> {
        let around = self.nearby.iter().copied().filter(|&index| {
            let decision = &self.opened[index];
            decision.file_id == file_id && decision.span.contains(span)
        });
        around.chain(self.by_expansion.get(&file_id).copied()).filter(|&index| accepts(&self.opened[index])).min()
    }

    /// The decisions in order of completion.
    pub fn finish(mut self) -> Box<[Decision]> {
        // The mapping's version does not tell the layouts apart. But the first decision of Clang 18 has the index 0,
        // and later releases never give an index below the number of paths.
        let is_old =
            |decision: &Decision| matches!(decision.bits, BitLayout::ByPath { end } if end < decision.paths.count());
        if self.completed.iter().any(is_old) {
            for decision in &mut self.completed {
                if let BitLayout::ByPath { end } = decision.bits {
                    decision.bits = BitLayout::ByTrueConditions { first_byte: end };
                }
            }
        }
        self.completed.into()
    }
}
