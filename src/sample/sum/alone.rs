//! The functions of one input taken alone, which need no table.

use std::sync::Arc;

use rayon::prelude::*;

use super::input_functions::InputFunctions;
use super::interner::{Interner, ListRole, RecentTable};
use super::name_ranks::NameRanks;
use super::name_sets::NameSets;
use crate::diagnostic::{Error, Result, Warning, WarningKind};
use crate::profile::store::Backing;
use crate::sample::flat;
use crate::sample::node::{ContextKey, TopFunction};
use crate::sample::packed::NameTable;
use crate::sample::read::{InputFacts, ParsedChunk, ParsedSamples};
use crate::sample::tidy::Tidier;

pub(in crate::sample) struct FileFunctions {
    /// By key.
    pub functions: Vec<TopFunction>,
    /// The key of each record in file order, with repeats.
    pub keys: Vec<ContextKey>,
    pub names: Arc<NameTable>,
    pub warnings: Vec<Warning>,
}

/// The functions as LLVM's readers give them, all in memory.
pub(in crate::sample) fn functions_of_file(
    contents: ParsedSamples<'_>,
    backing: &Arc<Backing>,
) -> Result<FileFunctions> {
    NameSets::new(backing).with_current(|set, names| {
        let mut functions = InputFunctions::new(contents.chunks, None, &names.interner, &names.recent_names)?;
        let keys = functions.nodes.iter().map(|node| node.context.key).collect();
        functions.unite(&names.interner, false)?;
        refuse_overflow(first_overflow(&contents.facts, &functions.warnings))?;
        names.interner.intern_table(contents.symbols, ListRole::Symbols, &names.recent_symbols)?;

        let ranks = NameRanks::new(None, std::slice::from_ref(set), backing)?;
        let (new_ids, _memory) = ranks.of_set(set)?;
        let nodes = functions.nodes.par_iter().map_init(Tidier::default, |tidier, function| {
            let mut body = functions.body(function).to_vec();
            flat::relabel(&mut body, &new_ids);
            tidier.tidy_flat(&mut body);
            TopFunction {
                context: function.context.relabeled(&new_ids),
                totals: function.totals,
                entries: flat::nest(&body),
            }
        });
        Ok(FileFunctions { functions: nodes.collect(), keys, names: ranks.table, warnings: functions.warnings })
    })
}

/// The warning for the first function, by name, whose repeated lines overflow in these chunks of a text.
pub(super) fn find_text_overflow(
    facts: &InputFacts,
    chunks: Vec<ParsedChunk<'_>>,
    exact: bool,
) -> Result<Option<String>> {
    let names = Interner::default();
    let mut functions = InputFunctions::new(chunks, None, &names, &RecentTable::default())?;
    functions.unite(&names, exact)?;
    Ok(first_overflow(facts, &functions.warnings))
}

fn first_overflow(facts: &InputFacts, warnings: &[Warning]) -> Option<String> {
    let overflows = warnings.iter().filter(|warning| facts.may_overflow() && warning.kind() == WarningKind::Overflow);
    overflows.map(Warning::to_string).min()
}

/// No tool writes text whose repeated lines overflow, and LLVM refuses it.
pub(super) fn refuse_overflow(overflow: Option<String>) -> Result<()> {
    match overflow {
        Some(overflow) => {
            Err(Error::malformed(format_args!("{overflow}: its repeated lines add up to more than 64 bits")))
        }
        None => Ok(()),
    }
}
