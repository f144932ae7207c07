//! The sums of the functions whose keys start with the same bits.

use hashbrown::HashMap;

use super::addend::Addend;
use super::interner::Interner;
use super::sorted::{SortedSum, Sweep, Term};
use super::tree::{Lacking, TreeSum};
use super::upcoming::Upcoming;
use crate::codec::vector::prefetch;
use crate::diagnostic::{Result, Warnings};
use crate::profile::MergeRules;
use crate::sample::entry::{Body, check_length};
use crate::sample::findings::Findings;
use crate::sample::flat::{self, FlatEntry, Relabeler, Tidiness};
use crate::sample::names::NameId;
use crate::sample::node::{Context, Key, Node};
use crate::sample::tidy::{Rule, Tidier};

/// A sweep may pass this many entries of the sum for each entry of the term, and for [`SPARE_ENTRIES`] more.
const STEPS_PER_ENTRY: usize = 32;
const SPARE_ENTRIES: usize = 8;
/// A sum becomes a tree when the steps past that allowance come to this many for each of its entries, which is about
/// what making the tree costs.
const STEPS_PER_TREE_NODE: usize = 64;

#[derive(Clone, Default)]
pub(super) struct Shard {
    sums: Vec<Sum>,
    places: HashMap<Key, usize>,
    /// What the functions' entries take.
    entry_bytes: usize,
    warnings: Warnings,
    /// Overflows in shapes that are not the first, which matter only to a result that keeps those.
    later_shape_warnings: Warnings,
}

#[derive(Clone)]
struct Sum {
    context: Context,
    form: Form,
}

#[derive(Clone)]
enum Form {
    Sorted { sum: SortedSum, excess_steps: usize },
    Tree(Box<TreeSum>),
}

impl Shard {
    /// Adds the functions of `addend` that belong to the shard with this `number`.
    pub fn add(&mut self, addend: &Addend, number: usize, names: &Interner) -> Result<()> {
        let mut sweep = Sweep::default();
        let mut known = Vec::new();
        for function @ Node { context, .. } in addend.functions_of_shard(number) {
            let place = *self.places.entry(context.key).or_insert(self.sums.len());
            if place < self.sums.len() {
                prefetch(&self.sums[place..], 2);
                known.push((place, function));
                continue;
            }
            let form =
                Form::Sorted { sum: SortedSum::new(addend.term(function), &mut sweep.findings), excess_steps: 0 };
            self.entry_bytes += form.held_bytes() + size_of_val(context.callers());
            self.sums.push(Sum { context: context.clone(), form });
            report(&mut sweep.findings, context, addend, names, &mut self.warnings);
        }
        for (index, &(place, function)) in known.iter().enumerate() {
            if let Some(&(next_place, next)) = known.get(index + 1) {
                let length = addend.term(function).body.len();
                sweep.upcoming = [self.sums[next_place].form.entries(), addend.term(next).body]
                    .map(|next| Upcoming::new(next, length));
            }
            let form = &mut self.sums[place].form;
            let bytes_before = form.held_bytes();
            let added = form.add(addend.term(function), &mut sweep);
            let mut in_later_shapes = added.map_err(|error| error.in_file(&addend.name))?;
            self.entry_bytes = self.entry_bytes + form.held_bytes() - bytes_before;
            report(&mut sweep.findings, &function.context, addend, names, &mut self.warnings);
            report(&mut in_later_shapes, &function.context, addend, names, &mut self.later_shape_warnings);
        }
        Ok(())
    }

    /// Adds the warnings to `all`. With `rules`, it first leaves only one shape of each function and inlinee.
    pub fn resolve(&mut self, rules: Option<&MergeRules>, names: &Interner, all: &mut Warnings) {
        all.extend(std::mem::take(&mut self.warnings).into_vec());
        if rules.is_none_or(|rules| rules.exact || rules.shape_ranks.is_some()) {
            all.extend(std::mem::take(&mut self.later_shape_warnings).into_vec());
        }
        let Some(rules) = rules else { return };
        for Sum { context, form } in &mut self.sums {
            if let Form::Tree(tree) = form {
                let losses = tree.resolve(context.name(), rules, names);
                all.extend(losses.into_iter().map(|loss| loss.in_function(&context.text(names))));
            }
        }
    }

    pub fn held_bytes(&self) -> usize {
        self.entry_bytes + size_of_val(&self.sums[..]) + self.places.allocation_size()
    }

    /// The functions, each with the number of its profile, and with the ids that `ranks` gives their names.
    pub fn into_functions(self, ranks: &[NameId]) -> Vec<(usize, Node)> {
        let mut functions = Vec::with_capacity(self.sums.len());
        let mut relabeler = Relabeler::new(ranks);
        for Sum { context, form } in self.sums {
            let context = context.relabeled(ranks);
            let mut push = |profile, (totals, mut body): (_, Vec<_>)| {
                let entries = match relabeler.relabel(&mut body) {
                    Tidiness::Tidy => flat::nest(&body),
                    Tidiness::Untidy => Tidier::new(Rule::SameInput).tidy(&flat::nest(&body)),
                };
                functions.push((profile, Node { context: context.clone(), totals, entries }));
            };
            match form {
                Form::Sorted { sum, .. } => push(0, sum.into_rounded()),
                Form::Tree(tree) => {
                    for (profile, (totals, entries)) in tree.into_rounded().into_iter().enumerate() {
                        let mut body = Vec::with_capacity(entries.len());
                        flat::flatten(Body(&entries), &mut body);
                        push(profile, (totals, body));
                    }
                }
            }
        }
        functions
    }
}

#[inline]
fn report(findings: &mut Findings, context: &Context, addend: &Addend, names: &Interner, warnings: &mut Warnings) {
    if *findings != Findings::default() {
        let mut found = Vec::new();
        findings.report(context, names, &mut found);
        warnings.extend(found.into_iter().map(|warning| warning.in_input(&addend.name, addend.order)));
    }
}

impl Form {
    #[inline]
    fn entries(&self) -> &[FlatEntry] {
        match self {
            Self::Sorted { sum, .. } => &sum.entries,
            Self::Tree(_) => &[],
        }
    }

    /// Leaves its findings with the sweep, but returns those about later shapes.
    #[inline]
    fn add(&mut self, term: Term<'_>, sweep: &mut Sweep) -> Result<Findings> {
        let findings = match self {
            Self::Sorted { sum, excess_steps } => {
                check_length(sum.entries.len() + term.body.len())?;
                sweep.add(sum, term);
                *excess_steps += sum.entries.len().saturating_sub(STEPS_PER_ENTRY * (term.body.len() + SPARE_ENTRIES));
                // A conflict is reported at the end, when its amounts are known.
                let has_conflict = std::mem::take(&mut sweep.findings.mismatch);
                if !has_conflict && *excess_steps <= STEPS_PER_TREE_NODE * sum.entries.len() {
                    return Ok(Findings::default());
                }
                let mut tree = Box::new(TreeSum::new(sum));
                let findings = tree.add(term, Lacking::LaterShapes);
                *self = Self::Tree(tree);
                findings
            }
            Self::Tree(tree) => {
                check_length(tree.most_entries() + term.body.len())?;
                tree.add(term, Lacking::Everything)
            }
        };
        sweep.findings.include(findings.in_first_shapes);
        Ok(findings.in_later_shapes)
    }

    #[inline]
    fn held_bytes(&self) -> usize {
        match self {
            Self::Sorted { sum, .. } => sum.held_bytes(),
            Self::Tree(tree) => tree.held_bytes(),
        }
    }
}
