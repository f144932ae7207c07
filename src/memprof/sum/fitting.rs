//! Giving the functions of heap data the names that a new build has for them.

use hashbrown::HashSet;

use super::accumulator::HeapSum;
use super::conclude::HeapResult;
use crate::binary::{Binaries, Fitting, NameSources};
use crate::diagnostic::Result;
use crate::edit::Fitted;
use crate::memprof::data::HeapData;
use crate::memprof::mem_info::TOTAL_SIZE;
use crate::profile::{DIRECT_INPUT, Input, MergeRules, Weight};

impl HeapData {
    /// The GUID of every function that it mentions.
    pub fn functions(&self) -> HashSet<u64> {
        let mut functions: HashSet<_> = self.stacks.frames.iter().map(|frame| frame.function).collect();
        for record in &self.records.list {
            functions.insert(record.function);
            functions.extend(record.calls.iter().flat_map(|call| call.callees.iter().copied()));
        }
        functions
    }

    /// The data under the build's names, and its allocated bytes by what became of the function that has them.
    ///
    /// `functions` are those of [`Self::functions`], each with its name if anything but an earlier program gives it.
    pub fn fit_to<'a>(
        self,
        fitting: &Fitting,
        functions: impl Iterator<Item = (u64, Option<&'a [u8]>)>,
        rules: &MergeRules,
        sums_contexts: bool,
    ) -> Result<(HeapResult, Fitted)> {
        let mut matcher = fitting.code_matcher();
        for (guid, name) in functions {
            matcher.add(guid, name, None);
        }
        let matches = matcher.finish(NameSources { inputs: fitting.inputs, always_has_main: false });
        let parts = self.scan(|fitted: &mut Fitted, _, part| {
            let bytes = part.sites().map(|site| u128::from(site.unpack().get(TOTAL_SIZE))).sum();
            fitted.add(matches.fit(part.record.function, None), bytes);
        })?;
        let fitted = parts.into_iter().sum();

        let renames = matches.into_renames();
        if renames.is_empty() {
            return Ok((HeapResult { data: Some(self), warnings: Vec::new() }, fitted));
        }
        let sum = HeapSum::new(Binaries::default(), sums_contexts, rules, self.cells.resources());
        sum.add_result(&Input::new(DIRECT_INPUT, &[], 0, Weight::ONE), &self, &renames.into_iter().collect())?;
        drop(self);
        Ok((sum.finish()?, fitted))
    }
}
