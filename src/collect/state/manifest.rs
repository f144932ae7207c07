//! What a state directory has committed. Later releases must open it; `docs/service.md` describes it.
//!
//! The order of the fields is part of the format, through the checksum.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::collect::calendar::{Bounds, Moment};
use crate::collect::route::{self, Routing};
use crate::fleet::Kind;

/// A route remembers only this many build ids, so that years of releases do not make every commit slower.
const MAX_BUILD_IDS: usize = 100;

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
    /// The lists of each kind come oldest first.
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
#[non_exhaustive]
pub struct InputCounts {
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
    /// By the id in hexadecimal.
    pub build_ids: BTreeMap<String, Build>,
    /// How many files of its segments were found damaged.
    pub damaged_files: u64,
    /// The order of the shapes in the periods that have left the output.
    pub shapes: Option<StoredFile>,
    /// By their start.
    pub periods: Vec<Period>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::collect) struct Build {
    pub inputs: u64,
    pub last_arrival: Moment,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::collect) struct Period {
    pub start: Moment,
    /// Nothing for what was collected without periods.
    pub end: Option<Moment>,
    /// The time of its latest file.
    pub latest: Moment,
    /// How many inputs gave data.
    pub inputs: u64,
    /// The oldest LLVM release that could have made all its inputs, which segments do not remember.
    pub release: Option<u32>,
    /// Whether any input was a raw or an indexed profile, so that the output is for that release by default.
    #[serde(default)]
    pub has_binary_inputs: bool,
    /// Whether all its shapes are in those of the route.
    pub shapes_noted: bool,
    /// In order of arrival, which is also from large to small.
    pub segments: Vec<Segment>,
}

/// The sum of consecutive batches, for one route and period.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::collect) struct Segment {
    #[serde(with = "StoredKind")]
    pub kind: Kind,
    /// What later inputs must suit. Nothing if it holds no data.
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
        let of_routes = self.routes.values().flat_map(|route| route.files().chain(&route.shapes));
        of_routes.chain(self.receipts.iter().map(|list| &list.stored)).chain(&self.kept_files)
    }

    pub(super) fn files_mut(&mut self) -> impl Iterator<Item = &mut StoredFile> {
        let of_routes = self.routes.values_mut().flat_map(|route| {
            let segments = route.periods.iter_mut().flat_map(|period| &mut period.segments);
            segments.flat_map(|segment| &mut segment.files).chain(&mut route.shapes)
        });
        of_routes.chain(self.receipts.iter_mut().map(|list| &mut list.stored)).chain(&mut self.kept_files)
    }

    /// The route that a user means, who may give its name or its folder.
    pub fn route_named(&self, word: &str) -> Option<String> {
        [word.to_owned(), route::of_folder(word.as_ref())].into_iter().find(|name| self.routes.contains_key(name))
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
    pub fn segments(&self) -> impl Iterator<Item = &Segment> {
        self.periods.iter().flat_map(|period| &period.segments)
    }

    /// The files of its segments.
    pub fn files(&self) -> impl Iterator<Item = &StoredFile> {
        self.segments().flat_map(|segment| &segment.files)
    }

    /// Nothing while only empty inputs have come, which suit any kind.
    pub fn kind(&self) -> Option<Kind> {
        self.segments().find(|segment| segment.has_data()).map(|segment| segment.kind)
    }

    /// The period with these bounds, which is made if it is new.
    ///
    /// What is collected without periods never joins a period, so leaving the option out once spoils none.
    pub fn period_mut(&mut self, bounds: Option<Bounds>) -> &mut Period {
        let end = bounds.map(|bounds| bounds.end);
        let start = match (bounds, self.periods.last()) {
            (Some(bounds), _) => bounds.start,
            (None, Some(last)) if last.end.is_none() => last.start,
            (None, last) => last.map_or(Moment::default(), |last| last.latest),
        };
        let index = self.periods.iter().rposition(|period| (period.start, period.end) == (start, end));
        let index = index.unwrap_or_else(|| {
            let index = self.periods.partition_point(|period| period.start <= start);
            self.periods.insert(index, Period { start, end, ..Period::default() });
            index
        });
        &mut self.periods[index]
    }

    /// Takes a file out of its segment, and drops what that leaves empty.
    pub fn remove_file(&mut self, name: &str) {
        for period in &mut self.periods {
            period.segments.iter_mut().for_each(|segment| segment.files.retain(|file| file.name != name));
            period.segments.retain(|segment| !segment.files.is_empty());
        }
        self.periods.retain(|period| !period.segments.is_empty());
    }

    pub fn count_builds(&mut self, inputs_by_id: &BTreeMap<Vec<u8>, u64>, now: Moment) {
        for (id, &inputs) in inputs_by_id {
            let build = self.build_ids.entry(hex::encode(id)).or_default();
            *build = Build { inputs: build.inputs.saturating_add(inputs), last_arrival: now };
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

    pub fn has_data(&self) -> bool {
        self.segments.iter().any(Segment::has_data)
    }
}

impl Segment {
    pub fn has_data(&self) -> bool {
        self.variant.is_some()
    }

    pub fn size(&self) -> u64 {
        self.files.iter().map(|file| file.size).sum()
    }
}
