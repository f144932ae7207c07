//! One profile that is read into memory as it is, for the reports.

use std::sync::Arc;

use hashbrown::HashMap;
use rayon::prelude::*;

use super::header::SampleEncoding;
use super::kind::Kind;
use super::names::{NameId, SampleName, SampleNames};
use super::node::{ContextKey, TopFunction};
use super::options::MergeOptions;
use super::packed::{NameTable, OrderedFunctions, pack_node};
use super::read::{ParsingRoom, SampleReadOptions, read_whole};
use super::reshape::summary_by_name;
use super::sum::{FileFunctions, functions_of_file};
use super::summary::{LineCounter, Summary};
use crate::diagnostic::{Result, Warning, Warnings};
use crate::profile::store::{Backing, Packer, Store};
use crate::profile::{Input, MergeRules, Weight};
use crate::system::{Budget, Resources};

/// So many functions are worth a task.
const FUNCTIONS_PER_TASK: usize = 256;

pub(crate) struct LoadedSamples {
    /// The top-level functions, largest total first.
    pub functions: Vec<TopFunction>,
    pub names: SampleNames,
    pub kind: Kind,
    pub warnings: Vec<Warning>,
    pub encoding: SampleEncoding,
    pub stored_summary: Option<Summary>,
    /// The oldest LLVM release that could have written the file, or 0 if it shows none.
    pub first_release: u32,
    symbols: Vec<NameId>,
    /// The key of each record, with repeats.
    keys: Vec<ContextKey>,
    table: Arc<NameTable>,
}

impl LoadedSamples {
    /// `name` is what messages call the profile.
    pub fn read(name: &str, bytes: &[u8], options: &MergeOptions) -> Result<Self> {
        Self::read_input(&Input::new(name, bytes, 0, Weight::ONE), options).map_err(|error| error.in_file(name))
    }

    fn read_input(input: &Input<'_>, options: &MergeOptions) -> Result<Self> {
        let backing = Backing::new(Resources::new(Budget::unlimited()));
        let room = ParsingRoom::required(input, &backing.resources.budget);
        let contents = read_whole(input, SampleReadOptions::new(options, true), &room)?;
        let facts = contents.facts.clone();
        let FileFunctions { mut functions, keys, names: table, warnings: found } =
            functions_of_file(contents, &backing)?;
        functions.par_sort_unstable_by(TopFunction::output_order);

        let mut warnings = Warnings::default();
        warnings.extend(facts.warnings.into_iter().chain(found).map(|warning| warning.in_input(input.name, 0)));
        let mut symbols = Vec::new();
        if table.has_symbols() {
            table.for_each(|id, name| {
                symbols.extend(name.is_symbol.then_some(id));
                Ok(())
            })?;
        }
        Ok(Self {
            functions,
            names: table.load()?,
            kind: facts.kind,
            warnings: warnings.into_vec(),
            encoding: facts.encoding,
            stored_summary: facts.summary,
            first_release: facts.first_release,
            symbols,
            keys,
            table,
        })
    }

    /// The symbol list, sorted.
    pub fn symbols(&self) -> impl Iterator<Item = SampleName<'_>> {
        self.symbols.iter().map(|&id| self.names.get(id))
    }

    /// The functions in the order that the file first has them.
    pub fn in_file_order(&self) -> Vec<&TopFunction> {
        let mut unseen: HashMap<_, _> = self.functions.iter().map(|node| (node.context.key, node)).collect();
        self.keys.iter().filter_map(|key| unseen.remove(key)).collect()
    }

    /// The summary that LLVM computes. The contexts of a name count as one function, unless `by_context` is set.
    pub fn computed_summary(&self, by_context: bool) -> Result<Summary> {
        let tasks = self.functions.par_chunks(FUNCTIONS_PER_TASK);
        if by_context || !self.kind.context_sensitive {
            let counters = tasks.fold(LineCounter::default, |mut counter, functions| {
                functions.iter().for_each(|function| counter.add(function.totals, function.body()));
                counter
            });
            return Ok(counters.reduce(LineCounter::default, LineCounter::combine).finish());
        }
        let store = Store::new(Arc::clone(&self.table.backing));
        tasks.try_for_each_init(Packer::default, |packer, functions| {
            functions.iter().for_each(|function| pack_node(packer, function));
            store.put(packer).map(drop)
        })?;
        let as_llvm = MergeRules { exact: false, ..MergeRules::default() };
        summary_by_name(&OrderedFunctions::new(store.into_cells()?)?, &self.table, &as_llvm)
    }
}
