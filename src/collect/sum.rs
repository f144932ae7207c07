//! Segments: writing a merge as one, joining several, and adding them up for an output.

use std::path::{Path, PathBuf};

use super::ranking::ShapeRanking;
use super::state::manifest::{Period, Route, StoredFile, StoredSegment};
use super::state::{Damage, Drafts, sound_files};
use super::tiers;
use super::window::OutputWindow;
use crate::diagnostic::{Result, Warning};
use crate::fleet::{self, ForProgram, Kind, Merge, Options, Profile, RealInputs};
use crate::ingest::Inputs;
use crate::profile::{CheckedInput, Input, Variant, Weight};
use crate::system::{Budget, Resources};

/// Stands for the name of a route, in the paths of outputs and of the programs that they are fitted to.
pub(super) const ROUTE_PLACEHOLDER: &str = "{route}";

/// Reads the segments of a state directory.
pub(super) struct SegmentReader {
    folder: PathBuf,
    /// The options for merging segments. They have no filters or edits, which were applied when the files were new.
    options: Options,
    for_program: Option<ForProgram>,
}

/// What the output of a route holds.
pub(super) struct RouteSum {
    pub profile: Option<Profile>,
    /// The warnings of the profile, which name inputs in the place of segments where those are known.
    pub findings: Vec<Warning>,
    /// The damaged files that were left out. They are still in the state.
    pub damage: Vec<Damage>,
}

/// The variant of a stored profile, as the manifest holds it.
pub(super) fn variant_of(bytes: &[u8]) -> Result<Option<u64>> {
    let merge = Merge::start(&Options::default(), &Resources::new(Budget::unlimited()));
    let checked = merge.check(&Input::new("", bytes, 0, Weight::ONE))?;
    Ok(checked.variant().map(|variant| variant.0))
}

/// Writes the profiles of one merge as a segment, a file for each shape. Their warnings are added to `warnings`.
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
        options.instr.sum_heap_contexts = true;
        // These give the names behind the MD5s of an output that is fitted.
        options.instr.binaries = for_inputs.instr.binaries.clone();
        Self { folder: folder.to_owned(), options, for_program: for_inputs.for_program.clone() }
    }

    /// The build to which the output of a route is fitted.
    pub fn program_of(&self, route: &str) -> Option<ForProgram> {
        Some(self.for_program.as_ref()?.with_replaced(ROUTE_PLACEHOLDER, route))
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
        let mut damage = Vec::new();
        let unweighted = tail.iter().map(|segment| (segment, Weight::ONE));
        let SoundFiles { kind, variant, files } = self.choose(unweighted, &mut damage)?;
        let merge = Merge::start(&Options { kind, ..self.options.clone() }, &self.options.resources());
        for ((file, weight), order) in files.iter().zip(0..) {
            merge.add_file(&self.folder.join(&file.name), order, *weight)?;
        }
        // An overflow here is not the fault of any one input, so it is not traced to one.
        let joined = store(&merge.resolve_by_shape()?, variant, drafts, warnings)?;
        for replaced in period.segments.splice(first.., [joined]).flat_map(|segment| segment.files) {
            drafts.discard(&replaced);
        }
        Ok(damage)
    }

    /// The sum of the periods that the output holds. It has no profile if they have no data.
    pub fn sum(
        &self,
        route: &Route,
        window: &OutputWindow<'_>,
        mut for_program: Option<ForProgram>,
    ) -> Result<RouteSum> {
        let mut damage = Vec::new();
        let SoundFiles { kind, files, .. } = self.choose(window.segments()?, &mut damage)?;
        if files.is_empty() {
            return Ok(RouteSum { profile: None, findings: Vec::new(), damage });
        }
        let ranking = ShapeRanking::new(self.folder.clone(), route, window);
        if let Some(for_program) = &mut for_program {
            let count = window.periods.iter().map(|period| period.inputs).sum();
            let build_ids = route.build_ids.keys().filter_map(|id| hex::decode(id).ok()).collect();
            for_program.real_inputs = Some(RealInputs { count, build_ids });
        }
        let mut options = Options { kind, for_program, ..self.options.clone() };
        options.rules.shape_ranks = Some(ranking.for_merge());
        let mut inputs = Inputs::default();
        for (file, weight) in files {
            inputs.add_scaled(self.folder.join(&file.name), weight)?;
        }
        let (profile, report) = fleet::merge(&inputs, &options);
        // If a segment was rejected, its own error says more than the merge's, which only counts rejections.
        let profile = profile.map_err(|error| report.rejected.into_iter().next().map_or(error, |bad| bad.error))?;
        let (findings, damaged_lists) = ranking.conclude(profile.warnings())?;
        damage.extend(damaged_lists);
        Ok(RouteSum { profile: Some(profile), findings, damage })
    }

    /// One file of a segment, which must be sound.
    pub fn read(&self, file: &StoredFile) -> Result<Profile> {
        let merge = Merge::start(&self.options, &self.options.resources());
        merge.add_file(&self.folder.join(&file.name), 0, Weight::ONE)?;
        merge.finish()
    }

    /// The sound files of some segments. A segment without data may be of another kind, and is then left out.
    fn choose<'a>(
        &self,
        segments: impl IntoIterator<Item = (&'a StoredSegment, Weight)>,
        damage: &mut Vec<Damage>,
    ) -> Result<SoundFiles<'a>> {
        let segments: Vec<_> = segments.into_iter().collect();
        let variant = segments.iter().filter_map(|(segment, _)| segment.variant).map(Variant).reduce(Variant::union);
        let kind = variant.map(Kind::of).or(segments.last().map(|(segment, _)| segment.kind));
        let mut files = Vec::new();
        for (segment, weight) in segments.into_iter().filter(|(segment, _)| Some(segment.kind) == kind) {
            files.extend(sound_files(&self.folder, &segment.files, damage)?.into_iter().map(|file| (file, weight)));
        }
        Ok(SoundFiles { kind, variant, files })
    }
}

struct SoundFiles<'a> {
    kind: Option<Kind>,
    variant: Option<Variant>,
    files: Vec<(&'a StoredFile, Weight)>,
}
