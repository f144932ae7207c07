//! The last step of every change of layout: adding up terms into new functions. A term is what one old function gives
//! to one new function.

use std::sync::Arc;

use crate::diagnostic::{Result, Warning, Warnings};
use crate::profile::MergeRules;
use crate::profile::store::{Cells, Packer};
use crate::sample::entry::FunctionBody;
use crate::sample::flat::{self, FlatEntry};
use crate::sample::node::{CallContext, FunctionTotals, TopFunction};
use crate::sample::packed::{
    BodyUnpacker, LookupRate, NameReader, NameTable, OrderedFunctions, PackedFunction, summary_of,
};
use crate::sample::sum::{ChecksumRule, Conclusion, SumTerm, TermStore};
use crate::sample::summary::Summary;

/// Makes new top-level functions from old ones. Its results are in cells by key.
pub(in crate::sample) struct Reshaper<'a> {
    pub(super) names: &'a Arc<NameTable>,
    pub(super) rules: &'a MergeRules,
    pub(super) warnings: Warnings,
}

/// The terms that one thread has made, on their way to a store.
#[derive(Default)]
pub(super) struct TermBuffer {
    pub packer: Packer,
    pub warnings: Vec<Warning>,
    body: Vec<FlatEntry>,
}

impl TermBuffer {
    /// Adds counts for the function at `context`.
    pub fn push(&mut self, terms: &TermStore, context: &CallContext, totals: FunctionTotals, body: FunctionBody<'_>) {
        self.body.clear();
        flat::flatten(body, &mut self.body);
        terms.pack(&mut self.packer, context, SumTerm::of_result(totals, &self.body));
    }
}

/// The summary of a context-sensitive profile, in which the contexts of a name count as one function.
pub(in crate::sample) fn summary_by_name(
    contexts: &OrderedFunctions<'_>,
    names: &Arc<NameTable>,
    rules: &MergeRules,
) -> Result<Summary> {
    summary_of(&Reshaper::new(names, rules).merge_by_name(contexts)?)
}

impl<'a> Reshaper<'a> {
    pub fn new(names: &'a Arc<NameTable>, rules: &'a MergeRules) -> Self {
        Self { names, rules, warnings: Warnings::default() }
    }

    pub fn into_warnings(self) -> Vec<Warning> {
        self.warnings.into_vec()
    }

    /// One function for all contexts of each name.
    pub fn merge_by_name(&mut self, contexts: &OrderedFunctions<'_>) -> Result<Cells> {
        self.merge_contexts(contexts, |function, names| CallContext::named(function.name(), names))
    }

    /// Adds up the functions that get the same `new_context`. Their attributes go, as they describe what is gone.
    pub(super) fn merge_contexts(
        &mut self,
        contexts: &OrderedFunctions<'_>,
        new_context: impl Fn(PackedFunction<'_>, &NameReader) -> CallContext + Sync,
    ) -> Result<Cells> {
        let terms = self.term_store(contexts.cells());
        self.deal(contexts, &terms, |buffer, function, body, names| {
            buffer.push(&terms, &new_context(function, names), function.totals(), body);
        })?;
        self.add_up(terms, ChecksumRule::KeepApart, |function| function.set_attributes(0))
    }

    pub(super) fn term_store(&self, functions: &Cells) -> TermStore {
        TermStore::new(&functions.backing, functions.bytes())
    }

    /// Lets `give` make terms of each function, and puts them into `terms` in the order of the functions.
    pub(super) fn deal(
        &mut self,
        functions: &OrderedFunctions<'_>,
        terms: &TermStore,
        give: impl Fn(&mut TermBuffer, PackedFunction<'_>, FunctionBody<'_>, &NameReader) + Sync,
    ) -> Result<()> {
        // An inlinee that becomes a term of its own grows by a header.
        let (slots, _workspace) = functions.cells().reserve_slots(3 * functions.cells().workspace())?;
        NameReader::with(self.names, LookupRate::Frequent, |names| {
            let fill = |(buffer, unpacker): &mut (TermBuffer, BodyUnpacker), _, part: &[PackedFunction<'_>]| {
                part.iter().for_each(|&function| give(buffer, function, unpacker.body(function), names));
                Ok(())
            };
            functions.map_in_order(slots, fill, |(buffer, _)| {
                self.warnings.extend(buffer.warnings.drain(..));
                terms.put(&mut buffer.packer)
            })
        })
    }

    /// Adds up the terms of each function, and lets `adjust` see the sum.
    pub(super) fn add_up(
        &mut self,
        terms: TermStore,
        checksums: ChecksumRule,
        adjust: impl Fn(&mut TopFunction) + Sync,
    ) -> Result<Cells> {
        let conclusion = Conclusion::new(Some(self.rules), &self.names.backing);
        NameReader::with(self.names, LookupRate::Rare, |names| {
            terms.add_up(checksums, names, |shard| conclusion.take(shard, names, None, &adjust))
        })?;
        let concluded = conclusion.finish();
        self.warnings.extend(concluded.warnings);
        Ok(concluded.first)
    }
}
