//! The options that only a merge of instrumentation and heap profiles has.

use crate::binary::Binaries;

/// The options that only a merge of instrumentation and heap profiles has. The default is that of `profweld merge`.
///
/// [`MergeRules`](crate::MergeRules) and [`Memory`](crate::Memory) have those of every kind.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MergeOptions {
    /// Leave a function out of a raw profile if it has a counter above 2^56, where the whole input would be bad.
    pub drop_wild_functions: bool,
    /// How many temporal traces are kept.
    pub trace_reservoir_size: usize,
    /// How many functions of a temporal trace are kept.
    pub max_trace_length: usize,
    /// The programs that lightweight and heap profiles need.
    pub binaries: Binaries,
    /// Another seed draws another sample of temporal traces.
    pub random_seed: u64,
    /// Make one allocation site of all those with one call stack, so that the result does not grow with the heap inputs.
    pub sum_heap_contexts: bool,
}

impl Default for MergeOptions {
    fn default() -> Self {
        Self {
            drop_wild_functions: false,
            trace_reservoir_size: 100,
            max_trace_length: 10_000,
            binaries: Binaries::default(),
            random_seed: 0,
            sum_heap_contexts: false,
        }
    }
}
