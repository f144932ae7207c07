//! How instrumentation profiles are merged.

use crate::binary::Binaries;
use crate::diagnostic::Deny;
use crate::profile::{EarlierShapes, Remapping, ShapeRule};
use crate::system::Memory;

/// How instrumentation profiles are merged. The default is that of `llvm-profdata merge`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MergeOptions {
    /// New names for functions, applied before merging.
    pub remapping: Option<Remapping>,
    /// The findings that make [`Merger::finish`](crate::instr::Merger::finish) fail.
    pub deny: Deny,
    /// Merge kinds whose counts do not go together, such as front-end and IR, as LLVM does.
    pub allow_mixed_kinds: bool,
    /// Leave a function out of a raw profile if it has a counter above 2^56, where the whole input would be bad.
    pub drop_wild_functions: bool,
    /// How many temporal traces are kept.
    pub trace_reservoir_size: usize,
    /// How many functions of a temporal trace are kept.
    pub max_trace_length: usize,
    /// The programs that lightweight and heap profiles need.
    pub binaries: Binaries,
    /// Which shape of a function wins where inputs disagree.
    pub shapes: ShapeRule,
    /// Another seed draws another sample of temporal traces.
    pub random_seed: u64,
    /// Make one allocation site of all those with one call stack, so that memory does not follow the heap inputs.
    pub sum_heap_contexts: bool,
    /// The bound on memory.
    pub memory: Memory,
    pub(crate) earlier_shapes: EarlierShapes,
    /// Whether the inputs are only some of those of a result, so that a rule which fits none of them is no mistake.
    pub(crate) is_partial: bool,
}

impl Default for MergeOptions {
    fn default() -> Self {
        Self {
            remapping: None,
            deny: Deny::default(),
            allow_mixed_kinds: false,
            drop_wild_functions: false,
            trace_reservoir_size: 100,
            max_trace_length: 10_000,
            binaries: Binaries::default(),
            shapes: ShapeRule::default(),
            random_seed: 0,
            sum_heap_contexts: false,
            earlier_shapes: EarlierShapes::default(),
            memory: Memory::default(),
            is_partial: false,
        }
    }
}
