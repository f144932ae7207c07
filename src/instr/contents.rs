//! What one checked input holds, whatever its encoding.

use std::ops::{Range, RangeInclusive};

use super::dumps::{self, DumpSummary};
use super::kind::{self, Kind, Stated};
use super::origin::Source;
use super::record::{Extras, RecordRef};
use super::target;
use super::traces::Traces;
use crate::diagnostic::{Result, Warning};
use crate::profile::Release;

/// Records are handled in parts of about this many, which stay in a core's cache.
pub(super) const PART_RECORDS: usize = 2048;

/// How an instrumentation profile is stored, with the version of the format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Encoding {
    Raw(u32),
    Indexed(u32),
    Text,
}

/// Consecutive records of an input, in the form that their reader finds cheapest.
pub(super) trait RecordSet: Send + Sync {
    fn len(&self) -> usize;

    /// Some of the records. Extras that are not stored as such are built in `scratch`.
    fn records<'s>(&'s self, range: Range<usize>, scratch: &'s mut Vec<Extras>) -> Vec<RecordRef<'s>>;

    /// The sum of all the counts.
    fn total(&self) -> u128 {
        let of_part = |start: usize| {
            let part = start..self.len().min(start + 2 * PART_RECORDS);
            self.records(part, &mut Vec::new()).iter().map(RecordRef::total).sum::<u128>()
        };
        (0..self.len()).step_by(2 * PART_RECORDS).map(of_part).sum()
    }

    /// Adds all the records to the sum that their reader keeps for their program, if it has one.
    fn add_to_program(&self, _source: Source<'_>) -> bool {
        false
    }

    /// Adds what it can of some records to the sums that their reader keeps for their units, and gives the others.
    fn add_to_units<'s>(
        &'s self,
        range: Range<usize>,
        _: Source<'_>,
        scratch: &'s mut Vec<Extras>,
    ) -> Vec<RecordRef<'s>> {
        self.records(range, scratch)
    }

    /// Frees what it can of the records before `end`, which are not going to be asked for again.
    fn forget_before(&mut self, _end: usize) {}

    /// The names of call targets, one to a line, where the encoding spells them.
    fn target_names(&self) -> &[u8] {
        &[]
    }
}

/// One input that has been checked whole.
pub(crate) struct Contents<'a> {
    /// For a raw file, this and the next are those of its first dump that is not empty.
    pub encoding: Encoding,
    /// The version with its flags, as stored; 0 for text.
    pub version_word: u64,
    /// For a raw file, the flags of all its dumps that are not empty.
    pub kind: Kind,
    /// Empty unless the file is raw.
    pub dumps: Vec<DumpSummary>,
    pub binary_ids: Vec<Vec<u8>>,
    pub vtable_names: Vec<Vec<u8>>,
    pub traces: Traces,
    pub memprof_offset: Option<u64>,
    /// Whether a raw file holds counters whose records stayed in the program.
    pub lightweight: bool,
    pub warnings: Vec<Warning>,
    pub(super) stated: Stated,
    pub(super) sets: Vec<Box<dyn RecordSet + 'a>>,
    parts: Vec<Part>,
}

/// Room for the parts of records that an input does not store as such.
#[derive(Default)]
pub(crate) struct Scratch(Vec<Extras>);

/// A range of one set, and the number of records in the file before it.
struct Part {
    set: usize,
    range: Range<usize>,
    preceding: usize,
}

impl<'a> Contents<'a> {
    pub(super) fn new(encoding: Encoding, version_word: u64, kind: Kind) -> Self {
        Self {
            encoding,
            version_word,
            kind,
            dumps: Vec::new(),
            binary_ids: Vec::new(),
            vtable_names: Vec::new(),
            traces: Traces::default(),
            memprof_offset: None,
            lightweight: false,
            warnings: Vec::new(),
            stated: Stated::Fully,
            sets: Vec::new(),
            parts: Vec::new(),
        }
    }

    pub(super) fn push(&mut self, set: impl RecordSet + 'a) {
        let before = self.record_count();
        let records = set.len();
        // Even parts, so that a set just over the size does not leave a stub.
        let size = records.div_ceil((records / PART_RECORDS).max(1));
        self.parts.extend((0..records).step_by(size.max(1)).map(|start| Part {
            set: self.sets.len(),
            range: start..records.min(start + size),
            preceding: before + start,
        }));
        self.sets.push(Box::new(set));
    }

    /// Describes a raw file by its dumps.
    pub(super) fn set_dumps(&mut self, dumps: Vec<DumpSummary>) {
        let deciding = dumps::deciding(&dumps);
        if let Some(first) = deciding.clone().next() {
            self.encoding = Encoding::Raw(first.version);
            self.version_word = first.version_word;
        }
        self.kind = deciding.fold(Kind::default(), |kind, dump| kind | dump.kind);
        self.lightweight = dumps.iter().any(|dump| dump.counters_only);
        self.dumps = dumps;
    }

    /// The kind of the whole, and then each other kind that one of its dumps has.
    pub(super) fn kinds(&self) -> Vec<Kind> {
        let mut kinds = vec![self.kind];
        for dump in self.dumps.iter().filter(|dump| !dump.is_empty) {
            if !kinds.contains(&dump.kind) {
                kinds.push(dump.kind);
            }
        }
        kinds
    }

    /// Fails as a merge of this input alone does if its dumps are of kinds that do not go together.
    pub fn check_kinds(&self) -> Result<()> {
        kind::check_dumps(&self.kinds(), false)
    }

    /// The releases that read all of a raw file.
    pub fn raw_readers(&self) -> Option<RangeInclusive<u32>> {
        dumps::readers(&self.dumps)
    }

    /// The oldest release that writes this version of the encoding.
    pub(super) fn oldest_release(&self) -> Release {
        let newest_dump = dumps::deciding(&self.dumps).map(|dump| dump.version).max();
        match self.encoding {
            Encoding::Raw(version) => target::first_release_for_raw(newest_dump.unwrap_or(version)),
            Encoding::Indexed(version) => target::first_release_for_indexed(version),
            Encoding::Text => Release::at_least(0),
        }
    }

    pub fn record_count(&self) -> usize {
        self.parts.last().map_or(0, |last| last.preceding + last.range.len())
    }

    /// The number of parts, which hold the records in file order and can be visited in parallel.
    pub fn parts(&self) -> usize {
        self.parts.len()
    }

    pub fn visit<T>(&self, part: usize, visit: impl FnOnce(&[RecordRef<'_>]) -> T) -> T {
        visit(&self.records(part, &mut Scratch::default()))
    }

    /// The records of a part, for as long as `scratch` lives.
    pub fn records<'s>(&'s self, part: usize, scratch: &'s mut Scratch) -> Vec<RecordRef<'s>> {
        let part = &self.parts[part];
        scratch.0.clear();
        self.sets[part.set].records(part.range.clone(), &mut scratch.0)
    }

    /// The names that a text profile gives its call targets, with repeats.
    pub fn target_names(&self) -> impl Iterator<Item = &[u8]> {
        self.sets.iter().flat_map(|set| set.target_names().split(|&byte| byte == b'\n')).filter(|name| !name.is_empty())
    }
}
