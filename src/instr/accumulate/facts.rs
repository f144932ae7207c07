//! What inputs tell beside their records: their kinds, programs and vtables. Most tell nothing new.

use std::collections::BTreeSet;

use crate::diagnostic::{Result, Warning, Warnings};
use crate::instr::contents::Contents;
use crate::instr::kind::{Kind, Kinds, Stated};
use crate::profile::{Input, Release};

/// What all the inputs so far have told.
#[derive(Clone, Default)]
pub(in crate::instr) struct Facts {
    pub kinds: Kinds,
    pub binary_ids: BTreeSet<Vec<u8>>,
    pub vtable_names: BTreeSet<Vec<u8>>,
    /// The newest version among the raw inputs.
    pub raw_version: Option<u32>,
    /// The oldest release that writes the encodings of all inputs.
    pub oldest_input: Option<Release>,
    /// Whether some counts came with a weight that is not whole.
    pub has_fractions: bool,
    pub warnings: Warnings,
    /// Those of the inputs that have been admitted.
    signatures: Vec<Signature>,
}

/// All that decides whether an input suits the others, and what it makes of the output's kind and release.
#[derive(Clone, PartialEq)]
pub(super) struct Signature {
    /// That of the whole comes first.
    kinds: Vec<Kind>,
    stated: Stated,
    has_records: bool,
    has_traces: bool,
    raw_version: Option<u32>,
    oldest_release: Release,
}

/// What one input tells that was not known when it was read.
pub(super) struct News {
    name: String,
    order: u64,
    signature: Option<Signature>,
    binary_ids: Vec<Vec<u8>>,
    vtable_names: Vec<Vec<u8>>,
    warnings: Vec<Warning>,
}

impl Signature {
    pub fn of(contents: &Contents<'_>, has_records: bool) -> Self {
        Self {
            kinds: contents.kinds(),
            stated: contents.stated,
            has_records,
            has_traces: !contents.traces.traces.is_empty(),
            raw_version: contents.dumps.iter().map(|dump| dump.version).max(),
            oldest_release: contents.oldest_release(),
        }
    }

    /// Notes it in `kinds`, or refuses it and leaves them as they were.
    fn admit(&self, kinds: &mut Kinds, order: u64, name: &str, allow_mixed: bool) -> Result<()> {
        if self.has_records {
            kinds.admit(&self.kinds, self.stated, (order, name), allow_mixed)?
        } else {
            kinds.note(self.kinds[0])
        }
        kinds.note(if self.has_traces { Kind::TEMPORAL } else { Kind::default() });
        Ok(())
    }
}

impl Facts {
    /// Takes what is new out of `contents`. It refuses an input that does not suit those so far.
    pub(super) fn take_news(
        &self,
        contents: &mut Contents<'_>,
        signature: Signature,
        input: &Input<'_>,
        allow_mixed: bool,
    ) -> Result<Option<News>> {
        let signature = Some(signature).filter(|signature| !self.signatures.contains(signature));
        if let Some(signature) = &signature {
            signature.admit(&mut self.kinds.clone(), input.order, input.name, allow_mixed)?;
        }
        let binary_ids: Vec<_> =
            contents.binary_ids.iter().filter(|&id| !self.binary_ids.contains(id)).cloned().collect();
        contents.vtable_names.retain(|name| !self.vtable_names.contains(name));
        let vtable_names = std::mem::take(&mut contents.vtable_names);
        let warnings = std::mem::take(&mut contents.warnings);
        let is_new = signature.is_some() || !(binary_ids.is_empty() && vtable_names.is_empty() && warnings.is_empty());
        Ok(is_new.then(|| News {
            name: input.name.to_owned(),
            order: input.order,
            signature,
            binary_ids,
            vtable_names,
            warnings,
        }))
    }

    /// Notes the next input in order, or refuses it and stays as it was.
    pub(super) fn learn(&mut self, news: News, allow_mixed: bool) -> Result<()> {
        if let Some(signature) = news.signature.filter(|signature| !self.signatures.contains(signature)) {
            signature.admit(&mut self.kinds, news.order, &news.name, allow_mixed)?;
            self.raw_version = self.raw_version.max(signature.raw_version);
            self.oldest_input = self.oldest_input.max(signature.has_records.then_some(signature.oldest_release));
            self.signatures.push(signature);
        }
        self.binary_ids.extend(news.binary_ids);
        self.vtable_names.extend(news.vtable_names);
        self.warnings.extend(news.warnings.into_iter().map(|warning| warning.in_input(&news.name, news.order)));
        Ok(())
    }

    /// Adds what another merge was told, its inputs `shift` places later, or refuses and stays as it was.
    pub fn absorb(&mut self, other: Self, shift: u64, allow_mixed: bool) -> Result<()> {
        self.kinds.absorb(other.kinds, shift, allow_mixed)?;
        self.binary_ids.extend(other.binary_ids);
        self.vtable_names.extend(other.vtable_names);
        self.raw_version = self.raw_version.max(other.raw_version);
        self.oldest_input = self.oldest_input.max(other.oldest_input);
        self.has_fractions |= other.has_fractions;
        self.warnings.extend(other.warnings.into_vec());
        Ok(())
    }
}

impl News {
    pub fn held_bytes(&self) -> usize {
        let names = self.binary_ids.iter().chain(&self.vtable_names).map(|name| size_of_val(name) + name.len());
        names.chain(self.warnings.iter().map(|warning| size_of_val(warning) + warning.message().len())).sum()
    }
}
