//! How much of a line ran, and the lines at which the keys for the next and previous uncovered code stop.

use crate::coverage::model::FunctionModel;

/// How much ran of a line that holds code.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum LineStatus {
    Covered,
    /// The line ran, but some of its code or branches did not, or a condition has no MC/DC pair.
    Partial,
    Missed,
}

impl LineStatus {
    pub fn class(self) -> &'static str {
        match self {
            Self::Covered => "covered",
            Self::Partial => "partial",
            Self::Missed => "missed",
        }
    }
}

/// Finds each partly covered line, and the first line of each block that never ran.
///
/// A block goes on over the blank lines and comments of one function. In a file whose functions are not known, it ends at
/// any line without code.
pub(super) struct StopFinder<'a> {
    functions: &'a [FunctionModel],
    /// The last line with code, if it never ran.
    last_missed: Option<u32>,
}

impl<'a> StopFinder<'a> {
    pub fn new(functions: &'a [FunctionModel]) -> Self {
        Self { functions, last_missed: None }
    }

    /// Takes each line with code, in order.
    pub fn is_stop(&mut self, line: u32, status: LineStatus) -> bool {
        let continues_block = self.last_missed.is_some_and(|last| self.are_of_one_block(last, line));
        self.last_missed = (status == LineStatus::Missed).then_some(line);
        match status {
            LineStatus::Covered => false,
            LineStatus::Partial => true,
            LineStatus::Missed => !continues_block,
        }
    }

    fn are_of_one_block(&self, earlier: u32, later: u32) -> bool {
        if self.functions.is_empty() {
            return later == earlier + 1;
        }
        let started_by = |line| self.functions.partition_point(|function| function.start.line <= line);
        started_by(earlier) == started_by(later)
    }
}
