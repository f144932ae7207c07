//! What adding records leaves for the warnings of a merge.

use std::collections::BTreeMap;

use crate::diagnostic::{Warning, WarningKind, Warnings};
use crate::instr::origin::{Origin, Source};

#[derive(Clone, Default)]
pub(in crate::instr::accumulate) struct Notes {
    /// The names of the inputs that were first with some record; no other can be in a conflict.
    inputs: BTreeMap<u64, String>,
    pub warnings: Warnings,
}

impl Notes {
    pub fn name_input(&mut self, source: Source<'_>) {
        self.inputs.entry(source.origin.input).or_insert_with(|| source.name.to_owned());
    }

    /// A finding about the record of `function` that came from `origin`.
    pub fn warning(&self, kind: WarningKind, message: &str, function: &[u8], origin: Origin) -> Warning {
        let input = self.inputs.get(&origin.input).map_or("", String::as_str);
        Warning::new(kind, message).in_input(input, origin.input).in_function(function)
    }

    /// For an input that has been named.
    pub fn note_overflow(&mut self, function: &[u8], origin: Origin) {
        self.warnings.push(self.warning(WarningKind::Overflow, "counter overflow", function, origin));
    }

    pub fn note_overflow_in(&mut self, function: &[u8], source: Source<'_>) {
        self.name_input(source);
        self.note_overflow(function, source.origin);
    }

    pub fn absorb(&mut self, other: Self, shift: u64) {
        self.inputs.extend(other.inputs.into_iter().map(|(order, name)| (order + shift, name)));
        self.warnings.extend(other.warnings.into_vec());
    }
}
