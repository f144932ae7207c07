//! The manifests that earlier releases wrote, and their conversion to today's.
//!
//! Every file stays where it is, so the migration is one replacement of the manifest, which a kill cannot split. A
//! collector then adds the lists that those versions lack. The order of the fields is part of each format, through its
//! checksum.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::manifest::{
    BuildCounts, InputCounts, Manifest, Period, ReceiptKind, ReceiptList, Route, StoredFile, StoredKind, StoredSegment,
};
use crate::collect::calendar::Moment;
use crate::collect::route::{Routing, UNROUTED};
use crate::fleet::Kind;

/// Version 1 did not record which LLVM release made its inputs, and wrote its outputs for this one.
const RELEASE_OF_VERSION_1: u32 = 22;

/// Version 1 had one running result, which each batch replaced.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Manifest1 {
    id: String,
    generation: u64,
    result: Option<Result1>,
    inputs: Counts1,
    counted_batches: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Result1 {
    file: String,
    #[serde(with = "StoredKind")]
    kind: Kind,
    size: u64,
    crc32: u32,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Counts1 {
    total: u64,
    merged: u64,
    empty: u64,
    rejected: u64,
}

impl Manifest1 {
    /// The running result becomes the first segment where it lies, so a new manifest is the whole migration.
    pub fn convert(self, folder: &Path) -> Manifest {
        let Self { id, generation, result, inputs: Counts1 { total, merged, empty, rejected }, counted_batches } = self;
        let inputs = InputCounts { total, merged, empty, rejected, duplicate: 0 };
        let mut route = Route { inputs, ..Route::default() };
        if let Some(Result1 { file: name, kind, size, crc32 }) = result {
            let modified = folder.join(&name).metadata().and_then(|metadata| metadata.modified());
            let latest = modified.map_or(Moment::now(), |modified| Moment::now().min(modified.into()));
            let segments = vec![StoredSegment { kind, variant: None, files: vec![StoredFile { name, size, crc32 }] }];
            let release = (merged > 0).then_some(RELEASE_OF_VERSION_1);
            route.periods.push(Period {
                latest,
                inputs: merged,
                release,
                segments,
                lacks_shapes: true,
                ..Period::default()
            });
            route.last_arrival = latest;
        }
        let routes = [(UNROUTED.to_owned(), route)].into();
        Manifest { id, generation, inputs, counted_batches, routes, ..Manifest::default() }
    }
}

/// Version 2 had routes of one folder, only the receipts of retries, and one LLVM release for the life of a route.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Manifest2 {
    id: String,
    generation: u64,
    routing: Option<Routing>,
    inputs: InputCounts,
    counted_batches: Vec<String>,
    routes: BTreeMap<String, Route2>,
    receipts: Vec<Receipts2>,
    program: Option<String>,
    met_unrelated_programs: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Route2 {
    inputs: InputCounts,
    last_arrival: Moment,
    release: Option<u32>,
    build_ids: BTreeMap<String, BuildCounts>,
    damaged_files: u64,
    shapes: Option<StoredFile>,
    periods: Vec<Period2>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Period2 {
    start: Moment,
    end: Option<Moment>,
    latest: Moment,
    inputs: u64,
    shapes_noted: bool,
    segments: Vec<StoredSegment>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Receipts2 {
    latest: Moment,
    stored: StoredFile,
}

impl Manifest2 {
    /// The receipts are in no order yet. They are sorted when a collector first checks them.
    pub fn convert(self) -> Manifest {
        let as_list = |Receipts2 { latest, stored }| ReceiptList { kind: ReceiptKind::Retry, latest, stored };
        Manifest {
            id: self.id,
            generation: self.generation,
            routing: self.routing,
            route_depth: usize::from(self.routing == Some(Routing::Directory)),
            inputs: self.inputs,
            counted_batches: self.counted_batches,
            routes: self.routes.into_iter().map(|(name, route)| (name, route.convert())).collect(),
            receipts: self.receipts.into_iter().map(as_list).collect(),
            kept_files: Vec::new(),
            program: self.program,
            met_unrelated_programs: self.met_unrelated_programs,
        }
    }
}

impl Route2 {
    fn convert(self) -> Route {
        let Self { inputs, last_arrival, release, build_ids, damaged_files, shapes, periods } = self;
        // Only raw and indexed profiles carry build ids.
        let has_binary_inputs = !build_ids.is_empty();
        let periods = periods.into_iter().map(|period| period.convert(release, has_binary_inputs)).collect();
        Route { inputs, last_arrival, build_ids, damaged_files, history: None, history_of_version_2: shapes, periods }
    }
}

impl Period2 {
    fn convert(self, release: Option<u32>, has_binary_inputs: bool) -> Period {
        let Self { start, end, latest, inputs, shapes_noted: _, segments } = self;
        Period {
            start,
            end,
            latest,
            inputs,
            release,
            has_binary_inputs,
            lacks_shapes: true,
            segments,
            ..Period::default()
        }
    }
}
