//! Which function each range of a program's code belongs to.

use std::ops::Range;
use std::sync::Arc;

use gimli::UnitOffset;
use hashbrown::HashMap;

use super::layout::CodeOffset;
use crate::binary::names::{canonical_name, without_suffixes};

/// What coroutine splitting, BOLT, link-time optimisation and GCC's cloning add to a symbol, in the order of removal.
const SYMBOL_SUFFIXES: [&str; 10] =
    [".cleanup", ".destroy", ".resume", ".cold", ".warm", ".llvm.", ".part.", ".isra.", ".constprop.", ".lto_priv."];

/// A symbol in a section of code.
pub(super) struct CodeSymbol<'a> {
    pub name: &'a [u8],
    pub start: CodeOffset,
    /// Where it ends, if it is a function with a size.
    pub end: Option<CodeOffset>,
}

impl CodeSymbol<'_> {
    /// The name of the function in the source that it is a part or a copy of.
    pub fn function_name(&self) -> &[u8] {
        without_suffixes(self.name, &SYMBOL_SUFFIXES)
    }
}

/// A contiguous range of one function's code. A function has several if its cold part was split off.
pub(crate) struct FunctionRange {
    pub offsets: Range<CodeOffset>,
    pub name: Arc<[u8]>,
    /// Whether a branch to its start calls the function.
    pub is_entry: bool,
    /// The index of the DWARF unit that describes the function, and its entry there. A bare symbol has none.
    pub(super) described_at: Option<(usize, UnitOffset)>,
}

/// The functions of a program. Those that share a name are one function, as they are in a profile.
pub(crate) struct FunctionRanges {
    /// The ranges, sorted by their start. No two start at the same offset.
    ranges: Vec<FunctionRange>,
}

impl FunctionRanges {
    /// Takes the ranges that DWARF describes, in its order, and finds their entries by the sorted `symbols`.
    pub(super) fn new(mut ranges: Vec<FunctionRange>, symbols: &[CodeSymbol<'_>]) -> Self {
        let mut ranges_by_name: HashMap<Arc<[u8]>, usize> = HashMap::new();
        for range in &ranges {
            *ranges_by_name.entry(range.name.clone()).or_default() += 1;
        }
        // Where the linker has folded identical functions into one, the code is attributed to the first.
        ranges.sort_by_key(|range| range.offsets.start);
        ranges.dedup_by_key(|range| range.offsets.start);
        let mut functions = Self { ranges };
        for symbol in symbols {
            let Some(index) = functions.index_of(symbol.start) else { continue };
            let range = &mut functions.ranges[index];
            // Among several ranges, the entry is the one whose symbol has no suffix such as `.cold`.
            range.is_entry |= ranges_by_name[&range.name] == 1 || canonical_name(symbol.name) == &*range.name;
        }
        functions
    }

    /// Adds the functions that only have a symbol. Pseudo-probes need no more than that.
    pub(super) fn add_symbols(&mut self, symbols: &[CodeSymbol<'_>]) {
        let mut added: Vec<FunctionRange> = Vec::new();
        for symbol in symbols {
            let is_known = self.index_of(symbol.start).is_some()
                || added.last().is_some_and(|last| last.offsets.contains(&symbol.start));
            if let Some(end) = symbol.end
                && !is_known
            {
                let name = symbol.function_name().into();
                added.push(FunctionRange { offsets: symbol.start..end, name, is_entry: true, described_at: None });
            }
        }
        self.ranges.extend(added);
        self.ranges.sort_by_key(|range| range.offsets.start);
    }

    pub fn all(&self) -> &[FunctionRange] {
        &self.ranges
    }

    fn index_of(&self, offset: CodeOffset) -> Option<usize> {
        let index = self.ranges.partition_point(|range| range.offsets.start <= offset).checked_sub(1)?;
        self.ranges[index].offsets.contains(&offset).then_some(index)
    }

    pub fn containing(&self, offset: CodeOffset) -> Option<&FunctionRange> {
        self.index_of(offset).map(|index| &self.ranges[index])
    }
}
