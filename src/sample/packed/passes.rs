//! Passes over packed functions that reading, editing and writing a profile share.

use hashbrown::HashMap;

use super::function::{BodyUnpacker, PackedFunction, functions_in};
use super::ordered::OrderedFunctions;
use crate::codec::summary::CUTOFFS;
use crate::diagnostic::Result;
use crate::profile::store::Cells;
use crate::sample::summary::{LineCounter, Summary, for_each_summarized_count};
use crate::system::Budget;

/// Leaves the functions for which `keep` is true, and returns the states that it worked with.
pub(in crate::sample) fn retain_functions<S: Default + Send>(
    functions: Cells,
    keep: impl Fn(&mut S, PackedFunction<'_>) -> bool + Sync,
) -> Result<(Cells, Vec<S>)> {
    functions.rewrite(S::default, |state, cell, loaded, packer| {
        for function in functions_in(loaded).filter(|&function| keep(state, function)) {
            packer.pack(cell, 1, |out| out.extend_from_slice(function.bytes));
        }
        Ok(packer.len() != loaded.bytes())
    })
}

/// The summary of these functions, each taken by itself.
pub(in crate::sample) fn summary_of(functions: &Cells) -> Result<Summary> {
    let _histograms = functions.budget().overdraw(functions.bytes().min(functions.budget().largest_buffer() / 2));
    let counters = functions.scan(<(LineCounter, BodyUnpacker)>::default, |(counter, unpacker), loaded| {
        functions_in(loaded).for_each(|function| counter.add(function.totals(), unpacker.body(function)));
        bound_counter(counter, functions.budget());
        Ok(())
    })?;
    let counter = counters.into_iter().map(|(counter, _)| counter).fold(LineCounter::default(), LineCounter::combine);
    finish_summary(counter, || OrderedFunctions::new(functions.clone()))
}

/// Keeps the counters of all threads within a quarter of the largest buffer, and twice that once they are combined.
pub(in crate::sample) fn bound_counter(counter: &mut LineCounter, budget: &Budget) {
    counter.histogram.limit_memory(budget.largest_buffer() / 4 / rayon::current_num_threads());
}

/// If the counter had to round its large counts, this reads the `functions` again for those that decide a cutoff.
pub(in crate::sample) fn finish_summary(
    mut counter: LineCounter,
    functions: impl FnOnce() -> Result<OrderedFunctions<'static>>,
) -> Result<Summary> {
    let Some(wanted) = counter.histogram.wanted_bins(&CUTOFFS) else { return Ok(counter.finish()) };
    let found = functions()?.scan(|(found, unpacker): &mut (HashMap<u64, u64>, BodyUnpacker), _, functions| {
        for &function in functions {
            for_each_summarized_count(unpacker.body(function), |count| {
                if wanted.contains(count) {
                    *found.entry(count).or_default() += 1;
                }
            });
        }
        Ok(())
    })?;
    let mut all: HashMap<u64, u64> = HashMap::new();
    for (count, times) in found.into_iter().flat_map(|(found, _)| found) {
        *all.entry(count).or_default() += times;
    }
    counter.histogram.refine_repeated(all.into_iter());
    Ok(counter.finish())
}
