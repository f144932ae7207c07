//! Editing a finished sample profile.

use super::entry::{self, BodyEntry, EntryRole, FunctionBody, Position};
use super::names::{NameId, NameLookup};
use super::node::TopFunction;
use super::overflow::OverflowFlag;
use super::packed::{LookupRate, NameReader, PackedFunction, SpelledNames, functions_in, pack_node, retain_functions};
use super::profile::Profile;
use crate::diagnostic::{Result, Warning, Warnings};
use crate::edit::{Amount, Callee, Editable, Function};
use crate::profile::Weight;
use crate::profile::store::{Cells, LoadBuffer};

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
/// let serve = profile.function("serve")?.unwrap();
/// assert_eq!((profile.functions().len(), serve.total, serve.inlinees.len()), (1, 500, 0));
/// # Ok::<(), profweld::Error>(())
/// ```
impl Editable for Profile {
    fn visit(&self, mut visit: impl FnMut(Function<'_>)) -> Result<()> {
        SpelledNames::with(&self.names, |names| {
            self.functions.for_each(|loaded| {
                functions_in(loaded).for_each(|function| describe_function(function, names, &mut visit));
                Ok(())
            })
        })
    }

    fn retain(&mut self, keep: impl Fn(Function<'_>) -> bool + Sync) -> Result<Amount> {
        let (functions, removed) = SpelledNames::with(&self.names, |names| {
            retain_functions(self.functions.clone(), |removed: &mut Amount, function| {
                let stays = describe_function(function, names, &keep);
                if !stays {
                    *removed = *removed + Amount::of(function.totals().total);
                }
                stays
            })
        })?;
        self.replace_functions(functions);
        Ok(removed.into_iter().sum())
    }

    fn retain_callees(&mut self, keep: impl Fn(Callee, Function<'_>) -> bool + Sync) -> Result<Amount> {
        let (functions, removed) = SpelledNames::with(&self.names, |names| {
            self.edited(|removed: &mut Amount, function| {
                entry::retain(&mut function.entries, |_, entry| {
                    let callee = if entry.is(EntryRole::Inlinee) { Callee::Inlinee } else { Callee::CallTarget };
                    let is_callee = entry.name != NameId::NONE && !entry.is(EntryRole::Vtable);
                    let stays = !is_callee || describe(entry.name, entry.count, names, |called| keep(callee, called));
                    if !stays {
                        *removed = *removed + Amount::of(entry.count);
                    }
                    stays
                });
            })
        })?;
        self.replace_functions(functions);
        Ok(removed.into_iter().sum())
    }

    fn subtract(&mut self, other: &Self) -> Result<Amount> {
        if self.functions.records() == 0 || other.functions.records() == 0 {
            return Ok(Amount::default());
        }
        self.kind.variant().check_subtraction(other.kind.variant())?;
        // Matching the entries of two functions takes about as much again as holding them.
        let _workspace = self.functions.reserve_workers_with(2 * other.functions.workspace())?;
        let our_names = NameReader::new(&self.names, LookupRate::Frequent)?;
        let their_names = NameReader::new(&other.names, LookupRate::Frequent)?;
        let new_state = <(Amount, LoadBuffer)>::default;
        let (functions, lost) = self.functions.clone().rewrite(new_state, |(lost, buffer), cell, ours, packer| {
            let theirs: Vec<_> = functions_in(&other.functions.load([cell], buffer)?).collect();
            for function in functions_in(ours) {
                let Ok(place) = theirs.binary_search_by_key(&function.key(), |theirs| theirs.key()) else {
                    packer.pack(cell, 1, |out| out.extend_from_slice(function.bytes));
                    continue;
                };
                let mut function = function.to_node();
                *lost = *lost + subtract(&mut function, theirs[place].to_node(), [&our_names, &their_names]);
                pack_node(packer, &function);
            }
            Ok(true)
        })?;
        our_names.check()?;
        their_names.check()?;
        self.replace_functions(functions);
        Ok(lost.into_iter().map(|(lost, _)| lost).sum())
    }

    fn scale(&mut self, weight: Weight) -> Result<Vec<Warning>> {
        let (functions, overflows) = NameReader::with(&self.names, LookupRate::Rare, |names| {
            self.edited(|overflows: &mut Vec<Warning>, TopFunction { context, totals, entries }| {
                let mut overflow = OverflowFlag::default();
                let counts = entries.iter_mut().filter(|entry| !entry.is_metadata()).map(|entry| &mut entry.count);
                for count in counts.chain([&mut totals.total, &mut totals.head]) {
                    *count = overflow.weigh(*count, weight).round();
                }
                overflows.extend(overflow.take_warning(context, names));
            })
        })?;
        self.replace_functions(functions);
        let mut warnings = Warnings::default();
        warnings.extend(overflows.into_iter().flatten());
        Ok(warnings.into_vec())
    }

    fn amount(&self) -> Result<Amount> {
        Ok(Amount { functions: self.functions.records() as u64, total: self.total()? })
    }
}

impl Profile {
    /// The functions as `edit` leaves them, and the states that it worked with.
    fn edited<S: Default + Send>(&self, edit: impl Fn(&mut S, &mut TopFunction) + Sync) -> Result<(Cells, Vec<S>)> {
        self.functions.clone().rewrite(S::default, |state, _, loaded, packer| {
            for mut function in functions_in(loaded).map(PackedFunction::to_node) {
                edit(state, &mut function);
                pack_node(packer, &function);
            }
            Ok(true)
        })
    }

    fn replace_functions(&mut self, functions: Cells) {
        self.functions = functions;
        self.by_name.take();
    }
}

/// Shows a function or a callee to an edit, under its name if any input has spelled it.
#[inline]
fn describe<T>(id: NameId, total: u64, names: &SpelledNames, take: impl FnOnce(Function<'_>) -> T) -> T {
    names
        .reader_of(id)
        .with_name(id, |name, md5| take(Function { name: name.spelling(), md5, context: 0, total, is_marked: false }))
}

fn describe_function<T>(function: PackedFunction<'_>, names: &SpelledNames, take: impl FnOnce(Function<'_>) -> T) -> T {
    let context = function.key()[1];
    describe(function.name(), function.totals().total, names, |described| take(Function { context, ..described }))
}

/// Takes `theirs` from `ours`, and says how much that was.
fn subtract(ours: &mut TopFunction, theirs: TopFunction, [our_names, their_names]: [&NameReader; 2]) -> Amount {
    if !is_same_shape(ours.body(), theirs.body()) {
        return Amount::default();
    }
    // What is taken leaves their function too, since a name and its MD5 can be two entries here and one there.
    let mut left = theirs;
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
                let inner = |entries: &[BodyEntry], at: usize| at + 1..at + 1 + entries[at].length();
                let our_inner = inner(&ours.entries, at);
                let their_inner = inner(&left.entries, their_at);
                if !is_same_shape(
                    FunctionBody(&ours.entries[our_inner.clone()]),
                    FunctionBody(&left.entries[their_inner.clone()]),
                ) {
                    continue;
                }
                let entry = &mut ours.entries[at];
                if take(&mut entry.count, &mut left.entries[their_at].count) {
                    has_lost = true;
                    is_emptied[at] = entry.count == 0 && entry.name != NameId::NONE && !entry.is(EntryRole::Inlinee);
                }
                if !our_inner.is_empty() {
                    levels.push((our_inner, their_inner));
                }
            }
        }
    }
    entry::retain(&mut ours.entries, |at, _| !is_emptied[at]);
    if has_lost { Amount::of(total_before - ours.totals.total) } else { Amount::default() }
}

/// A checksum of 0 says only that the shape is not known.
fn is_same_shape(ours: FunctionBody<'_>, theirs: FunctionBody<'_>) -> bool {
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
fn by_md5(entries: &[BodyEntry], level: std::ops::Range<usize>, names: &NameReader) -> Vec<(SharedKey, usize)> {
    let mut keyed = Vec::new();
    let mut at = level.start;
    for (entry, inner) in FunctionBody(&entries[level]) {
        let md5 = (entry.name != NameId::NONE).then(|| names.md5(entry.name));
        if !entry.is_metadata() {
            keyed.push(((entry.role_number(), entry.position(), md5), at));
        }
        at += 1 + inner.size();
    }
    keyed.sort_unstable();
    keyed
}
