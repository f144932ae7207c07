//! Merging new files, leaving out whatever cannot be merged.
//!
//! A merge cannot take an input back. So when a late finding blames one that was added, it starts again without it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::ledger::Ledger;
use super::spool::place::origin_name;
use crate::diagnostic::{Error, Fault, Remedy, Result};
use crate::fleet::{Kind, Merge, Options, Ordered, Profile, Variant};
use crate::ingest::{Distrusted, FileFilter, Ingest, Inputs, Outcome, Verdict};
use crate::profile::{Accumulator, CheckedInput, Input, Weight};
use crate::system::Loader;

/// A failure of the system that comes back this often, each time on other inputs, is not caused by any of them.
const MAX_FAILED_ATTEMPTS: usize = 4;

/// Each example is merged once more, so a batch gives only a few.
const MAX_EXAMPLES: usize = 8;

/// A file of a batch, or a member of an archive that had to be unpacked.
#[derive(Clone)]
pub(super) struct Source {
    /// Its index in the batch.
    pub file: usize,
    pub path: PathBuf,
    /// What messages call a member.
    pub member: Option<String>,
    pub modified: SystemTime,
}

/// A stored profile that a merge starts from.
pub(super) struct Base<'a> {
    pub kind: Kind,
    pub path: &'a Path,
}

pub(super) struct Folded<'a> {
    pub sum: Unfinished<'a>,
    pub ledger: Ledger,
    /// Of the inputs that were merged, if any had data.
    pub variant: Option<Variant>,
    /// The first source of each program, and the first and the last without a build id.
    pub examples: Vec<Example>,
}

/// A merge to which all its sources have been added.
pub(super) struct Unfinished<'a> {
    merge: Merge,
    rules: Rules<'a>,
}

pub(super) struct Example {
    pub source: usize,
    pub build_id: Option<Vec<u8>>,
}

impl Source {
    pub fn name(&self) -> String {
        self.member.clone().unwrap_or_else(|| origin_name(&self.path))
    }
}

/// What reads claimed files. It takes every member of an archive, since the archive is deleted afterwards.
pub(super) fn ingest(options: &Options, distrusted: &Distrusted) -> Ingest {
    let exclude = Vec::new();
    let filter = FileFilter::default();
    Ingest { name: origin_name, distrusted: distrusted.clone(), exclude, filter, ..options.ingest() }
}

pub(super) fn inputs_of(sources: &[Source]) -> Result<Inputs> {
    let mut inputs = Inputs::default();
    sources.iter().try_for_each(|source| inputs.add(&source.path, 1)).map(|()| inputs)
}

/// Merges the sources that suit `known` and each other. The first in order wins a clash, at any thread count.
pub(super) fn fold<'a>(
    options: &'a Options,
    base: Option<&Base<'_>>,
    known: Option<Variant>,
    sources: &'a [Source],
) -> Result<Folded<'a>> {
    let (excluded, distrusted) = Default::default();
    let mut rules = Rules { options, sources, variant: known, excluded, distrusted };
    let mut errors = Blamed::new();
    let mut failed_attempts = 0;
    loop {
        let mut merge = Merge::new(options);
        if let Some(Base { kind, path }) = base {
            let resume = |bytes: &[u8]| merge.resume(*kind, &Input::new("the state", bytes, 0, Weight::ONE));
            Loader::default().with_file(path, resume)?;
        }
        let Attempt { mut ledger, variant, examples, so_far, has_clash, mut blamed, suspects } = rules.feed(&merge)?;
        if has_clash && suspects.is_empty() {
            rules.variant = so_far;
        } else if !blamed.is_empty() || !suspects.is_empty() {
            failed_attempts += usize::from(blamed.values().any(|error| error.fault() == Fault::System));
            if failed_attempts == MAX_FAILED_ATTEMPTS
                && let Some((_, error)) = blamed.pop_first()
            {
                return Err(error);
            }
            rules.excluded.extend(blamed.keys().cloned());
            errors.extend(blamed);
            rules.distrusted.extend(suspects);
            // What is now left out may have been what decided the variant.
            rules.variant = known;
        } else {
            for ((source, input), error) in errors {
                ledger.note_failure(sources[source].file, input, error);
            }
            ledger.report.kind = variant.map(Variant::kind).or(merge.kind());
            return Ok(Folded { sum: Unfinished { merge, rules }, ledger, variant, examples });
        }
    }
}

impl Unfinished<'_> {
    pub fn finish(self) -> Result<Profile> {
        self.merge.finish()
    }

    /// One profile for each shape, so that no conflict loses a count.
    pub fn finish_by_shape(self) -> Result<Vec<Profile>> {
        self.merge.finish_by_shape(self.rules.options, |tracer| self.rules.feed(tracer).map(|_| true))
    }
}

/// The index of a source, and the name of an input in it.
type InputKey = (usize, String);

type Blamed = BTreeMap<InputKey, Error>;

/// The sources of a merge, and what earlier attempts have shown must be left out of them.
struct Rules<'a> {
    options: &'a Options,
    sources: &'a [Source],
    /// Inputs must suit this.
    variant: Option<Variant>,
    excluded: BTreeSet<InputKey>,
    distrusted: Distrusted,
}

/// What is left of an input once it has been added.
struct Added {
    variant: Option<Variant>,
    build_ids: Vec<Vec<u8>>,
    /// An error means that the merge refused it, perhaps only because a later input was quicker.
    ordered: Result<Option<Box<Ordered>>>,
}

impl Rules<'_> {
    fn feed(&self, merge: &Merge) -> Result<Attempt> {
        let mut attempt = Attempt { so_far: self.variant, ..Attempt::default() };
        let deliver = |outcome| {
            attempt.note(merge, self, outcome);
            Ok(())
        };
        // The first place is that of the base.
        let ingest = Ingest { orders: 1..1 << 63, ..ingest(self.options, &self.distrusted) };
        ingest.run(&inputs_of(self.sources)?, |input| self.add(merge, input), deliver).map(|_| attempt)
    }

    fn is_excluded(&self, source: usize, name: &str) -> bool {
        !self.excluded.is_empty() && self.excluded.contains(&(source, name.to_owned()))
    }

    fn admit(&self, earlier: Option<Variant>, variant: Option<Variant>) -> Result<()> {
        let admitted = earlier
            .zip(variant)
            .map_or(Ok(()), |(earlier, later)| earlier.admit(later, self.options.instr.allow_mixed_kinds));
        admitted.map_err(|error| error.with_remedy(Remedy::StartOver))
    }

    /// Runs on any thread, in any order. Nothing for an input that is excluded.
    fn add(&self, merge: &Merge, input: &Input<'_>) -> Result<Option<Added>> {
        let input = &Input { name: self.sources[input.operand].member.as_deref().unwrap_or(input.name), ..*input };
        if self.is_excluded(input.operand, input.name) {
            return Ok(None);
        }
        let mut checked = merge.check(input)?;
        let variant = checked.variant();
        let build_ids = checked.build_ids().to_vec();
        self.admit(self.variant, variant).map_err(|error| error.in_file(input.name))?;
        let ordered = match merge.take_ordered(&mut checked, input) {
            Ok(ordered) => merge.add(checked, input).map(|()| Ok(ordered.map(Box::new)))?,
            Err(error) if error.fault() == Fault::Unsuited => Err(error),
            Err(error) => return Err(error),
        };
        Ok(Some(Added { variant, build_ids, ordered }))
    }
}

/// What one merge of the sources has found, in input order.
#[derive(Default)]
struct Attempt {
    ledger: Ledger,
    /// Of the inputs that were merged.
    variant: Option<Variant>,
    examples: Vec<Example>,
    /// The same with the variant that was known before.
    so_far: Option<Variant>,
    /// Whether an input does not suit an earlier one of this attempt. Either may have been added.
    has_clash: bool,
    /// Inputs that failed when a part of them may have been added.
    blamed: Blamed,
    suspects: Distrusted,
}

impl Attempt {
    fn note(
        &mut self,
        merge: &Merge,
        rules: &Rules<'_>,
        Outcome { operand, name, verdict, .. }: Outcome<Option<Added>>,
    ) {
        let Source { file, member, .. } = &rules.sources[operand];
        let name = member.clone().unwrap_or(name);
        match verdict {
            _ if rules.is_excluded(operand, &name) => {}
            Verdict::Done(None) => {}
            Verdict::Done(Some(added)) if rules.admit(self.so_far, added.variant).is_err() => self.has_clash = true,
            Verdict::Done(Some(Added { variant, build_ids, ordered })) => {
                self.so_far = union(self.so_far, variant);
                match ordered.map(|ordered| ordered.map_or(Ok(()), |ordered| merge.commit(*ordered))) {
                    Ok(Ok(())) if variant.is_none() => self.ledger.note_empty(*file),
                    Ok(Ok(())) => {
                        self.variant = union(self.variant, variant);
                        self.note_example(operand, build_ids.first());
                        self.ledger.note_merged(*file, build_ids);
                    }
                    Ok(Err(error)) => _ = self.blamed.insert((operand, name), error),
                    Err(refusal) => self.ledger.note_failure(*file, name, refusal),
                }
            }
            Verdict::Skipped(warning) => self.ledger.report.warnings.push(warning),
            Verdict::Failed(error) if error.fault() == Fault::System => _ = self.blamed.insert((operand, name), error),
            Verdict::Failed(error) => self.ledger.note_failure(*file, name, error),
            Verdict::Suspect(error) => _ = self.suspects.insert(name, error.message().to_owned()),
        }
    }

    fn note_example(&mut self, source: usize, build_id: Option<&Vec<u8>>) {
        let has_space = self.examples.len() < MAX_EXAMPLES;
        let mut alike = self.examples.iter_mut().filter(|example| example.build_id.as_ref() == build_id);
        match (alike.next(), alike.next()) {
            (Some(_), Some(last)) => last.source = source,
            (Some(_), None) if build_id.is_some() => {}
            _ if has_space => self.examples.push(Example { source, build_id: build_id.cloned() }),
            _ => {}
        }
    }
}

pub(super) fn union(one: Option<Variant>, other: Option<Variant>) -> Option<Variant> {
    one.into_iter().chain(other).reduce(Variant::union)
}
