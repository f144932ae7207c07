//! The result of a merge.

use std::borrow::Cow;

use rayon::prelude::*;

use super::function::Function;
use super::kind::Kind;
use super::names::{NameId, NameRef, Names};
use super::node::Node;
use super::options::{Format, Layout, WriteOptions};
use super::plan::{Pieces, Plan, size};
use super::reshape::Reshaper;
use super::summary::Summary;
use super::survey::Survey;
use super::{binary, text};
use crate::codec::name_hash;
use crate::error::{Error, Result};
use crate::io::{Output, Written};
use crate::select::FunctionFilter;
use crate::warning::{Warning, WarningKind};

/// A merged sample profile, from [`Merger::finish`](super::Merger::finish).
pub struct Profile {
    pub(super) names: Names,
    /// In output order.
    pub(super) functions: Vec<Node>,
    pub(super) kind: Kind,
    pub(super) symbols: Vec<NameId>,
    pub(super) warnings: Vec<Warning>,
}

impl Profile {
    /// What the merge survived: conflicts, overflows and the like, in input order.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// What its functions and positions stand for.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// A copy of every top-level function, largest total first.
    pub fn functions(&self) -> impl ExactSizeIterator<Item = Function> {
        self.functions.iter().map(|node| Function::of_node(node, &self.names))
    }

    /// The symbol list, sorted.
    pub fn symbols(&self) -> impl Iterator<Item = &[u8]> {
        self.symbols.iter().filter_map(|&id| match self.names.get(id) {
            NameRef::Text(symbol) => Some(symbol),
            NameRef::Md5(_) => None,
        })
    }

    /// Writes the profile. Its warnings say what the output could not hold.
    pub fn write(&self, output: Output<'_>, options: &WriteOptions) -> Result<Written> {
        options.check()?;
        let mut reshaper = Reshaper::new(&self.names);
        let (functions, kind) = self.reshape(&mut reshaper, options)?;
        let kept = self.filter(&functions, &options.filter);
        let mut symbols: Vec<&[u8]> = self.symbols().chain(options.symbols.iter().map(Vec::as_slice)).collect();
        symbols.sort();
        symbols.dedup();

        let plan = Plan { functions: &kept, symbols: &symbols, ..Plan::new(options, kind, &self.names)? };
        let (pieces, warnings) = encode_within_limit(plan)?;
        let written = output.produce(|out| Ok(pieces.iter().try_for_each(|piece| out.write_all(piece))?))?;
        let filtered =
            options.filter.is_active().then(|| ((functions.len() - kept.len()) as u64, functions.len() as u64));
        Ok(Written { warnings: [reshaper.into_warnings(), warnings].concat(), filtered, ..written })
    }

    /// The top-level functions, in output order.
    pub(crate) fn nodes(&self) -> &[Node] {
        &self.functions
    }

    pub(crate) fn names(&self) -> &Names {
        &self.names
    }

    /// The summary that a write would store.
    pub(crate) fn summary(&self) -> Summary {
        summarize(&self.functions, self.kind.context_sensitive, &self.names)
    }

    fn reshape(&self, reshaper: &mut Reshaper<'_>, options: &WriteOptions) -> Result<(Cow<'_, [Node]>, Kind)> {
        let (mut functions, mut cold) = (Cow::Borrowed(&self.functions[..]), options.cold_contexts);
        let contexts = self.kind.context_sensitive;
        cold.merge_by_frames = cold.merge_by_frames.filter(|_| contexts);
        if cold.trim || cold.merge_by_frames.is_some() {
            let merge_contexts = contexts && !options.summarize_contexts;
            let from_summary = || summarize(&functions, merge_contexts, &self.names).min_count(cold.cutoff.into());
            let threshold = cold.count.or_else(from_summary);
            let threshold =
                threshold.ok_or_else(|| Error::usage("the cutoff for cold counts cannot be above 999999"))?;
            functions = reshaper.reduce_cold_contexts(&functions, threshold, cold).into();
        }
        let converted = match options.layout {
            Some(Layout::Flat) if contexts => reshaper.merge_by_name(&functions),
            Some(Layout::Flat) => reshaper.flatten_inlinees(&functions),
            Some(layout) if contexts => reshaper.nest(&functions, layout == Layout::NestedWithBases)?,
            _ => return Ok((functions, self.kind)),
        };
        Ok((converted.into(), Kind { context_sensitive: false, ..self.kind }))
    }

    /// The functions that `filter` keeps, in output order. A pattern also matches the MD5 of its own text.
    fn filter<'a>(&self, functions: &'a [Node], filter: &FunctionFilter) -> Vec<&'a Node> {
        let keeps = |function: &&Node| {
            let (context, text) = (&function.context, function.context.text(&self.names));
            let md5 = Some(self.names.get(context.name())).filter(|_| context.callers().is_empty());
            let has_md5_of = |name: &str| matches!(md5, Some(NameRef::Md5(md5)) if md5 == name_hash(name.as_bytes()));
            filter.keeps_if(|pattern| pattern.is_match(&text) || has_md5_of(pattern.as_str()))
        };
        let mut kept: Vec<_> =
            if filter.is_active() { functions.par_iter().filter(keeps).collect() } else { functions.iter().collect() };
        kept.par_sort_unstable_by(|a, b| a.output_order(b));
        kept
    }
}

fn summarize<N: std::borrow::Borrow<Node> + Sync>(functions: &[N], merge_contexts: bool, names: &Names) -> Summary {
    if merge_contexts { Summary::of(&Reshaper::new(names).merge_by_name(functions)) } else { Summary::of(functions) }
}

/// Drops the coldest functions until the output fits, in the steps that LLVM takes.
fn encode_within_limit(mut plan: Plan<'_>) -> Result<(Pieces, Vec<Warning>)> {
    let (all, limit) = (plan.functions.len(), plan.options.size_limit.unwrap_or(u64::MAX));
    loop {
        let survey = Survey::new(&plan)?;
        plan.unique_suffixes |= survey.has_unique_suffixes(plan.names);
        let pieces = if plan.format == Format::Text {
            text::encode(&plan)
        } else {
            let merge_contexts = plan.kind.context_sensitive && !plan.options.summarize_contexts;
            binary::encode(&plan, &survey.names, &summarize(plan.functions, merge_contexts, plan.names))?
        };
        let (count, size) = (plan.functions.len(), size(&pieces) as u64);
        if size <= limit {
            let finding =
                format_args!("dropped the {} coldest of {all} functions to stay within {limit} bytes", all - count);
            let dropped = (count < all).then(|| Warning::new(WarningKind::DataDropped, finding));
            return Ok((pieces, survey.warnings(&plan).into_iter().chain(dropped).collect()));
        }
        let ratio = limit as f64 / size as f64;
        let kept = ((count as f64 * ratio * ratio).round() as usize).min(count.saturating_sub(1));
        if kept == 0 {
            return Err(Error::limit(format_args!("Too much profile data: no function fits in {limit} bytes")));
        }
        plan.functions = &plan.functions[..kept];
    }
}

impl std::fmt::Debug for Profile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Profile").field("kind", &self.kind).field("warnings", &self.warnings).finish_non_exhaustive()
    }
}
