//! The counters and bitmaps that a report is made from.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use hashbrown::HashMap;

use super::per_program::RawInputs;
use super::profile_record::ProfileRecord;
use crate::codec::vector::Word;
use crate::diagnostic::{Error, Result};
use crate::fleet::{self, Inputs};
use crate::instr::{IndexedProfile, Kind, Profile, RecordRef};

/// What ran: a profile, in the form that is quickest to look functions up in.
pub struct Counts<'a> {
    records: RecordStore<'a>,
    kind: Kind,
    build_ids: Vec<Vec<u8>>,
    /// Whether some of the counts may be of programs that are not among the build ids.
    lacks_build_ids: bool,
    /// The files and folders that the counts were read from.
    paths: Vec<PathBuf>,
    raw_inputs: Option<RawInputs>,
}

enum RecordStore<'a> {
    Indexed(IndexedProfile<'a>),
    Copied(CopiedRecords),
}

/// The records of a merged profile, by the hash of their name, which is all that a coverage mapping has.
#[derive(Default)]
struct CopiedRecords {
    /// The last record of each name. The earlier ones are linked from it.
    by_name: HashMap<u64, u32>,
    records: Vec<CopiedRecord>,
    counters: Vec<Word>,
    bitmaps: Vec<u8>,
}

struct CopiedRecord {
    hash: u64,
    counters: Range<usize>,
    bitmap: Range<usize>,
    previous: Option<u32>,
}

impl CopiedRecords {
    fn add(&mut self, record: &RecordRef<'_>) {
        let previous = self.by_name.insert(record.name_hash, self.records.len() as u32);
        let counters = append(&mut self.counters, record.counters);
        let bitmap = append(&mut self.bitmaps, record.bitmap());
        self.records.push(CopiedRecord { hash: record.hash, counters, bitmap, previous });
    }
}

fn append<T: Copy>(all: &mut Vec<T>, more: &[T]) -> Range<usize> {
    all.extend_from_slice(more);
    all.len() - more.len()..all.len()
}

impl Counts<'static> {
    /// No counts at all, for a report in which nothing has run.
    pub fn empty() -> Self {
        Self::new(RecordStore::Copied(CopiedRecords::default()), Kind::FRONT_END, Vec::new())
    }

    /// The counts of an indexed profile, of which only the parts that are needed are read.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let counts = Counts::from_indexed(IndexedProfile::open(&path)?)?;
        Ok(Self { paths: vec![path.as_ref().to_owned()], ..counts })
    }

    /// The counts of a merge, without the functions that never ran, as in a sparse profile.
    pub fn from_merged(profile: &Profile) -> Result<Self> {
        let mut copy = CopiedRecords::default();
        let has_run = |record: &RecordRef<'_>| ProfileRecord::any_has_run(record.counters, record.bitmap());
        profile.for_each_record_of_names_that(has_run, |record| copy.add(record))?;
        let build_ids = profile.binary_ids().map(<[u8]>::to_vec).collect();
        Ok(Self::new(RecordStore::Copied(copy), profile.kind(), build_ids))
    }

    /// Merges anything that [`fleet::merge`] takes, such as a directory of raw profiles. Also returns the merge's
    /// report.
    ///
    /// Unlike a merged profile, raw profiles tell which program each count is from. That keeps apart the functions that
    /// have one name in several programs, such as `main`.
    pub fn merge(paths: &[PathBuf], options: &fleet::Options) -> (Result<Self>, fleet::Report) {
        let mut inputs = Inputs::default();
        if let Err(error) = paths.iter().try_for_each(|path| inputs.add(path, 1)) {
            return (Err(error), fleet::Report::default());
        }
        let can_be_read_again = paths.iter().all(|path| path.is_file() || path.is_dir());
        let (profile, mut report) = fleet::merge(&inputs, options);
        let counts = profile.and_then(|profile| {
            let fleet::Profile::Instr(profile) = profile else {
                return Err(Error::usage("coverage needs instrumentation profiles, and these are samples"));
            };
            report.warnings.extend_from_slice(profile.warnings());
            Ok(Self {
                lacks_build_ids: report.build_ids.values().sum::<u64>() < report.merged,
                paths: paths.to_vec(),
                raw_inputs: can_be_read_again.then(|| RawInputs::new(inputs, options, &report)),
                ..Self::from_merged(&profile)?
            })
        });
        (counts, report)
    }
}

impl<'a> Counts<'a> {
    fn new(records: RecordStore<'a>, kind: Kind, build_ids: Vec<Vec<u8>>) -> Self {
        Self { records, kind, lacks_build_ids: build_ids.is_empty(), build_ids, paths: Vec::new(), raw_inputs: None }
    }

    /// The counts of an indexed profile that is open already.
    pub fn from_indexed(profile: IndexedProfile<'a>) -> Result<Self> {
        let kind = profile.kind();
        let build_ids = profile.binary_ids()?;
        Ok(Self::new(RecordStore::Indexed(profile), kind, build_ids))
    }

    /// Whether the profile only tells if code ran, and not how often.
    pub(in crate::coverage) fn has_single_byte_counters(&self) -> bool {
        self.kind.contains(Kind::BYTE_COVERAGE)
    }

    pub(super) fn build_ids(&self) -> &[Vec<u8>] {
        &self.build_ids
    }

    pub(super) fn lacks_build_ids(&self) -> bool {
        self.lacks_build_ids
    }

    pub(super) fn raw_inputs(&self) -> Option<&RawInputs> {
        self.raw_inputs.as_ref()
    }

    /// How many names the profile has.
    pub(super) fn names(&self) -> u64 {
        match &self.records {
            RecordStore::Indexed(profile) => profile.name_count(),
            RecordStore::Copied(copy) => copy.by_name.len() as u64,
        }
    }

    /// When the newest of the profile's files was written. This looks at every file in its folders.
    pub(super) fn last_written(&self) -> Option<SystemTime> {
        let entries = self.paths.iter().flat_map(|path| walkdir::WalkDir::new(path).follow_links(true)).flatten();
        entries
            .filter(|entry| entry.file_type().is_file())
            .filter_map(|file| file.metadata().ok()?.modified().ok())
            .max()
    }

    /// Fails if the counts are those of a file that has been rewritten since it was opened.
    pub(in crate::coverage) fn check_unchanged(&self) -> Result<()> {
        match &self.records {
            RecordStore::Indexed(profile) => profile.check_unchanged(),
            RecordStore::Copied(_) => Ok(()),
        }
    }

    /// The records of a name, in order of their hashes.
    pub(in crate::coverage) fn lookup(&self, name: &[u8], name_hash: u64) -> Result<Vec<ProfileRecord>> {
        let mut found = Vec::new();
        match &self.records {
            RecordStore::Indexed(profile) => {
                profile.visit_records(name, name_hash, |record| found.push(ProfileRecord::of(&record)))?;
            }
            RecordStore::Copied(copy) => {
                let mut next = copy.by_name.get(&name_hash).copied();
                while let Some(index) = next {
                    let record = &copy.records[index as usize];
                    let counters = copy.counters[record.counters.clone()].to_vec();
                    let bitmap = copy.bitmaps[record.bitmap.clone()].to_vec();
                    found.push(ProfileRecord { hash: record.hash, counters, bitmap });
                    next = record.previous;
                }
            }
        }
        found.sort_by_key(|record| record.hash);
        Ok(found)
    }
}

impl std::fmt::Debug for Counts<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Counts").field("kind", &self.kind).finish_non_exhaustive()
    }
}
