//! Noticing that the files of unrelated programs meet in one result.
//!
//! Build ids cannot tell, since each release has its own. But releases share most of their functions, and a small
//! sample of the names is enough to see that.

use std::collections::BTreeSet;

use super::fold::{BatchSource, ProgramExample, fold};
use super::state::StateChange;
use super::state::manifest::{Manifest, Route};
use crate::diagnostic::{Remedy, Result, Warning, WarningKind};
use crate::edit::Editable;
use crate::fleet::{Options, Profile};

const SAMPLED_NAMES: usize = 128;

/// Files without a build id are looked at in the first batches, and then in every so many.
const BATCHES_PER_LOOK: u64 = 16;

/// Two files without a build id may be different workloads of one program, so they need this many names to tell.
const CONVINCING_NAMES: usize = 4;

/// The smallest hashes of a profile's names. Two profiles sample the same names, as far as they share them.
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
            let is_news = match build_id {
                Some(id) => !route.build_ids.contains_key(&hex::encode(id)),
                None => self.generation < BATCHES_PER_LOOK || self.generation.is_multiple_of(BATCHES_PER_LOOK),
            };
            if self.has_met_unrelated || !is_news {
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
    /// The names of the smaller side.
    possible: usize,
}

impl SharedNames {
    fn is_unrelated(&self, has_build_id: bool) -> bool {
        let Self { shared, possible } = *self;
        // Small programs share `main`, and large ones their standard library.
        if has_build_id {
            possible > 0 && 2 * shared <= possible
        } else {
            possible >= CONVINCING_NAMES && shared <= 1 + possible / 16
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

    /// Only the hashes that both samples would hold, if they had the name, can be compared.
    fn overlap(&self, other: &Self) -> SharedNames {
        let reach =
            |sample: &Self| sample.0.last().copied().filter(|_| sample.0.len() == SAMPLED_NAMES).unwrap_or(u32::MAX);
        let reach = reach(self).min(reach(other));
        let possible = self.0.range(..=reach).count().min(other.0.range(..=reach).count());
        SharedNames { shared: self.0.intersection(&other.0).count(), possible }
    }
}
