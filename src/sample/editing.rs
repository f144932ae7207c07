//! Editing a finished sample profile.

use hashbrown::HashMap;
use rayon::prelude::*;

use super::entry::{self, Body, Entry, Position, Role};
use super::findings::Findings;
use super::names::{Lookup, NameId, Names};
use super::node::Node;
use super::profile::Profile;
use crate::diagnostic::{Result, Warning, Warnings};
use crate::edit::{Amount, Callee, Editable, Function};
use crate::profile::{Unrounded, Weight};

/// ```
/// use profweld::edit::{Callee, Editable};
/// use profweld::sample::{MergeOptions, Merger};
///
/// let read = |text: &str| {
///     let mut merger = Merger::new(MergeOptions::default());
///     merger.add_bytes("host", text.as_bytes(), 1).and_then(|()| merger.finish())
/// };
/// let mut profile = read("serve:1000:0\n 1: 996\n 2: log:4\n  1: 4\nstart:50:1\n 1: 50\n")?;
/// profile.subtract(&read("start:50:1\n 1: 50\n")?)?;
/// profile.retain(|function| function.total > 0)?;
/// profile.retain_callees(|callee, function| callee != Callee::Inlinee || function.total >= 10)?;
/// profile.scale("0.5".parse()?)?;
///
/// let serve = profile.function("serve").unwrap();
/// assert_eq!((profile.functions().len(), serve.total, serve.inlinees.len()), (1, 500, 0));
/// # Ok::<(), profweld::Error>(())
/// ```
impl Editable for Profile {
    fn visit(&self, visit: impl FnMut(Function<'_>)) -> Result<()> {
        let describer = Describer::new(&self.names);
        self.functions.iter().map(|node| describer.function(node)).for_each(visit);
        Ok(())
    }

    fn retain(&mut self, keep: impl Fn(Function<'_>) -> bool + Sync) -> Result<Amount> {
        let describer = Describer::new(&self.names);
        let (kept, removed): (Vec<_>, Vec<_>) =
            std::mem::take(&mut self.functions).into_par_iter().partition(|node| keep(describer.function(node)));
        self.functions = kept;
        self.by_name.take();
        Ok(removed.iter().map(|node| Amount::of(node.totals.total)).sum())
    }

    fn retain_callees(&mut self, keep: impl Fn(Callee, Function<'_>) -> bool + Sync) -> Result<Amount> {
        let describer = Describer::new(&self.names);
        let removed = self.functions.par_iter_mut().map(|node| {
            let mut removed = Amount::default();
            entry::retain(&mut node.entries, |_, entry| {
                let callee = if entry.is(Role::Inlinee) { Callee::Inlinee } else { Callee::CallTarget };
                let is_callee = entry.name != NameId::NONE && !entry.is(Role::Vtable);
                let stays = !is_callee || keep(callee, describer.describe(entry.name, entry.count));
                if !stays {
                    removed = removed + Amount::of(entry.count);
                }
                stays
            });
            removed
        });
        Ok(removed.sum())
    }

    fn subtract(&mut self, other: &Self) -> Result<Amount> {
        if self.functions.is_empty() || other.functions.is_empty() {
            return Ok(Amount::default());
        }
        self.kind.variant().check_subtraction(other.kind.variant())?;
        let theirs: HashMap<_, _> = other.functions.iter().map(|node| (node.context.key, node)).collect();
        let names = [&*self.names, &*other.names];
        let lost =
            self.functions.par_iter_mut().filter_map(|node| subtract(node, theirs.get(&node.context.key)?, names));
        let lost = lost.sum();
        self.restore_order();
        Ok(lost)
    }

    fn scale(&mut self, weight: Weight) -> Result<Vec<Warning>> {
        let overflows = self.functions.par_iter_mut().flat_map_iter(|Node { context, totals, entries }| {
            let mut findings = Findings::default();
            let mut found = Vec::new();
            let counts = entries.iter_mut().filter(|entry| !entry.is_metadata()).map(|entry| &mut entry.count);
            for count in counts.chain([&mut totals.total, &mut totals.head]) {
                let mut scaled = Unrounded::default();
                findings.add_unrounded(&mut scaled, weight.scale(*count));
                *count = scaled.round();
            }
            findings.report(context, &*self.names, &mut found);
            found
        });
        let mut warnings = Warnings::default();
        warnings.extend(overflows.collect::<Vec<_>>());
        self.restore_order();
        Ok(warnings.into_vec())
    }
}

impl Profile {
    fn restore_order(&mut self) {
        self.functions.par_sort_unstable_by(Node::output_order);
        self.by_name.take();
    }
}

/// Shows functions to an edit, each under its name if any input has spelled it.
struct Describer<'a> {
    names: &'a Names,
    spelled_ids: Vec<NameId>,
}

impl<'a> Describer<'a> {
    fn new(names: &'a Names) -> Self {
        Self { names, spelled_ids: names.spelled_ids() }
    }

    fn describe(&self, id: NameId, total: u64) -> Function<'a> {
        let name = self.names.get(self.spelled_ids[id.index()]).spelling();
        Function { name, md5: self.names.md5(id), context: 0, total, is_marked: false }
    }

    fn function(&self, node: &Node) -> Function<'a> {
        Function { context: node.context.key[1], ..self.describe(node.context.name(), node.totals.total) }
    }
}

/// Takes `theirs` from `ours`, and says how much that was if it changed anything.
fn subtract(ours: &mut Node, theirs: &Node, [our_names, their_names]: [&Names; 2]) -> Option<Amount> {
    if !is_same_shape(ours.body(), theirs.body()) {
        return None;
    }
    // What is taken leaves the copy too, since a name and its MD5 can be two entries here and one there.
    let mut left = theirs.clone();
    let total_before = ours.totals.total;
    let mut has_lost =
        take(&mut ours.totals.total, &mut left.totals.total) | take(&mut ours.totals.head, &mut left.totals.head);
    let mut is_emptied = vec![false; ours.entries.len()];
    let mut levels = vec![(0..ours.entries.len(), 0..left.entries.len())];
    while let Some((our_level, their_level)) = levels.pop() {
        let their_entries = by_md5(&left.entries, their_level, their_names);
        for (key, at) in by_md5(&ours.entries, our_level, our_names) {
            let from_first = &their_entries[their_entries.partition_point(|(their_key, _)| *their_key < key)..];
            for &(_, their_at) in from_first.iter().take_while(|(their_key, _)| *their_key == key) {
                let inner = |entries: &[Entry], at: usize| at + 1..at + 1 + entries[at].length();
                let our_inner = inner(&ours.entries, at);
                let their_inner = inner(&left.entries, their_at);
                if !is_same_shape(Body(&ours.entries[our_inner.clone()]), Body(&left.entries[their_inner.clone()])) {
                    continue;
                }
                let entry = &mut ours.entries[at];
                if take(&mut entry.count, &mut left.entries[their_at].count) {
                    has_lost = true;
                    is_emptied[at] = entry.count == 0 && entry.name != NameId::NONE && !entry.is(Role::Inlinee);
                }
                levels.extend((!our_inner.is_empty()).then_some((our_inner, their_inner)));
            }
        }
    }
    entry::retain(&mut ours.entries, |at, _| !is_emptied[at]);
    has_lost.then(|| Amount::of(total_before - ours.totals.total))
}

/// A checksum of 0 says only that the shape is not known.
fn is_same_shape(ours: Body<'_>, theirs: Body<'_>) -> bool {
    ours.checksum() == theirs.checksum() || ours.checksum() == 0 || theirs.checksum() == 0
}

/// Takes from both as much as the smaller has, and says whether that was anything.
fn take(ours: &mut u64, theirs: &mut u64) -> bool {
    let taken = (*ours).min(*theirs);
    *ours -= taken;
    *theirs -= taken;
    taken != 0
}

/// What an entry is known by in any profile.
type SharedKey = (u32, Position, Option<u64>);

/// The counted entries of a level, each with its index, in the order of their keys.
fn by_md5(entries: &[Entry], level: std::ops::Range<usize>, names: &Names) -> Vec<(SharedKey, usize)> {
    let mut keyed = Vec::new();
    let mut at = level.start;
    for (entry, inner) in Body(&entries[level]) {
        let md5 = (entry.name != NameId::NONE).then(|| names.md5(entry.name));
        keyed.extend((!entry.is_metadata()).then_some(((entry.role_number(), entry.position(), md5), at)));
        at += 1 + inner.size();
    }
    keyed.sort_unstable();
    keyed
}
