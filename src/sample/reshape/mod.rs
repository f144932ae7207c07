//! Giving a merged profile another layout: fewer contexts, nested contexts, or no nesting at all.

mod cold;
mod flatten;
mod nest;

use std::borrow::Borrow;

use rayon::prelude::*;

use super::entry::Body;
use super::findings::Findings;
use super::names::Names;
use super::node::{Context, Node, Totals};
use super::summary::Summary;
use super::tidy::{Rule, Tidier};
use crate::diagnostic::{Warning, Warnings};

/// Makes new top-level functions from old ones. Its results are in a fixed order, not that of the output.
pub(super) struct Reshaper<'a> {
    names: &'a Names,
    warnings: Warnings,
}

/// Counts that go to the function at `context`.
#[derive(Clone)]
struct Contribution<'a> {
    context: Context,
    totals: Totals,
    body: Body<'a>,
}

impl<'a> Contribution<'a> {
    fn new(context: Context, function: &'a Node) -> Self {
        Self { context, totals: function.totals, body: function.body() }
    }
}

impl<'a> Reshaper<'a> {
    pub fn new(names: &'a Names) -> Self {
        Self { names, warnings: Warnings::default() }
    }

    pub fn into_warnings(self) -> Vec<Warning> {
        self.warnings.into_vec()
    }

    /// One function for all contexts of each name.
    pub fn merge_by_name<N: Borrow<Node> + Sync>(&mut self, functions: &[N]) -> Vec<Node> {
        let contributions = functions
            .par_iter()
            .map(Borrow::borrow)
            .map(|function: &Node| Contribution::new(Context::named(function.context.name(), self.names), function));
        self.regroup(contributions.collect(), merge_contexts)
    }

    /// The summary of a context-sensitive profile, in which the contexts of a name count as one function.
    pub fn summary_by_name<N: Borrow<Node> + Sync>(mut self, functions: &[N]) -> Summary {
        Summary::of(&self.merge_by_name(functions))
    }

    /// Makes one function of the contributions of each context, which `build` gets in their given order.
    fn regroup<'p>(
        &mut self,
        mut contributions: Vec<Contribution<'p>>,
        build: impl Fn(&[Contribution<'p>]) -> (Node, Findings) + Sync + Send,
    ) -> Vec<Node> {
        contributions.par_sort_by_key(|given| given.context.key);
        let (functions, findings): (Vec<Node>, Vec<Findings>) =
            contributions.par_chunk_by(|a, b| a.context.key == b.context.key).map(build).unzip();
        for (function, mut findings) in functions.iter().zip(findings) {
            findings.report(&function.context, self.names, &mut self.warnings);
        }
        functions
    }
}

/// The sum of `contributions`, with the attributes of the first.
fn merge(contributions: &[Contribution<'_>]) -> (Node, Findings) {
    let mut tidier = Tidier::new(Rule::OtherInputs);
    let mut entries = Vec::new();
    let totals = tidier.combine(&mut entries, contributions.iter().map(|given| (given.totals, given.body)));
    (Node { context: contributions[0].context.clone(), totals, entries }, tidier.findings)
}

/// The same without attributes, which describe a context that is gone.
fn merge_contexts(contributions: &[Contribution<'_>]) -> (Node, Findings) {
    let (mut function, findings) = merge(contributions);
    function.set_attributes(0);
    (function, findings)
}
