//! The edits of a finished instrumentation profile, each a pass over its cells.

use hashbrown::{HashMap, HashSet};

use super::kind::{Kind, Stated};
use super::marker::MAX_COUNT;
use super::packed::passes::{LoadedRecords, for_each_name, names_with_hashes};
use super::packed::record::{NamedRecords, PackRecords, Unpacker, cell_of};
use super::profile::Profile;
use super::record::RecordRef;
use super::values::{ValueEntry, ValueKind, Values};
use super::write::selection::WriteOptions;
use crate::diagnostic::{Error, Result, Warning, WarningKind, Warnings};
use crate::edit::{Amount, Callee, Editable, Function};
use crate::profile::Weight;
use crate::profile::store::{CELLS, LoadBuffer, Loaded, Packer};

/// Each round of filtering call targets rewrites the profile, so a round may hold this many bytes however low the limit
/// is.
const SMALLEST_ROUND: usize = 256 << 10;

/// A name with all its records, as an edit sees it.
fn function_of<'a>(name: NamedRecords<'a>, unpacker: &mut Unpacker) -> Function<'a> {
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

fn is_call(entry: &ValueEntry) -> bool {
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

    /// Shows `note` the target of every call, on all threads, and returns the states that it worked with.
    fn fold_calls<S: Default + Send>(&self, note: impl Fn(&mut S, u64) + Sync) -> Result<Vec<S>> {
        self.cells.scan(S::default, |state, cell| {
            let mut unpacker = Unpacker::default();
            for packed in cell.records().filter(|record| record.has_extras()) {
                let entries = unpacker.unpack(packed).extras().values.entries();
                entries.iter().filter(|entry| is_call(entry)).for_each(|entry| note(state, entry.value));
            }
            Ok(())
        })
    }

    /// Removes the calls for which `keep` is false, among those to the targets whose hashes are `in_round`.
    fn retain_targets(
        &mut self,
        in_round: impl Fn(u64) -> bool + Sync,
        keep: impl Fn(Callee, Function<'_>) -> bool + Sync,
    ) -> Result<Amount> {
        let called =
            self.fold_calls(|called: &mut HashSet<u64>, hash| called.extend(in_round(hash).then_some(hash)))?;
        let names = names_with_hashes(&self.cells, &called.into_iter().flatten().collect(), |_| true)?;
        let removed = self.edit_records(|removed: &mut Amount, _, record| {
            let Some(extras) = &mut record.extras else { return };
            extras.values.retain(|entry| {
                let name = names.get(&entry.value).map(Vec::as_slice);
                let target = Function { name, md5: entry.value, context: 0, total: entry.count, is_marked: false };
                let is_kept = !is_call(entry) || !in_round(entry.value) || keep(Callee::CallTarget, target);
                if !is_kept {
                    *removed = *removed + Amount::of(entry.count);
                }
                is_kept
            });
        })?;
        Ok(removed.into_iter().sum())
    }

    /// Lets `edit` change the counters and extras of every record of every name, in the unpacker that it is given.
    pub(super) fn edit_records<S: Default + Send>(
        &mut self,
        edit: impl Fn(&mut S, NamedRecords<'_>, &mut Unpacker) + Sync,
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
        for_each_name(&self.cells, |name| visit(function_of(name, &mut unpacker)))
    }

    fn retain(&mut self, keep: impl Fn(Function<'_>) -> bool + Sync) -> Result<Amount> {
        let removed = self.rewrite(|removed: &mut Amount, _, cell, packer| {
            let mut unpacker = Unpacker::default();
            for name in cell.names() {
                match function_of(name, &mut unpacker) {
                    function if keep(function) => packer.copy_name(name, cell_of(name.hash())),
                    function => *removed = *removed + Amount::of(function.total),
                }
            }
            Ok(())
        });
        removed.map(|removed| removed.into_iter().sum())
    }

    fn retain_callees(&mut self, keep: impl Fn(Callee, Function<'_>) -> bool + Sync) -> Result<Amount> {
        // The names of the targets are held while their calls are judged, so a large profile takes several rounds.
        let calls: usize = self.fold_calls(|calls: &mut usize, _| *calls += 1)?.into_iter().sum();
        let bytes_per_name = 128 + self.cells.bytes() / self.cells.records().max(1);
        let name_bytes = calls.min(2 * self.cells.records()) * bytes_per_name;
        let budget = self.cells.budget().clone();
        let rounds = name_bytes.div_ceil(budget.largest_buffer().max(SMALLEST_ROUND)).min(CELLS);
        let _names = budget.overdraw(name_bytes / rounds.max(1));
        let unedited = self.cells.clone();
        let mut removed = Amount::default();
        for round in 0..rounds {
            match self.retain_targets(|hash| cell_of(hash) % rounds == round, &keep) {
                Ok(amount) => removed = removed + amount,
                Err(error) => {
                    self.cells = unedited;
                    return Err(error);
                }
            }
        }
        Ok(removed)
    }

    fn subtract(&mut self, other: &Self) -> Result<Amount> {
        if self.cells.records() == 0 || other.cells.records() == 0 {
            return Ok(Amount::default());
        }
        self.kind().variant(Stated::Fully).check_subtraction(other.kind().variant(Stated::Fully))?;
        if self.kind().contains(Kind::BYTE_COVERAGE) {
            return Err(Error::usage(
                "single-byte coverage says only whether a block ran, so nothing can be subtracted",
            ));
        }
        let taken = self.rewrite(|(taken, buffer): &mut (Amount, LoadBuffer), number, cell, packer| {
            let theirs = other.cells.load([number], buffer)?;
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

/// Subtracts a record of the same shape, and returns by how much the counters fell.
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
        let key = |entry: &ValueEntry| (entry.site, entry.value);
        while theirs.next_if(|next| key(next) < key(entry)).is_some() {}
        let Some(taken) = theirs.next_if(|next| key(next) == key(entry)) else { return true };
        entry.count = entry.count.saturating_sub(taken.count);
        entry.count != 0
    });
}
