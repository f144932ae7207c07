//! The counters and bitmaps that a report is made from.

use std::ops::Range;
use std::path::Path;

use hashbrown::HashMap;

use crate::codec::vector::Word;
use crate::diagnostic::Result;
use crate::instr::{IndexedProfile, Kind, Profile, RecordRef};

/// What ran: a profile, in the form that is quickest to look functions up in.
pub struct Counts<'a> {
    source: Source<'a>,
    kind: Kind,
    build_ids: Vec<Vec<u8>>,
}

enum Source<'a> {
    Indexed(IndexedProfile<'a>),
    Copied(CopiedRecords),
}

/// Names are known only by their hashes here, as they are in a coverage mapping.
#[derive(Default)]
struct CopiedRecords {
    /// The last record of each name. The earlier ones are linked from it.
    by_name: HashMap<u64, u32>,
    records: Vec<CopiedRecord>,
    counters: Vec<Word>,
    bitmaps: Vec<u8>,
}

impl CopiedRecords {
    fn add(&mut self, name_hash: u64, FunctionCounts { hash, counters, bitmap }: FunctionCounts<'_>) {
        let previous = self.by_name.insert(name_hash, self.records.len() as u32);
        let counters = append(&mut self.counters, counters);
        let bitmap = append(&mut self.bitmaps, bitmap);
        self.records.push(CopiedRecord { hash, counters, bitmap, previous });
    }
}

struct CopiedRecord {
    hash: u64,
    counters: Range<usize>,
    bitmap: Range<usize>,
    previous: Option<u32>,
}

/// One record of a function.
#[derive(Clone, Copy)]
pub(super) struct FunctionCounts<'a> {
    pub hash: u64,
    pub counters: &'a [Word],
    pub bitmap: &'a [u8],
}

impl<'a> FunctionCounts<'a> {
    fn of(record: RecordRef<'a>) -> Self {
        Self { hash: record.hash, counters: record.counters, bitmap: record.bitmap() }
    }

    pub fn has_run(&self) -> bool {
        self.counters.iter().any(|counter| counter.get() != 0) || self.bitmap.iter().any(|&byte| byte != 0)
    }
}

impl Counts<'static> {
    /// No counts at all, for a report in which nothing has run.
    pub fn empty() -> Self {
        Self { source: Source::Copied(CopiedRecords::default()), kind: Kind::FRONT_END, build_ids: Vec::new() }
    }

    /// The counts of an indexed profile, of which only the parts that are needed are read.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Counts::from_indexed(IndexedProfile::open(path)?)
    }

    /// The counts of a merge, without the functions that never ran, as in a sparse profile.
    pub fn from_merged(profile: &Profile) -> Result<Self> {
        let mut copy = CopiedRecords::default();
        let has_run = |record: &RecordRef<'_>| FunctionCounts::of(*record).has_run();
        profile
            .for_each_record_of_names_that(has_run, |record| copy.add(record.name_hash, FunctionCounts::of(*record)))?;
        let build_ids = profile.binary_ids().map(<[u8]>::to_vec).collect();
        Ok(Self { source: Source::Copied(copy), kind: profile.kind(), build_ids })
    }
}

impl<'a> Counts<'a> {
    /// The counts of an indexed profile that is open already.
    pub fn from_indexed(profile: IndexedProfile<'a>) -> Result<Self> {
        Ok(Self { kind: profile.kind(), build_ids: profile.binary_ids()?, source: Source::Indexed(profile) })
    }

    pub(super) fn kind(&self) -> Kind {
        self.kind
    }

    pub(super) fn build_ids(&self) -> &[Vec<u8>] {
        &self.build_ids
    }

    /// Fails if the counts are those of a file that has been rewritten since it was opened.
    pub(super) fn check_unchanged(&self) -> Result<()> {
        match &self.source {
            Source::Indexed(profile) => profile.check_unchanged(),
            Source::Copied(_) => Ok(()),
        }
    }

    /// Calls `visit` with each record of a name.
    pub(super) fn visit(&self, name: &[u8], name_hash: u64, mut visit: impl FnMut(FunctionCounts<'_>)) -> Result<()> {
        match &self.source {
            Source::Indexed(profile) => {
                profile.visit_records(name, name_hash, |record| visit(FunctionCounts::of(record)))
            }
            Source::Copied(copy) => {
                let mut next = copy.by_name.get(&name_hash).copied();
                while let Some(record) = next.map(|index| &copy.records[index as usize]) {
                    let counters = &copy.counters[record.counters.clone()];
                    let bitmap = &copy.bitmaps[record.bitmap.clone()];
                    visit(FunctionCounts { hash: record.hash, counters, bitmap });
                    next = record.previous;
                }
                Ok(())
            }
        }
    }
}

impl std::fmt::Debug for Counts<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Counts").field("kind", &self.kind).finish_non_exhaustive()
    }
}

fn append<T: Copy>(all: &mut Vec<T>, more: &[T]) -> Range<usize> {
    all.extend_from_slice(more);
    all.len() - more.len()..all.len()
}
