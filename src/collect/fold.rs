//! Merging new files, leaving out whatever cannot be merged.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::ledger::FileLedger;
use super::spool::place::origin_name;
use super::window::union;
use crate::diagnostic::{Fault, Remedy, Result};
use crate::fleet::{Driver, Merge, Options, Profile, Rejection, Tolerance};
use crate::ingest::{Distrusted, FileFilter, Ingest, Inputs};
use crate::profile::Variant;

/// The most [`ProgramExample`]s from one merge. Each is merged once more to compare its names, so there are few.
const MAX_EXAMPLES: usize = 8;

/// A file of a batch, or a member of an archive that had to be unpacked.
#[derive(Clone)]
pub(super) struct BatchSource {
    /// Its index in the batch.
    pub file: usize,
    pub path: PathBuf,
    /// For a member of an archive, its name in messages.
    pub member: Option<String>,
    pub modified: SystemTime,
}

/// The result of [`fold`]: the sum, and what became of each source.
pub(super) struct Folded<'a> {
    pub sum: UnfinishedMerge<'a>,
    pub ledger: FileLedger,
    /// The variant of the inputs that were merged, if any had data.
    pub variant: Option<Variant>,
    /// The first source with each build id, and the first and the last that have none.
    pub examples: Vec<ProgramExample>,
}

/// A merge to which all its sources have been added.
pub(super) struct UnfinishedMerge<'a> {
    merge: Merge,
    driver: Driver<'a>,
}

/// The index of a source that stands for its program, when checking that programs are related.
pub(super) struct ProgramExample {
    pub source: usize,
    pub build_id: Option<Vec<u8>>,
}

impl BatchSource {
    pub fn name(&self) -> String {
        self.member.clone().unwrap_or_else(|| origin_name(&self.path))
    }
}

/// The settings for reading claimed files. No filter applies to the members of an archive, since the archive is deleted
/// afterwards.
pub(super) fn ingest(options: &Options, distrusted: &Distrusted) -> Ingest {
    let distrusted = distrusted.clone();
    Ingest { name: origin_name, distrusted, exclude: Vec::new(), filter: FileFilter::default(), ..options.ingest() }
}

pub(super) fn inputs_of(sources: &[BatchSource]) -> Result<Inputs> {
    let mut inputs = Inputs::default();
    for source in sources {
        inputs.add(&source.path, 1)?;
    }
    Ok(inputs)
}

/// Merges the sources that are compatible with `known` and each other, onto the stored profile at `base`.
///
/// Of two incompatible sources, the earlier is kept, at any thread count.
pub(super) fn fold<'a>(
    options: &'a Options,
    base: Option<&'a Path>,
    known: Option<Variant>,
    sources: &[BatchSource],
) -> Result<Folded<'a>> {
    let mut driver = Driver::new(Cow::Owned(inputs_of(sources)?), options);
    driver.ingest = ingest(options, &Distrusted::new());
    driver.tolerance = Tolerance::Everything;
    driver.base = base;
    driver.known = known;
    driver.names = sources.iter().map(|source| source.member.clone()).collect();
    let merge = driver.add_inputs()?;

    let mut ledger = FileLedger { report: std::mem::take(&mut driver.report), ..FileLedger::default() };
    let mut variant = None;
    let mut examples = Vec::new();
    for sound in std::mem::take(&mut driver.sound) {
        variant = union(variant, sound.variant);
        for source in sound.operands {
            let fate = ledger.fates.entry(sources[source].file).or_default();
            if sound.variant.is_some() {
                fate.has_merged = true;
                note_example(&mut examples, source, sound.build_ids.first());
            } else {
                fate.has_empty = true;
            }
        }
    }
    for failed in std::mem::take(&mut driver.rejected) {
        let Rejection { input, mut error } = failed.rejection;
        if error.fault() == Fault::Unsuited {
            error = error.with_remedy(Remedy::StartOver);
        }
        ledger.note_failure(sources[failed.operand].file, input, error);
    }
    Ok(Folded { sum: UnfinishedMerge { merge, driver }, ledger, variant, examples })
}

impl UnfinishedMerge<'_> {
    pub fn finish(self) -> Result<Profile> {
        self.merge.finish()
    }

    /// One profile for each shape, so that no conflict loses a count.
    pub fn finish_by_shape(self) -> Result<Vec<Profile>> {
        self.driver.finish_by_shape(self.merge)
    }
}

fn note_example(examples: &mut Vec<ProgramExample>, source: usize, build_id: Option<&Vec<u8>>) {
    let has_space = examples.len() < MAX_EXAMPLES;
    let mut alike = examples.iter_mut().filter(|example| example.build_id.as_ref() == build_id);
    match (alike.next(), alike.next()) {
        (Some(_), Some(last)) => last.source = source,
        (Some(_), None) if build_id.is_some() => {}
        _ if has_space => examples.push(ProgramExample { source, build_id: build_id.cloned() }),
        _ => {}
    }
}
