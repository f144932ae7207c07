//! The distribution of a sample profile's counts.

use super::entry::{DUPLICATED_INTO_BASE, FunctionBody};
use super::node::FunctionTotals;
use crate::codec::summary::{CUTOFFS, Cutoff, Histogram};
use crate::codec::{Cursor, leb128};
use crate::diagnostic::Result;

/// How the samples of a profile are spread over its lines, which is how compilers tell hot code from cold.
///
/// ```
/// # use profweld::sample::{MergeOptions, Merger};
/// let mut merger = Merger::new(MergeOptions::default());
/// merger.add_bytes("host", b"main:1000:1\n 1: 900\n 2: 95\n 3: 5\n", 1)?;
///
/// let summary = merger.finish()?.summary()?;
/// assert_eq!((summary.functions, summary.lines, summary.total), (1, 3, 1000));
/// assert_eq!(summary.min_count(990_000), Some(95));
/// # Ok::<(), profweld::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// The sum of the lines' counts.
    pub total: u64,
    /// The largest count of a line.
    pub max: u64,
    /// The most head samples of a function.
    pub max_head: u64,
    /// How many lines there are, with those of inlinees.
    pub lines: u64,
    /// How many top-level functions there are.
    pub functions: u64,
    pub(crate) cutoffs: Vec<Cutoff>,
}

impl Summary {
    /// The smallest count among the largest ones that make up at least `cutoff` millionths of the total.
    ///
    /// A summary has 16 cutoffs, up to 999,999, and this takes the first that is not below `cutoff`.
    pub fn min_count(&self, cutoff: u64) -> Option<u64> {
        self.cutoffs.iter().find(|entry| entry.cutoff >= cutoff).map(|entry| entry.min_count)
    }

    pub(super) fn read(cursor: &mut Cursor<'_>) -> Result<Self> {
        let mut next = || cursor.uleb();
        let total = next()?;
        let max = next()?;
        let max_head = next()?;
        let lines = next()?;
        let functions = next()?;
        let cutoffs = (0..next()?).map(|_| Ok(Cutoff { cutoff: next()?, min_count: next()?, counters: next()? }));
        Ok(Self { total, max, max_head, lines, functions, cutoffs: cutoffs.collect::<Result<_>>()? })
    }

    pub(super) fn write(&self, out: &mut Vec<u8>) {
        let fields = [self.total, self.max, self.max_head, self.lines, self.functions, self.cutoffs.len() as u64];
        let cutoffs = self.cutoffs.iter().flat_map(|entry| [entry.cutoff, entry.min_count, entry.counters]);
        fields.into_iter().chain(cutoffs).for_each(|value| leb128::write(out, value));
    }
}

/// Gathers a [`Summary`] from functions in any order, as LLVM's `SampleProfileSummaryBuilder` does.
#[derive(Default)]
pub(super) struct LineCounter {
    pub histogram: Histogram,
    max: u64,
    max_head: u64,
    functions: u64,
}

impl LineCounter {
    #[inline]
    pub fn add(&mut self, totals: FunctionTotals, body: FunctionBody<'_>) {
        self.functions += 1;
        self.max_head = self.max_head.max(totals.head);
        for_each_summarized_count(body, |count| {
            self.histogram.add(count);
            self.max = self.max.max(count);
        });
    }

    pub fn combine(self, other: Self) -> Self {
        Self {
            histogram: self.histogram.combine(other.histogram),
            max: self.max.max(other.max),
            max_head: self.max_head.max(other.max_head),
            functions: self.functions + other.functions,
        }
    }

    pub fn finish(self) -> Summary {
        Summary {
            total: self.histogram.total(),
            max: self.max,
            max_head: self.max_head,
            lines: self.histogram.counters(),
            functions: self.functions,
            cutoffs: self.histogram.cutoffs(&CUTOFFS),
        }
    }
}

/// Calls `visit` with the count of each line, except in the inlinees that a top-level function counts too.
#[inline]
pub(super) fn for_each_summarized_count(body: FunctionBody<'_>, mut visit: impl FnMut(u64)) {
    let mut at = 0;
    while let Some(entry) = body.0.get(at) {
        at += 1;
        if entry.is_line() {
            visit(entry.count);
        } else if FunctionBody(&body.0[at..][..entry.length()]).attributes() & DUPLICATED_INTO_BASE != 0 {
            at += entry.length();
        }
    }
}
