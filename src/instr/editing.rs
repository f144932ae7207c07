//! The edits of a finished instrumentation profile, each a pass over its cells.

use hashbrown::{HashMap, HashSet};

use super::kind::{Kind, Kinds, Stated};
use super::profile::Profile;
use super::record::{MAX_COUNT, RecordRef};
use super::selection::WriteOptions;
use super::store::{Loaded, Name, Packer, Unpacker, cell_of};
use super::values::{Entry, ValueKind, Values};
use crate::diagnostic::{Error, Result, Warning, WarningKind, Warnings};
use crate::edit::{Amount, Callee, Editable, Function};
use crate::profile::Weight;

/// A name with all its records, as an edit sees it.
fn function_of<'a>(name: Name<'a>, unpacker: &mut Unpacker) -> Function<'a> {
    let mut total = 0;
    let mut is_marked = false;
    for packed in name.records().filter(|record| !record.is_idle()) {
        let record = unpacker.unpack(packed);
        total += record.total();
        is_marked = is_marked || record.is_pseudo();
    }
    let total = total.try_into().unwrap_or(u64::MAX);
    Function { name: Some(name.text()), md5: name.hash(), context: 0, total, is_marked }
}

fn is_call(entry: &Entry) -> bool {
    entry.site.is(ValueKind::CallTarget) && entry.value != 0
}

impl Profile {
    /// The size of the output if it held only the functions that `keep` chooses.
    pub(crate) fn written_size(
        &self,
        options: &WriteOptions,
        keep: impl Fn(Function<'_>) -> bool + Sync,
    ) -> Result<u64> {
        self.size_with(options, &|name| keep(function_of(name, &mut Unpacker::default())))
    }

    /// Packs each cell anew. The old cells stay until all is done, so a failure changes nothing.
    fn rewrite<S: Default + Send>(
        &mut self,
        change: impl Fn(&mut S, usize, &Loaded<'_>, &mut Packer) -> Result<()> + Sync,
    ) -> Result<Vec<S>> {
        let change = |state: &mut S, cell, records: &Loaded<'_>, packer: &mut Packer| {
            change(state, cell, records, packer).map(|()| true)
        };
        let (cells, states) = self.cells.clone().rewrite(S::default, change)?;
        self.cells = cells;
        Ok(states)
    }

    /// Lets `edit` change the counters and extras of every record of every name, in the unpacker that it is given.
    pub(super) fn edit_records<S: Default + Send>(
        &mut self,
        edit: impl Fn(&mut S, Name<'_>, &mut Unpacker) + Sync,
    ) -> Result<Vec<S>> {
        self.rewrite(|state, _, cell, packer| {
            let mut unpacker = Unpacker::default();
            for name in cell.names() {
                for packed in name.records() {
                    unpacker.unpack(packed);
                    edit(state, name, &mut unpacker);
                    packer.push(&unpacker.current(packed), &packed.arrival());
                }
            }
            Ok(())
        })
    }
}

impl Editable for Profile {
    fn visit(&self, mut visit: impl FnMut(Function<'_>)) -> Result<()> {
        let mut unpacker = Unpacker::default();
        self.cells.for_each_name(|name| visit(function_of(name, &mut unpacker)))
    }

    fn retain(&mut self, keep: impl Fn(Function<'_>) -> bool + Sync) -> Result<Amount> {
        let removed = self.rewrite(|removed: &mut Amount, _, cell, packer| {
            let mut unpacker = Unpacker::default();
            for name in cell.names() {
                match function_of(name, &mut unpacker) {
                    function if keep(function) => packer.copy(name, cell_of(name.hash())),
                    function => *removed = *removed + Amount::of(function.total),
                }
            }
            Ok(())
        });
        removed.map(|removed| removed.into_iter().sum())
    }

    fn retain_callees(&mut self, keep: impl Fn(Callee, Function<'_>) -> bool + Sync) -> Result<Amount> {
        let called = self.cells.scan(HashSet::<u64>::new, |called, cell| {
            let mut unpacker = Unpacker::default();
            for packed in cell.records().filter(|record| record.has_extras()) {
                called.extend(
                    unpacker
                        .unpack(packed)
                        .extras()
                        .values
                        .entries()
                        .iter()
                        .filter(|entry| is_call(entry))
                        .map(|entry| entry.value),
                );
            }
            Ok(())
        })?;
        let names = self.cells.names_of(&called.into_iter().flatten().collect(), |_| true)?;
        let removed = self.edit_records(|removed: &mut Amount, _, record| {
            let mut keeps = |entry: &mut Entry| {
                let name = names.get(&entry.value).map(Vec::as_slice);
                let target = Function { name, md5: entry.value, context: 0, total: entry.count, is_marked: false };
                let is_kept = !is_call(entry) || keep(Callee::CallTarget, target);
                *removed = *removed + if is_kept { Amount::default() } else { Amount::of(entry.count) };
                is_kept
            };
            record.extras.iter_mut().for_each(|extras| extras.values.retain(&mut keeps));
        });
        removed.map(|removed| removed.into_iter().sum())
    }

    fn subtract(&mut self, other: &Self) -> Result<Amount> {
        if self.cells.records() == 0 || other.cells.records() == 0 {
            return Ok(Amount::default());
        }
        let mut kinds = Kinds::default();
        for (order, (profile, name)) in (0..).zip([(&*self, "the sum"), (other, "the profile to subtract")]) {
            kinds.admit(&[profile.kind()], Stated::Fully, (order, name), false).map_err(Error::without_remedy)?;
        }
        if self.kind().contains(Kind::BYTE_COVERAGE) {
            return Err(Error::usage(
                "single-byte coverage says only whether a block ran, so nothing can be subtracted",
            ));
        }
        let taken = self.rewrite(|(taken, buffer): &mut (Amount, Vec<u8>), number, cell, packer| {
            let theirs = other.cells.load([number].into_iter(), buffer)?;
            let theirs: HashMap<_, _> =
                theirs.records().map(|record| ((record.name(), record.hash()), record)).collect();
            let mut unpacker = Unpacker::default();
            let mut their_unpacker = Unpacker::default();
            for name in cell.names() {
                let mut fall = 0;
                for packed in name.records() {
                    unpacker.unpack(packed);
                    let theirs =
                        theirs.get(&(packed.name(), packed.hash())).map(|&theirs| their_unpacker.unpack(theirs));
                    let ours = unpacker.current(packed);
                    if let Some(theirs) = theirs.filter(|theirs| theirs.shape() == ours.shape() && !ours.is_pseudo()) {
                        fall += subtract_record(&mut unpacker, &theirs);
                    }
                    packer.push(&unpacker.current(packed), &packed.arrival());
                }
                *taken = *taken + Amount { functions: (fall != 0).into(), total: fall };
            }
            Ok(())
        });
        taken.map(|taken| taken.into_iter().map(|(taken, _)| taken).sum())
    }

    fn scale(&mut self, weight: Weight) -> Result<Vec<Warning>> {
        if weight == Weight::ONE || self.kind().contains(Kind::BYTE_COVERAGE) {
            return Ok(Vec::new());
        }
        let overflows = self.edit_records(|overflows: &mut Warnings, name, record| {
            if record.current(name.first).is_pseudo() {
                return;
            }
            let mut overflowed = false;
            let mut scale = |count: u64, most: u64| {
                let scaled = weight.scale(count);
                overflowed |= scaled.is_saturated() || scaled.round() > most;
                scaled.round().min(most)
            };
            record.counters.iter_mut().for_each(|count| count.set(scale(count.get(), MAX_COUNT)));
            record.extras.iter_mut().for_each(|extras| extras.values.map_counts(|count| scale(count, u64::MAX)));
            overflows.extend(
                overflowed.then(|| Warning::new(WarningKind::Overflow, "counter overflow").in_function(name.text())),
            );
        })?;
        let mut warnings = Warnings::default();
        warnings.extend(overflows.into_iter().flat_map(Warnings::into_vec));
        warnings.extend(weight.as_whole().is_none().then(|| self.sections.warning_of_fractions()).flatten());
        Ok(warnings.into_vec())
    }
}

/// Returns by how much the counters fell. The two have one shape.
fn subtract_record(ours: &mut Unpacker, theirs: &RecordRef<'_>) -> u128 {
    let mut fall = 0;
    for (count, taken) in ours.counters.iter_mut().zip(theirs.counts()) {
        fall += u128::from(taken.min(count.get()));
        count.set(count.get().saturating_sub(taken));
    }
    if let Some(extras) = &mut ours.extras {
        subtract_values(&mut extras.values, theirs.extras().values.clone());
    }
    fall
}

/// Equal values pair up by rank, as they do in a merge.
fn subtract_values(ours: &mut Values, mut theirs: Values) {
    ours.sort();
    theirs.sort();
    let mut theirs = theirs.entries().iter().peekable();
    ours.retain(|entry| {
        let key = |entry: &Entry| (entry.site, entry.value);
        while theirs.next_if(|next| key(next) < key(entry)).is_some() {}
        let Some(taken) = theirs.next_if(|next| key(next) == key(entry)) else { return true };
        entry.count = entry.count.saturating_sub(taken.count);
        entry.count != 0
    });
}
