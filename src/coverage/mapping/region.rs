//! The parts of a mapping: places in the source, and the regions and branches that lie there.

/// A place in a source file. Lines and columns count from 1, and columns count bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(in crate::coverage) struct Position {
    pub line: u32,
    pub column: u32,
}

impl Position {
    /// A column past the end of any line, which still fits a signed number of 32 bits.
    pub const END_OF_LINE: u32 = i32::MAX as u32;
}

/// A stretch of source. The end is exclusive.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(in crate::coverage) struct Span {
    pub start: Position,
    pub end: Position,
}

impl Span {
    pub fn is_empty(self) -> bool {
        self.start == self.end
    }

    pub fn contains(self, other: Self) -> bool {
        self.start <= other.start && other.end <= self.end
    }
}

/// Where a count comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::coverage) enum Counter {
    Zero,
    /// An index among the counters of the function's record in the profile.
    Profile(u32),
    /// An index among the mapping's expressions.
    Expression(u32),
}

/// The kinds of region. The values are those of the JSON export. Among regions with one span, the lowest kind counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::coverage) enum RegionKind {
    Code = 0,
    /// The use of a macro, or an `#include` inside a function.
    Expansion = 1,
    /// Text that the compiler left out: an arm of `#if` or `if constexpr`, a comment or an empty line.
    Skipped = 2,
    /// The space between two statements.
    Gap = 3,
}

impl RegionKind {
    pub fn holds_code(self) -> bool {
        matches!(self, Self::Code | Self::Expansion)
    }
}

#[derive(Clone, Copy)]
pub(in crate::coverage) struct Region {
    pub span: Span,
    pub kind: RegionKind,
    pub file_id: u32,
    /// The file id of an expansion's content; otherwise 0.
    pub expanded_id: u32,
    pub counter: Counter,
}

/// Something for each way that a branch can go.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::coverage) struct Sides<T> {
    pub if_true: T,
    pub if_false: T,
}

impl<T> Sides<T> {
    pub fn true_then_false(self) -> [T; 2] {
        [self.if_true, self.if_false]
    }
}

#[derive(Clone, Copy)]
pub(in crate::coverage) struct Branch {
    pub span: Span,
    pub file_id: u32,
    /// Whether the branch is also a condition of an MC/DC decision.
    pub is_condition: bool,
    /// A side that the compiler knows is never taken is *folded*, and has the constant zero.
    pub counters: Sides<Counter>,
}

impl Branch {
    pub fn has_folded_side(&self) -> bool {
        self.counters.true_then_false().contains(&Counter::Zero)
    }
}
