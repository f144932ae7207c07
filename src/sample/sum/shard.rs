//! The sums of the functions whose keys start with the same bits.

use hashbrown::HashMap;

use super::sorted::{SortedSum, SumTerm, Sweep};
use super::tree::{TermRemainder, TreeSum};
use super::upcoming::UpcomingEntries;
use crate::codec::vector::prefetch;
use crate::diagnostic::{Result, Warning, Warnings};
use crate::profile::MergeRules;
use crate::sample::entry::{BodyEntry, EntryRole, FunctionBody, check_length};
use crate::sample::flat::{self, FlatEntry};
use crate::sample::names::{NameId, NameLookup};
use crate::sample::node::{CallContext, ContextKey, TopFunction};
use crate::sample::overflow::OverflowFlag;
use crate::sample::tidy::Tidier;

/// A sweep may pass this many entries of the sum for each entry of the term, and for [`SPARE_ENTRIES`] more.
const STEPS_PER_ENTRY: usize = 32;
const SPARE_ENTRIES: usize = 8;
/// A sum becomes a tree when the steps past that allowance come to this many for each of its entries, which is about
/// what making the tree costs.
const STEPS_PER_TREE_NODE: usize = 64;
/// A tree takes up to this many times the memory of the sorted entries that it is made from.
const TREE_GROWTH: usize = 7;
/// Below this size, a term is not worth a look-up to learn whether it could go into a tree.
const SMALL_BYTES: usize = 16 << 10;
/// What the allocator adds to each allocation.
const ALLOCATION_BYTES: usize = 16;

#[derive(Clone, Default)]
pub(in crate::sample) struct SumShard {
    sums: Vec<FunctionSum>,
    places: HashMap<ContextKey, usize>,
    checksums: ChecksumRule,
    /// What the functions' entries take, and what those of the largest take.
    entry_bytes: usize,
    largest_bytes: usize,
    warnings: SumWarnings,
}

/// Which terms are added to a function that has another checksum than theirs.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(in crate::sample) enum ChecksumRule {
    /// None, so each checksum is a shape of its own.
    #[default]
    KeepApart,
    /// Those that have none.
    JoinUnknown,
    JoinAll,
}

/// Each has the order of its input, but may not have that input's name yet.
#[derive(Clone, Default)]
pub(super) struct SumWarnings {
    pub general: Warnings,
    /// Overflows in shapes that are not the first, which matter only to a result that may keep those.
    of_later_shapes: Warnings,
}

#[derive(Clone)]
struct FunctionSum {
    context: CallContext,
    form: SumForm,
}

#[derive(Clone)]
enum SumForm {
    Sorted { sum: SortedSum, excess_steps: usize },
    Tree(Box<TreeSum>),
}

impl SumShard {
    pub(super) fn new(checksums: ChecksumRule) -> Self {
        Self { checksums, ..Self::default() }
    }

    pub(super) fn held_bytes(&self) -> usize {
        self.entry_bytes + self.sums.capacity() * size_of::<FunctionSum>() + self.places.allocation_size()
    }

    /// The most that it can take while these terms are added.
    pub(super) fn most_bytes_with<'a>(&self, terms: impl Iterator<Item = (&'a CallContext, SumTerm<'a>)>) -> usize {
        let mut growth = 0;
        let mut largest_to_convert = self.largest_bytes.min(SMALL_BYTES);
        for (context, term) in terms {
            let bytes = size_of_val(term.body);
            let mut factor = TREE_GROWTH;
            if bytes.max(self.largest_bytes) > SMALL_BYTES {
                match self.places.get(&context.key) {
                    Some(&place) => {
                        largest_to_convert = largest_to_convert.max(size_of_val(self.sums[place].form.entries()))
                    }
                    None => factor = 2,
                }
            }
            growth += factor * bytes + 3 * size_of::<FunctionSum>() + size_of_val(context.callers());
        }
        self.held_bytes() + growth + TREE_GROWTH * largest_to_convert
    }

    /// What it takes beside itself to make packed functions of it.
    pub(super) fn bytes_to_conclude(&self) -> usize {
        self.held_bytes() + 3 * self.largest_bytes
    }

    /// Adds tidy terms. Those of one function are added in their order.
    pub(super) fn add<'a>(
        &mut self,
        terms: impl Iterator<Item = (&'a CallContext, SumTerm<'a>)>,
        names: &impl NameLookup,
    ) -> Result<()> {
        let mut sweep = Sweep::default();
        let mut known = Vec::new();
        for (context, term) in terms {
            let place = *self.places.entry(context.key).or_insert(self.sums.len());
            if place < self.sums.len() {
                prefetch(&self.sums[place..], 2);
                known.push((place, context, term));
                continue;
            }
            let form = SumForm::Sorted { sum: SortedSum::new(term, &mut sweep.overflow), excess_steps: 0 };
            self.entry_bytes += form.held_bytes() + size_of_val(context.callers()) + 2 * ALLOCATION_BYTES;
            self.largest_bytes = self.largest_bytes.max(form.held_bytes());
            self.sums.push(FunctionSum { context: context.clone(), form });
            report(&mut sweep.overflow, context, term, names, &mut self.warnings.general);
        }
        let mut joined = Vec::new();
        for (index, &(place, context, term)) in known.iter().enumerate() {
            if let Some(&(next_place, _, next)) = known.get(index + 1) {
                let upcoming = [self.sums[next_place].form.entries(), next.body];
                sweep.upcoming = upcoming.map(|entries| UpcomingEntries::new(entries, term.body.len()));
            }
            let form = &mut self.sums[place].form;
            let mut term: SumTerm<'_> = term;
            if self.checksums.joins(term.body) {
                replace_checksum(term.body, form.checksum(), &mut joined);
                term.body = &joined;
            }
            let bytes_before = form.held_bytes();
            let mut in_later_shapes = form.add(term, &mut sweep)?;
            self.entry_bytes = self.entry_bytes + form.held_bytes() - bytes_before;
            self.largest_bytes = self.largest_bytes.max(form.held_bytes());
            report(&mut sweep.overflow, context, term, names, &mut self.warnings.general);
            report(&mut in_later_shapes, context, term, names, &mut self.warnings.of_later_shapes);
        }
        Ok(())
    }

    /// Leaves only one shape of each function and inlinee, with a warning for each that loses.
    ///
    /// Returns the totals of the top-level functions that lose.
    pub(super) fn resolve(&mut self, rules: &MergeRules, names: &impl NameLookup) -> u128 {
        let mut displaced = 0;
        for FunctionSum { context, form } in &mut self.sums {
            if let SumForm::Tree(tree) = form {
                let losses = tree.resolve(context.name(), rules, names);
                self.warnings.general.extend(losses.into_iter().map(|loss| loss.in_function(&context.text(names))));
                displaced += tree.dropped_total();
            }
        }
        displaced
    }

    /// Gives the functions in the order of their keys, each with the number of its profile, and returns the warnings.
    ///
    /// For the index of each name, `new_ids` has the id that the functions are to have.
    pub(super) fn into_functions(
        mut self,
        new_ids: Option<&[NameId]>,
        mut take: impl FnMut(usize, TopFunction),
    ) -> SumWarnings {
        self.sums.sort_unstable_by_key(|sum| sum.context.key);
        let mut tidier = Tidier::default();
        for FunctionSum { context, form } in self.sums {
            let context = match new_ids {
                Some(new_ids) => context.relabeled(new_ids),
                None => context,
            };
            let mut give = |profile, totals, mut body: Vec<FlatEntry>| {
                if let Some(new_ids) = new_ids {
                    flat::relabel(&mut body, new_ids);
                    tidier.tidy_flat(&mut body);
                }
                take(profile, TopFunction { context: context.clone(), totals, entries: flat::nest(&body) });
            };
            match form {
                SumForm::Sorted { sum, .. } => {
                    let (totals, body) = sum.into_rounded();
                    give(0, totals, body);
                }
                SumForm::Tree(tree) => {
                    for (profile, (totals, entries)) in tree.into_rounded().into_iter().enumerate() {
                        let mut body = Vec::new();
                        flat::flatten(FunctionBody(&entries), &mut body);
                        give(profile, totals, body);
                    }
                }
            }
        }
        self.warnings
    }

    /// Gives the terms from which its sums come back exactly, and returns the warnings.
    pub(super) fn into_terms(self, mut take: impl FnMut(&CallContext, SumTerm<'_>)) -> SumWarnings {
        for FunctionSum { context, form } in self.sums {
            match form {
                SumForm::Sorted { sum, .. } => sum.into_terms(|term| take(&context, term)),
                SumForm::Tree(tree) => tree.into_terms(|term| take(&context, term)),
            }
        }
        self.warnings
    }
}

#[inline]
fn report(
    overflow: &mut OverflowFlag,
    context: &CallContext,
    term: SumTerm<'_>,
    names: &impl NameLookup,
    warnings: &mut Warnings,
) {
    if let Some(warning) = overflow.take_warning(context, names) {
        warnings.push(warning.at_order(term.input));
    }
}

impl ChecksumRule {
    #[inline]
    fn joins(self, body: &[FlatEntry]) -> bool {
        self == Self::JoinAll || (self == Self::JoinUnknown && flat::checksum(body) == 0)
    }
}

fn replace_checksum(body: &[FlatEntry], checksum: u64, out: &mut Vec<FlatEntry>) {
    out.clear();
    out.extend(BodyEntry::metadata(checksum, 0).map(|entry| FlatEntry::new(entry, 0)));
    out.extend(body.iter().skip_while(|entry| entry.is(EntryRole::Checksum)));
}

impl SumWarnings {
    pub fn include(&mut self, other: Self) {
        self.general.extend(other.general.into_vec());
        self.of_later_shapes.extend(other.of_later_shapes.into_vec());
    }

    /// Those that concern a result whose shapes `rules` have chosen, or which without any has them all.
    pub fn into_vec(mut self, rules: Option<&MergeRules>) -> Vec<Warning> {
        if rules.is_none_or(|rules| rules.exact || rules.shape_ranks.is_some()) {
            self.general.extend(self.of_later_shapes.into_vec());
        }
        self.general.into_vec()
    }
}

impl SumForm {
    #[inline]
    fn entries(&self) -> &[FlatEntry] {
        match self {
            Self::Sorted { sum, .. } => &sum.entries,
            Self::Tree(_) => &[],
        }
    }

    fn checksum(&self) -> u64 {
        match self {
            Self::Sorted { sum, .. } => flat::checksum(&sum.entries),
            Self::Tree(tree) => tree.checksum(),
        }
    }

    /// Leaves an overflow with the sweep, but returns one in a later shape.
    #[inline]
    fn add(&mut self, term: SumTerm<'_>, sweep: &mut Sweep) -> Result<OverflowFlag> {
        let overflows = match self {
            Self::Sorted { sum, excess_steps } => {
                check_length(sum.entries.len() + term.body.len())?;
                sweep.add(sum, term);
                *excess_steps += sum.entries.len().saturating_sub(STEPS_PER_ENTRY * (term.body.len() + SPARE_ENTRIES));
                // A conflict is reported at the end, when its amounts are known.
                let has_conflict = std::mem::take(&mut sweep.has_conflict);
                if !has_conflict && *excess_steps <= STEPS_PER_TREE_NODE * sum.entries.len() {
                    return Ok(OverflowFlag::default());
                }
                let mut tree = Box::new(TreeSum::new(sum));
                let overflows = tree.add(term, TermRemainder::LaterShapes);
                *self = Self::Tree(tree);
                overflows
            }
            Self::Tree(tree) => {
                check_length(tree.most_entries() + term.body.len())?;
                tree.add(term, TermRemainder::Everything)
            }
        };
        sweep.overflow.is_set |= overflows.in_first_shapes.is_set;
        Ok(overflows.in_later_shapes)
    }

    #[inline]
    fn held_bytes(&self) -> usize {
        match self {
            Self::Sorted { sum, .. } => sum.held_bytes(),
            Self::Tree(tree) => tree.held_bytes(),
        }
    }
}
