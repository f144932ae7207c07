//! Merging and dropping the contexts that have few samples, as LLVM's `SampleContextTrimmer` does.

use super::regroup::{Reshaper, TermBuffer};
use crate::diagnostic::Result;
use crate::profile::store::{Cells, LoadBuffer};
use crate::sample::options::ColdContexts;
use crate::sample::packed::{BodyUnpacker, OrderedFunctions, PackedFunction, functions_in, retain_functions};
use crate::sample::sum::ChecksumRule;

impl Reshaper<'_> {
    /// A context is cold if its total is below `threshold`.
    pub fn reduce_cold_contexts(&mut self, functions: Cells, threshold: u64, options: ColdContexts) -> Result<Cells> {
        let is_warm = |function: PackedFunction<'_>| function.totals().total >= threshold;
        let (warm, _) = retain_functions(functions.clone(), |(): &mut (), function| is_warm(function))?;
        let Some(depth) = options.merge_by_frames else { return Ok(warm) };

        let terms = self.term_store(&functions);
        let (cold, _) = retain_functions(functions, |(): &mut (), function| !is_warm(function))?;
        let merged = self.merge_contexts(&OrderedFunctions::new(cold)?, |function, names| {
            function.context().tail(depth.get(), names)
        })?;

        // A merged context may have the key of a warm one. Then both are in cells of one number, and the warm is first.
        let mut cells = [warm.occupied(), merged.occupied()].concat();
        cells.sort_unstable();
        cells.dedup();
        let (workers, workspace) = warm.reserve_workers_with(warm.workspace() + merged.workspace())?;
        let new_state = <(TermBuffer, BodyUnpacker, [LoadBuffer; 2])>::default;
        warm.resources().pass(cells.into_iter(), workers, new_state, |(buffer, unpacker, [first, second]), cell| {
            let warm: Vec<_> = functions_in(&warm.load([cell], first)?).collect();
            let merged = merged.load([cell], second)?;
            let stays = |&function: &PackedFunction<'_>| {
                !options.trim
                    || is_warm(function)
                    || warm.binary_search_by_key(&function.key(), |warm| warm.key()).is_ok()
            };
            for function in warm.iter().copied().chain(functions_in(&merged).filter(stays)) {
                buffer.push(&terms, &function.context(), function.totals(), unpacker.body(function));
            }
            terms.put(&mut buffer.packer)
        })?;
        drop((warm, merged, workspace));
        self.add_up(terms, ChecksumRule::KeepApart, |_| {})
    }
}
