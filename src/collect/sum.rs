//! Segments: writing a merge as one, joining several, and adding them up for an output.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::state::manifest::{Period, StoredFile, StoredSegment};
use super::state::shapes::ShapeHistory;
use super::state::{Damage, Drafts, find_damage};
use super::tiers;
use super::window::OutputWindow;
use crate::diagnostic::{Result, Warning};
use crate::fleet::{self, Kind, Merge, Options, Profile};
use crate::ingest::Inputs;
use crate::profile::{CheckedInput, Input, ShapeRanks, Variant, Weight};
use crate::system::{Budget, Resources};

/// Reads the segments of a state directory.
pub(super) struct SegmentReader {
    folder: PathBuf,
    /// Nothing that acts on inputs is among them, since that was done when the files were new.
    options: Options,
}

/// A result that leaves out the damaged files that it met.
pub(super) struct Salvaged<T> {
    pub value: T,
    pub damage: Vec<Damage>,
}

/// The variant of a stored profile, as the manifest holds it.
pub(super) fn variant_of(bytes: &[u8]) -> Result<Option<u64>> {
    let merge = Merge::start(&Options::default(), &Resources::new(Budget::unlimited()));
    let checked = merge.check(&Input::new("", bytes, 0, Weight::ONE))?;
    Ok(checked.variant().map(|variant| variant.0))
}

/// Writes the profiles of one merge, one for each shape. What they found or could not hold goes to `warnings`.
pub(super) fn store(
    by_shape: &[Profile],
    variant: Option<Variant>,
    drafts: &Drafts,
    warnings: &mut Vec<Warning>,
) -> Result<StoredSegment> {
    let mut files = Vec::new();
    for profile in by_shape {
        let (file, losses) = drafts.profile(|output| profile.write_lossless(output))?;
        warnings.extend(profile.warnings().iter().cloned().chain(losses));
        files.push(file);
    }
    let kind = by_shape.first().map_or(Kind::Instr, Profile::kind);
    Ok(StoredSegment { kind, variant: variant.map(|variant| variant.0), files })
}

impl SegmentReader {
    pub fn new(folder: &Path, for_inputs: &Options) -> Self {
        let mut options = Options { memory: for_inputs.memory.clone(), ..Options::default() };
        options.rules.allow_mixed_kinds = true;
        options.rules.exact = for_inputs.rules.exact;
        options.instr.trace_reservoir_size = for_inputs.instr.trace_reservoir_size;
        options.instr.max_trace_length = usize::MAX;
        Self { folder: folder.to_owned(), options }
    }

    /// Joins the last segment of a period with those before it that are not much larger.
    ///
    /// Only neighbours are joined, and in order, so every shape keeps its place in the order of first appearance.
    pub fn compact(&self, period: &mut Period, drafts: &Drafts, warnings: &mut Vec<Warning>) -> Result<Vec<Damage>> {
        let Some((new, older)) = period.segments.split_last() else { return Ok(Vec::new()) };
        let first = tiers::first_to_join(older.iter().map(StoredSegment::size), new.size());
        if first == older.len() {
            return Ok(Vec::new());
        }
        let tail = &period.segments[first..];
        let Salvaged { value: SoundFiles { kind, variant, files }, damage } = self.choose(unweighted(tail))?;
        let merge = Merge::start(&Options { kind, ..self.options.clone() }, &self.options.resources());
        for ((file, weight), order) in files.iter().zip(0..) {
            merge.add_file(&self.folder.join(&file.name), order, *weight)?;
        }
        // An overflow here is no file's fault, so none is looked for.
        let joined = store(&merge.resolve_by_shape()?, variant, drafts, warnings)?;
        let replaced = period.segments.splice(first.., [joined]).flat_map(|segment| segment.files);
        replaced.for_each(|file| drafts.discard(&file));
        Ok(damage)
    }

    /// The sum of the periods that the output holds, with the newest shape of each function.
    pub fn sum(&self, window: &OutputWindow<'_>, history: &ShapeHistory) -> Result<Salvaged<Option<Profile>>> {
        let Salvaged { value: SoundFiles { kind, files, .. }, damage } = self.choose(window.segments()?)?;
        let Some(first) = window.periods.first().filter(|_| !files.is_empty()) else {
            return Ok(Salvaged { value: None, damage });
        };
        let mut options = Options { kind, ..self.options.clone() };
        let earlier = history.ranks_before(first.start);
        let novelty = move |shape, first_input| match earlier.get(&shape) {
            Some(&rank) => u128::from(rank),
            None => 1 << 64 | u128::from(first_input),
        };
        options.rules.shape_ranks = Some(ShapeRanks(Arc::new(novelty)));
        let mut inputs = Inputs::default();
        files.iter().try_for_each(|(file, weight)| inputs.add_scaled(self.folder.join(&file.name), *weight))?;
        match fleet::merge(&inputs, &options) {
            (Ok(profile), _) => Ok(Salvaged { value: Some(profile), damage }),
            // The reason for one segment says more than the count of those rejected.
            (Err(error), report) => Err(report.rejected.into_iter().next().map_or(error, |rejection| rejection.error)),
        }
    }

    /// Adds the shapes of a period to `history`, one file at a time and so in their order.
    pub fn note_shapes(&self, period: &Period, history: &mut ShapeHistory) -> Result<Vec<Damage>> {
        let Salvaged { value: SoundFiles { kind, files, .. }, damage } = self.choose(unweighted(&period.segments))?;
        for (file, weight) in files {
            let merge = Merge::start(&Options { kind, ..self.options.clone() }, &self.options.resources());
            merge.add_file(&self.folder.join(&file.name), 0, weight)?;
            merge.finish()?.for_each_shape(|shape, _| history.note(shape, period.start))?;
        }
        Ok(damage)
    }

    /// The sound files of some segments. A segment without data may be of another kind, and is then left out.
    fn choose<'a>(
        &self,
        segments: impl IntoIterator<Item = (&'a StoredSegment, Weight)>,
    ) -> Result<Salvaged<SoundFiles<'a>>> {
        let segments: Vec<_> = segments.into_iter().collect();
        let variant = segments.iter().filter_map(|(segment, _)| segment.variant).map(Variant).reduce(Variant::union);
        let kind = variant.map(Kind::of).or(segments.last().map(|(segment, _)| segment.kind));
        let mut files = Vec::new();
        let mut damage = Vec::new();
        for (segment, weight) in segments.into_iter().filter(|(segment, _)| Some(segment.kind) == kind) {
            for file in &segment.files {
                match find_damage(&self.folder, file)? {
                    None => files.push((file, weight)),
                    Some(found) => damage.push(found),
                }
            }
        }
        Ok(Salvaged { value: SoundFiles { kind, variant, files }, damage })
    }
}

struct SoundFiles<'a> {
    kind: Option<Kind>,
    variant: Option<Variant>,
    files: Vec<(&'a StoredFile, Weight)>,
}

fn unweighted(segments: &[StoredSegment]) -> impl Iterator<Item = (&StoredSegment, Weight)> {
    segments.iter().map(|segment| (segment, Weight::ONE))
}
