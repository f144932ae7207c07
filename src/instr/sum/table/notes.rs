//! What adding records leaves for the warnings of a merge.

use std::collections::BTreeMap;

use crate::diagnostic::{Warning, WarningKind, Warnings};
use crate::instr::origin::{Origin, RecordSource};
use crate::instr::record::RecordRef;

#[derive(Clone, Default)]
pub(in crate::instr::sum) struct InputNotes {
    /// The names of the inputs that were first with some record; no other can be in a conflict.
    inputs: BTreeMap<u64, String>,
    pub warnings: Warnings,
    /// The name hashes of the functions that have overflowed.
    pub overflowed: hashbrown::HashSet<u64>,
}

impl InputNotes {
    pub fn name_input(&mut self, source: RecordSource<'_>) {
        self.inputs.entry(source.origin.input).or_insert_with(|| source.name.to_owned());
    }

    /// A finding about the record of `function` that came from `origin`.
    pub fn warning(&self, kind: WarningKind, message: &str, function: &[u8], origin: Origin) -> Warning {
        let input = self.inputs.get(&origin.input).map_or("", String::as_str);
        Warning::new(kind, message).in_input(input, origin.input).in_function(function)
    }

    pub fn overflow_warning(&self, function: &[u8], origin: Origin) -> Warning {
        self.warning(WarningKind::Overflow, "counter overflow", function, origin)
    }

    /// Records an overflow. The name of its input must have been noted before.
    pub fn note_overflow(&mut self, record: &RecordRef<'_>, origin: Origin) {
        self.overflowed.insert(record.name_hash);
        self.warnings.push(self.overflow_warning(record.name, origin));
    }

    pub fn note_overflow_in(&mut self, record: &RecordRef<'_>, source: RecordSource<'_>) {
        self.name_input(source);
        self.note_overflow(record, source.origin);
    }

    pub fn absorb(&mut self, other: Self, shift: u64) {
        self.overflowed.extend(other.overflowed);
        self.inputs.extend(other.inputs.into_iter().map(|(order, name)| (order + shift, name)));
        self.warnings.extend(other.warnings.into_vec());
    }
}
