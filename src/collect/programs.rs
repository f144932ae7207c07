//! Warning when the files of unrelated programs are merged into one result.
//!
//! Build ids cannot show that, since each release has its own. But releases of one program share most of their
//! functions, and a small sample of the names is enough to see that.

use std::collections::BTreeSet;

use super::fold::{BatchSource, ProgramExample, fold};
use super::state::StateChange;
use super::state::manifest::{Manifest, Route};
use crate::diagnostic::{Remedy, Result, Warning, WarningKind};
use crate::edit::Editable;
use crate::fleet::{Options, Profile};

const SAMPLED_NAMES: usize = 128;

/// Files without a build id are compared in this number of first batches, and after that once in this number.
const BATCHES_PER_COMPARISON: u64 = 16;

/// The fewest names from which files without a build id are judged unrelated. With fewer, they may just be different
/// workloads of one program.
const FEWEST_NAMES_TO_JUDGE: usize = 4;

/// The smallest hashes of a profile's names, as in a MinHash sketch. Two profiles that share names sample the same
/// ones.
struct ProgramSample(BTreeSet<u32>);

/// What a state remembers of its latest program, while a batch is merged.
pub(super) struct ProgramWatch {
    generation: u64,
    program: Option<String>,
    has_met_unrelated: bool,
    warning: Option<Warning>,
}

impl ProgramWatch {
    pub fn of(manifest: &Manifest) -> Self {
        Self {
            generation: manifest.generation,
            program: manifest.program.clone(),
            has_met_unrelated: manifest.met_unrelated_programs,
            warning: None,
        }
    }

    pub fn store(self, change: &mut StateChange) {
        change.manifest.program = self.program;
        change.manifest.met_unrelated_programs = self.has_met_unrelated;
        change.warnings.extend(self.warning);
    }

    /// Warns, once in the life of a state, if one of the examples has little in common with the program before it.
    ///
    /// `sum` is that of all the sources, and `route` does not hold them yet.
    pub fn compare(
        &mut self,
        options: &Options,
        examples: &[ProgramExample],
        sources: &[BatchSource],
        sum: &Profile,
        route: &Route,
    ) -> Result<()> {
        for ProgramExample { source, build_id } in examples {
            let is_new_program = match build_id {
                Some(id) => !route.build_ids.contains_key(&hex::encode(id)),
                None => {
                    self.generation < BATCHES_PER_COMPARISON || self.generation.is_multiple_of(BATCHES_PER_COMPARISON)
                }
            };
            if self.has_met_unrelated || !is_new_program {
                continue;
            }
            let source = &sources[*source];
            let sample = match sources {
                [_] => ProgramSample::of(sum)?,
                _ => ProgramSample::of(&fold(options, None, None, std::slice::from_ref(source))?.sum.finish()?)?,
            };
            let earlier = self.program.as_deref().map(ProgramSample::parse);
            if earlier.is_some_and(|earlier| earlier.overlap(&sample).is_unrelated(build_id.is_some())) {
                let finding =
                    "this file shares few functions with the ones before it, so the result mixes unrelated programs";
                let finding = Warning::new(WarningKind::Notice, finding).with_remedy(Remedy::Route);
                self.warning = Some(finding.in_input(&source.name(), 0));
                self.has_met_unrelated = true;
                self.program = None;
            } else if !sample.0.is_empty() {
                self.program = Some(sample.to_text());
            }
        }
        Ok(())
    }
}

struct SharedNames {
    shared: usize,
    /// How many names could have been shared, which is the number in the smaller sample.
    possible: usize,
}

impl SharedNames {
    fn is_unrelated(&self, has_build_id: bool) -> bool {
        let Self { shared, possible } = *self;
        // Small programs share `main`, and large ones their standard library.
        if has_build_id {
            possible > 0 && 2 * shared <= possible
        } else {
            possible >= FEWEST_NAMES_TO_JUDGE && shared <= 1 + possible / 16
        }
    }
}

impl ProgramSample {
    fn of(profile: &Profile) -> Result<Self> {
        let mut hashes = BTreeSet::new();
        profile.visit(|function| {
            let hash = function.md5 as u32;
            if hashes.len() < SAMPLED_NAMES || hashes.last().is_some_and(|&largest| hash < largest) {
                hashes.insert(hash);
                if hashes.len() > SAMPLED_NAMES {
                    hashes.pop_last();
                }
            }
        })?;
        Ok(Self(hashes))
    }

    fn parse(text: &str) -> Self {
        let bytes = hex::decode(text).unwrap_or_default();
        Self(bytes.as_chunks().0.iter().map(|&word| u32::from_be_bytes(word)).collect())
    }

    fn to_text(&self) -> String {
        self.0.iter().map(|hash| format!("{hash:08x}")).collect()
    }

    /// Compares two samples, up to the largest hash that both would have kept.
    fn overlap(&self, other: &Self) -> SharedNames {
        let reach =
            |sample: &Self| sample.0.last().copied().filter(|_| sample.0.len() == SAMPLED_NAMES).unwrap_or(u32::MAX);
        let reach = reach(self).min(reach(other));
        let possible = self.0.range(..=reach).count().min(other.0.range(..=reach).count());
        SharedNames { shared: self.0.intersection(&other.0).count(), possible }
    }
}
