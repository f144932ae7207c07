//! What inputs tell beside their records: their kinds, releases, programs and vtables.
//!
//! None of it depends on the order of the inputs, and most inputs tell nothing new.

use std::collections::BTreeSet;

use super::checked::CheckedCounts;
use crate::diagnostic::Warnings;
use crate::instr::kind::Kind;
use crate::instr::provenance::InputVersions;
use crate::instr::read::contents::Contents;
use crate::profile::{Input, Property, Release, Variant, Weight};

/// The kinds, build ids and vtable names of all the inputs so far.
#[derive(Clone, Default)]
pub(in crate::instr) struct MergeFacts {
    /// One for each distinct way in which inputs were made.
    encodings: Vec<InputEncoding>,
    pub binary_ids: BTreeSet<Vec<u8>>,
    pub vtable_names: BTreeSet<Vec<u8>>,
    pub warnings: Warnings,
}

/// All that one input contributes to the kind and the release of the output.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::instr) struct InputEncoding {
    kind: Kind,
    /// The variant of its records, if it has any.
    variant: Option<Variant>,
    /// For a raw or an indexed profile, the oldest release that writes its version.
    release: Option<Release>,
    raw_version: Option<u32>,
    /// Whether it has counts, and a weight that is not whole.
    has_fractions: bool,
}

impl InputEncoding {
    pub(super) fn of(counts: &CheckedCounts<'_>, weight: Weight) -> Self {
        let contents = &counts.contents;
        Self {
            kind: contents.kind,
            variant: counts.has_records().then(|| contents.variant()),
            release: contents.oldest_release(),
            raw_version: contents.dumps.iter().map(|dump| dump.version).max(),
            has_fractions: counts.has_records() && weight.as_whole().is_none(),
        }
    }

    /// The encoding of records that a caller adds directly. Flags that clash with nothing come without a variant.
    pub fn direct(kind: Kind, variant: Option<Variant>) -> Self {
        Self { kind, variant, release: None, raw_version: None, has_fractions: false }
    }

    /// For a raw heap profile, whose release the heap data knows.
    pub(super) fn of_raw_heap() -> Self {
        Self { release: Some(Release::at_least(0)), ..Self::direct(Kind::default(), None) }
    }
}

impl MergeFacts {
    /// Whether these facts already have all that an input would add.
    pub(super) fn know(&self, encoding: InputEncoding, contents: &Contents<'_>) -> bool {
        self.encodings.contains(&encoding)
            && contents.warnings.is_empty()
            && contents.binary_ids.iter().all(|id| self.binary_ids.contains(id))
            && contents.vtable_names.iter().all(|name| self.vtable_names.contains(name))
    }

    pub(super) fn learn(&mut self, encoding: InputEncoding, contents: &mut Contents<'_>, input: &Input<'_>) {
        self.note(encoding);
        self.binary_ids.extend(contents.binary_ids.drain(..));
        self.vtable_names.extend(contents.vtable_names.drain(..));
        self.warnings.extend(contents.warnings.drain(..).map(|warning| warning.in_input(input.name, input.order)));
    }

    pub fn note(&mut self, encoding: InputEncoding) {
        if !self.encodings.contains(&encoding) {
            self.encodings.push(encoding);
        }
    }

    pub(super) fn absorb(&mut self, other: Self) {
        other.encodings.into_iter().for_each(|encoding| self.note(encoding));
        self.binary_ids.extend(other.binary_ids);
        self.vtable_names.extend(other.vtable_names);
        self.warnings.extend(other.warnings.into_vec());
    }

    /// The flags of the output. An input without records cannot change what the counts of others mean.
    pub(super) fn kind(&self) -> Kind {
        let records =
            self.encodings.iter().filter_map(|encoding| encoding.variant).fold(Variant::default(), Variant::union);
        let settled = [
            (Property::FrontEnd, Kind::IR | Kind::CONTEXT_SENSITIVE | Kind::LOOP_ENTRIES),
            (Property::Counts, Kind::BYTE_COVERAGE | Kind::ENTRY_ONLY),
            (Property::DefaultLayout, Kind::ENTRY_FIRST),
        ];
        let settled = settled.into_iter().filter(|&(property, _)| records.has(property));
        let settled = settled.fold(Kind::default(), |all, (_, flags)| all | flags);
        let flags_of = |encoding: &InputEncoding| {
            if encoding.variant.is_some() { encoding.kind } else { encoding.kind.without(settled) }
        };
        self.encodings.iter().map(flags_of).fold(Kind::default(), |all, flags| all | flags)
    }

    pub(super) fn has_fractions(&self) -> bool {
        self.encodings.iter().any(|encoding| encoding.has_fractions)
    }

    /// What the versions of the inputs tell of the releases that made them.
    pub(super) fn versions(&self) -> InputVersions {
        let has_records = self.encodings.iter().any(|encoding| encoding.variant.is_some());
        let deciding = || self.encodings.iter().filter(|encoding| encoding.variant.is_some() || !has_records);
        InputVersions {
            binary: deciding().filter_map(|encoding| encoding.release).max(),
            has_text: deciding().any(|encoding| encoding.release.is_none()),
            newest_raw: self.encodings.iter().filter_map(|encoding| encoding.raw_version).max(),
        }
    }
}
