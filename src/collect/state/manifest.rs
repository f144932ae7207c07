//! What a state directory has committed. Later releases must open it; `docs/state.md` introduces it.
//!
//! The order of the fields is part of the format, through the checksum.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::collect::calendar::{Moment, PeriodBounds};
use crate::collect::route::{self, Routing};
use crate::diagnostic::{Error, Printable, Result};
use crate::fleet::{Contribution, Kind, Report};
use crate::profile::Variant;

/// A route remembers only this many build ids, so that years of releases do not make every commit slower.
const MAX_BUILD_IDS: usize = 100;
/// For the same reason, a period remembers only this many of its largest inputs, with their names cut short.
const MOST_LARGE_INPUTS: usize = 5;
const LONGEST_INPUT_NAME: usize = 500;

/// All that a state has committed. Any file that it does not name is a leftover.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::collect) struct Manifest {
    /// Tells this state's batches from those of another collector on the same spool.
    pub id: String,
    /// How many batches have been committed.
    pub generation: u64,
    pub routing: Option<Routing>,
    /// How many folders make a route, or 0 if folders make none.
    pub route_depth: usize,
    pub inputs: InputCounts,
    /// Batches that are in the segments and whose files may not all be deleted yet.
    pub counted_batches: Vec<String>,
    pub routes: BTreeMap<String, Route>,
    /// The lists of receipts. Those of one kind are in order of age, oldest first.
    pub receipts: Vec<ReceiptList>,
    /// The log of the files that are counted and still in the spool, oldest first.
    pub kept_files: Vec<StoredFile>,
    /// Without routing: a sample of the functions of the latest program.
    pub program: Option<String>,
    pub met_unrelated_programs: bool,
}

/// What became of inputs. Each member of an archive is an input of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct InputCounts {
    /// The sum of the other fields.
    pub total: u64,
    /// Inputs that gave data.
    pub merged: u64,
    /// Inputs that were sound and held no data.
    pub empty: u64,
    /// Inputs that were bad, or did not suit the others.
    pub rejected: u64,
    /// Files that had been counted before.
    pub duplicate: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::collect) struct Route {
    pub inputs: InputCounts,
    /// When its latest input was committed.
    pub last_arrival: Moment,
    /// The programs that its inputs came from, by build id in hexadecimal.
    pub build_ids: BTreeMap<String, BuildCounts>,
    /// How many files of its segments were found damaged.
    pub damaged_files: u64,
    /// When the shapes of its expired periods first appeared.
    pub history: Option<StoredFile>,
    /// The history in the form of version 2, until it is converted.
    pub history_of_version_2: Option<StoredFile>,
    /// Its periods, sorted by their start.
    pub periods: Vec<Period>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::collect) struct BuildCounts {
    pub inputs: u64,
    pub last_arrival: Moment,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::collect) struct Period {
    pub start: Moment,
    /// The end, or `None` for what was collected without periods.
    pub end: Option<Moment>,
    /// The time of its latest file.
    pub latest: Moment,
    /// How many inputs gave data.
    pub inputs: u64,
    /// The sum of their counts, or `None` if some came before version 3, which did not measure them.
    pub total: Option<u128>,
    /// The inputs that gave the most counts, the largest first. They are recorded because their files are deleted.
    pub largest_inputs: Vec<LargeInput>,
    /// The oldest LLVM release that could have made all its inputs, which segments do not remember.
    pub release: Option<u32>,
    /// Whether any input was a raw or an indexed profile, so that the output is for that release by default.
    pub has_binary_inputs: bool,
    /// The lists of its shapes, in order of arrival.
    pub shapes: Vec<StoredFile>,
    /// Whether it has segments from before version 3 whose shapes are in no list yet.
    pub lacks_shapes: bool,
    /// Its segments in order of arrival, which is also from large to small.
    pub segments: Vec<StoredSegment>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::collect) struct LargeInput {
    /// Its path, or `archive:member`.
    pub name: String,
    pub total: u128,
}

/// The sum of consecutive batches, for one route and period.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::collect) struct StoredSegment {
    #[serde(with = "StoredKind")]
    pub kind: Kind,
    /// The bits of the [`Variant`] that later inputs must be compatible with, or `None` if it holds no data.
    pub variant: Option<u64>,
    /// Ordinary profiles. The first has each function's first shape, the second any second shape, and so on.
    pub files: Vec<StoredFile>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::collect) struct ReceiptList {
    pub kind: ReceiptKind,
    /// When its latest receipt was made.
    pub latest: Moment,
    pub stored: StoredFile,
}

/// Why a file is remembered, which decides what must be the same if it is to be known again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(in crate::collect) enum ReceiptKind {
    /// An upload that may be retried, with its place and bytes.
    Retry,
    /// A copy that a mirror may bring again, with its place, bytes and date.
    Copy,
    /// A kept file that has left the spool and may return, with its place and bytes.
    Kept,
}

/// A file of the state directory, which never changes.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::collect) struct StoredFile {
    pub name: String,
    pub size: u64,
    pub crc32: u32,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Kind", rename_all = "lowercase")]
pub(super) enum StoredKind {
    Instr,
    Sample,
}

impl Manifest {
    pub fn files(&self) -> impl Iterator<Item = &StoredFile> {
        let of_routes = self.routes.values().flat_map(|route| {
            let of_periods = route.periods.iter().flat_map(|period| period.files().chain(&period.shapes));
            of_periods.chain(&route.history).chain(&route.history_of_version_2)
        });
        of_routes.chain(self.receipts.iter().map(|list| &list.stored)).chain(&self.kept_files)
    }

    pub(super) fn files_mut(&mut self) -> impl Iterator<Item = &mut StoredFile> {
        let of_routes = self.routes.values_mut().flat_map(|route| {
            let of_periods = route.periods.iter_mut().flat_map(|period| {
                period.segments.iter_mut().flat_map(|segment| &mut segment.files).chain(&mut period.shapes)
            });
            of_periods.chain(&mut route.history).chain(&mut route.history_of_version_2)
        });
        of_routes.chain(self.receipts.iter_mut().map(|list| &mut list.stored)).chain(&mut self.kept_files)
    }

    /// The route that a user means, who may give its name or its folder.
    pub fn route_named(&self, word: &str) -> Result<String> {
        let mut names = [word.to_owned(), route::of_folder(word.as_ref())].into_iter();
        let name = names.find(|name| self.routes.contains_key(name));
        name.ok_or_else(|| Error::usage(format_args!("the state has no route named '{}'", Printable::name(word))))
    }

    pub fn has_counted(&self, batch: &str) -> bool {
        self.counted_batches.iter().any(|counted| counted == batch)
    }
}

impl InputCounts {
    pub(in crate::collect) fn add(&mut self, other: Self) {
        self.merged = self.merged.saturating_add(other.merged);
        self.empty = self.empty.saturating_add(other.empty);
        self.rejected = self.rejected.saturating_add(other.rejected);
        self.duplicate = self.duplicate.saturating_add(other.duplicate);
        self.total = [self.merged, self.empty, self.rejected, self.duplicate].into_iter().fold(0, u64::saturating_add);
    }
}

impl Route {
    pub fn segments(&self) -> impl Iterator<Item = &StoredSegment> {
        self.periods.iter().flat_map(|period| &period.segments)
    }

    /// The files of its segments.
    pub fn files(&self) -> impl Iterator<Item = &StoredFile> {
        self.segments().flat_map(|segment| &segment.files)
    }

    /// The kind of its latest data, or `None` while it has had only empty inputs, which suit any kind.
    pub fn kind(&self) -> Option<Kind> {
        self.periods.iter().rev().find_map(Period::variant).map(Kind::of)
    }

    /// The period that takes the files of these bounds, if it exists yet.
    pub fn period(&self, bounds: Option<PeriodBounds>) -> Option<&Period> {
        self.index_of(bounds).map(|index| &self.periods[index])
    }

    /// Like [`Self::period`], but the period is made if it is new.
    pub fn period_mut(&mut self, bounds: Option<PeriodBounds>) -> &mut Period {
        let index = self.index_of(bounds).unwrap_or_else(|| {
            let after_last = self.periods.last().map_or(Moment::default(), |last| last.latest.max(last.start));
            let start = bounds.map_or(after_last, |bounds| bounds.start);
            let period = Period { start, end: bounds.map(|bounds| bounds.end), total: Some(0), ..Period::default() };
            let index = self.periods.partition_point(|period| period.start <= start);
            self.periods.insert(index, period);
            index
        });
        &mut self.periods[index]
    }

    /// Files that are collected without periods go into a period with no end. So running once without the option does
    /// not mix them into a dated period.
    fn index_of(&self, bounds: Option<PeriodBounds>) -> Option<usize> {
        match bounds {
            Some(PeriodBounds { start, end }) => {
                self.periods.iter().rposition(|period| period.start == start && period.end == Some(end))
            }
            None => self.periods.len().checked_sub(1).filter(|&last| self.periods[last].end.is_none()),
        }
    }

    /// Takes out a file, and drops what that leaves empty.
    pub fn remove_file(&mut self, name: &str) {
        self.history.take_if(|list| list.name == name);
        for period in &mut self.periods {
            period.shapes.retain(|list| list.name != name);
            for segment in &mut period.segments {
                segment.files.retain(|file| file.name != name);
            }
            period.segments.retain(|segment| !segment.files.is_empty());
        }
        self.periods.retain(|period| !period.segments.is_empty());
    }

    pub fn count_builds(&mut self, inputs_by_id: &BTreeMap<Vec<u8>, u64>, now: Moment) {
        for (id, &inputs) in inputs_by_id {
            let build = self.build_ids.entry(hex::encode(id)).or_default();
            *build = BuildCounts { inputs: build.inputs.saturating_add(inputs), last_arrival: now };
        }
        if self.build_ids.len() > MAX_BUILD_IDS {
            let mut builds: Vec<_> = std::mem::take(&mut self.build_ids).into_iter().collect();
            builds.sort_by_key(|(_, build)| (build.last_arrival, build.inputs));
            self.build_ids = builds.into_iter().rev().take(MAX_BUILD_IDS).collect();
        }
    }
}

impl Period {
    /// The files of its segments.
    pub fn files(&self) -> impl Iterator<Item = &StoredFile> {
        self.segments.iter().flat_map(|segment| &segment.files)
    }

    /// The variant of its inputs, or `None` if it holds no data.
    pub fn variant(&self) -> Option<Variant> {
        self.segments.iter().filter_map(|segment| segment.variant).map(Variant).reduce(Variant::union)
    }

    /// Counts the inputs of one merge, whose report has their shares.
    pub fn count_inputs(&mut self, report: &Report) {
        self.inputs = self.inputs.saturating_add(report.merged);
        let Some(shares) = &report.shares else { return };
        self.total = self.total.map(|total| total.saturating_add(effective_total(shares.all)));
        for input in &shares.largest_inputs {
            let name = input.name.chars().take(LONGEST_INPUT_NAME).collect();
            self.largest_inputs.push(LargeInput { name, total: effective_total(input.gave) });
        }
        self.largest_inputs.sort_by_key(|input| Reverse(input.total));
        self.largest_inputs.truncate(MOST_LARGE_INPUTS);
    }
}

impl StoredSegment {
    pub fn size(&self) -> u64 {
        self.files.iter().map(|file| file.size).sum()
    }
}

/// The total of an input as it counts in the result, after any normalising. An unscaled total stays exact.
fn effective_total(gave: Contribution) -> u128 {
    let is_scaled = gave.weighted() != gave.total() as f64;
    if is_scaled { gave.weighted().round() as u128 } else { gave.total() }
}
