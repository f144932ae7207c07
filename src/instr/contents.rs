//! What one checked input holds, whatever its encoding.

use std::ops::Range;

use super::kind::{Kind, Stated};
use super::record::{Extras, RecordRef};
use super::table::{Source, Table};
use super::traces::Traces;
use crate::warning::Warning;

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

    /// Adds all the records to a sum that reaches the table later, if there is one.
    fn accumulate(&self, _source: Source<'_>) -> bool {
        false
    }

    /// Adds some of the records, the first of which has the origin of `source`.
    fn add_to(&self, table: &Table, range: Range<usize>, source: Source<'_>) {
        self.add_in_batches(table, range, source);
    }

    /// [`Self::add_to`] for records that have no faster way.
    fn add_in_batches(&self, table: &Table, range: Range<usize>, source: Source<'_>) {
        for batch in table.batches(range.clone()) {
            table.add(&self.records(batch.clone(), &mut Vec::new()), source.after(batch.start - range.start));
        }
    }

    /// The names of call targets, one to a line, where the encoding spells them.
    fn target_names(&self) -> &[u8] {
        &[]
    }
}

/// One input that has been checked whole.
pub(crate) struct Contents<'a> {
    pub encoding: Encoding,
    /// The version with its flags, as stored; 0 for text.
    pub version_word: u64,
    pub kind: Kind,
    pub binary_ids: Vec<Vec<u8>>,
    pub vtable_names: Vec<Vec<u8>>,
    pub traces: Traces,
    pub memprof_offset: Option<u64>,
    /// Whether a raw file holds counters whose records stayed in the program.
    pub lightweight: bool,
    pub warnings: Vec<Warning>,
    pub(super) stated: Stated,
    /// The kinds of later dumps in a raw file, where they differ from the first.
    pub(super) later_kinds: Vec<Kind>,
    pub(super) sets: Vec<Box<dyn RecordSet + 'a>>,
    parts: Vec<Part>,
}

/// Room for the parts of records that an input does not store as such.
#[derive(Default)]
pub(crate) struct Scratch(Vec<Extras>);

/// A range of one set, and the number of records in the file before it.
pub(super) struct Part {
    pub set: usize,
    pub range: Range<usize>,
    pub preceding: usize,
}

impl<'a> Contents<'a> {
    pub(super) fn new(encoding: Encoding, version_word: u64, kind: Kind) -> Self {
        Self {
            encoding,
            version_word,
            kind,
            binary_ids: Vec::new(),
            vtable_names: Vec::new(),
            traces: Traces::default(),
            memprof_offset: None,
            lightweight: false,
            warnings: Vec::new(),
            stated: Stated::Fully,
            later_kinds: Vec::new(),
            sets: Vec::new(),
            parts: Vec::new(),
        }
    }

    pub(super) fn push(&mut self, set: impl RecordSet + 'a) {
        let (before, records) = (self.record_count(), set.len());
        // Even parts, so that a set just over the size does not leave a stub.
        let size = records.div_ceil((records / PART_RECORDS).max(1));
        self.parts.extend((0..records).step_by(size.max(1)).map(|start| Part {
            set: self.sets.len(),
            range: start..records.min(start + size),
            preceding: before + start,
        }));
        self.sets.push(Box::new(set));
    }

    pub fn record_count(&self) -> usize {
        self.parts.last().map_or(0, |last| last.preceding + last.range.len())
    }

    /// The number of parts, which hold the records in file order and can be visited in parallel.
    pub fn parts(&self) -> usize {
        self.parts.len()
    }

    pub(super) fn part(&self, index: usize) -> &Part {
        &self.parts[index]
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
