//! What one checked input holds, whatever its encoding.

use std::ops::{Range, RangeInclusive};

use rayon::prelude::*;

use super::dumps::{self, DumpSummary};
use super::indexed::chains::ChainRecords;
use super::raw::run::CheckedDump;
use super::stored::StoredRecords;
use super::text::piece::TextPiece;
use crate::diagnostic::{Fault, Result, Warning};
use crate::instr::kind::{Kind, Stated};
use crate::instr::record::{Extras, PART_RECORDS, RecordRef};
use crate::instr::target;
use crate::instr::traces::Traces;
use crate::instr::values::ValueKind;
use crate::profile::{Release, Variant};
use crate::system::release_pages;

/// How an instrumentation profile is stored, with the version of the format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Encoding {
    Raw(u32),
    Indexed(u32),
    Text,
}

/// Consecutive records of an input, in the form that their reader finds cheapest.
pub(in crate::instr) enum RecordSet<'a> {
    Raw(Box<CheckedDump<'a>>),
    Indexed(ChainRecords<'a>),
    Text(Box<TextPiece<'a>>),
}

impl RecordSet<'_> {
    pub fn len(&self) -> usize {
        match self {
            Self::Raw(dump) => dump.layout.functions.len(),
            Self::Indexed(chains) => chains.len(),
            Self::Text(piece) => piece.len(),
        }
    }

    /// Some of the records. Extras that are not stored as such are built in `scratch`.
    pub fn records<'s>(&'s self, range: Range<usize>, scratch: &'s mut Vec<Extras>) -> Vec<RecordRef<'s>> {
        match self {
            Self::Raw(dump) => dump.counts.records(&dump.layout, range, scratch),
            Self::Indexed(chains) => chains.records(range, scratch),
            Self::Text(piece) => piece.records(range, scratch),
        }
    }

    /// The sum of all the counts.
    fn total(&self) -> u128 {
        if let Self::Raw(dump) = self {
            return dump.counts.total(&dump.layout);
        }
        let of_part = |start: usize| {
            let part = start..self.len().min(start + 2 * PART_RECORDS);
            self.records(part, &mut Vec::new()).iter().map(RecordRef::total).sum::<u128>()
        };
        (0..self.len()).step_by(2 * PART_RECORDS).map(of_part).sum()
    }
}

/// One input that has been checked whole.
pub(crate) struct Contents<'a> {
    /// How the input is stored. For a raw file, this and `version_word` are those of its first dump that is not empty.
    pub encoding: Encoding,
    /// The version with its flags, as stored; 0 for text.
    pub version_word: u64,
    /// For a raw file, the flags of all its dumps that are not empty.
    pub kind: Kind,
    /// A summary of each dump of a raw file. Other formats have none.
    pub dumps: Vec<DumpSummary>,
    pub binary_ids: Vec<Vec<u8>>,
    pub vtable_names: Vec<Vec<u8>>,
    pub traces: Traces,
    pub memprof_offset: Option<u64>,
    /// Whether a raw file holds counters whose records stayed in the program.
    pub lightweight: bool,
    pub warnings: Vec<Warning>,
    pub(in crate::instr) stated: Stated,
    pub(in crate::instr) sets: Vec<RecordSet<'a>>,
    pub(in crate::instr) parts: Vec<SetPart>,
    /// The records that follow those of the sets, and went to a store for lack of memory. Only a merge has any.
    pub(in crate::instr) stored: Option<StoredRecords>,
}

/// Reusable buffers for the parts of records that have to be converted from the input's own form.
#[derive(Default)]
pub(crate) struct Scratch(Vec<Extras>);

/// A range of one set, and the number of records in the file before it.
pub(in crate::instr) struct SetPart {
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
            stored: None,
        }
    }

    pub(super) fn push(&mut self, set: RecordSet<'a>) {
        let before = self.record_count();
        let records = set.len();
        // The parts are of even size, so that a set just over the usual size does not end in a tiny part.
        let size = records.div_ceil((records / PART_RECORDS).max(1));
        self.parts.extend((0..records).step_by(size.max(1)).map(|start| SetPart {
            set: self.sets.len(),
            range: start..records.min(start + size),
            preceding: before + start,
        }));
        self.sets.push(set);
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

    /// The variant with which other inputs must be compatible, if this one has records.
    pub(in crate::instr) fn variant(&self) -> Variant {
        let of_dumps = self.dumps.iter().filter(|dump| !dump.is_empty).map(|dump| dump.kind.variant(Stated::Fully));
        of_dumps.fold(self.kind.variant(self.stated), Variant::union)
    }

    /// Refuses a file whose own dumps have kinds that clash. It is bad whatever the other inputs are.
    pub fn check_kinds(&self, allow_mixed: bool) -> Result<()> {
        if self.dumps.len() < 2 {
            return Ok(());
        }
        let describe = |_, [one, other]: [&str; 2]| {
            format!(
                "one dump in this file has {one}, and another has {other}; %m in LLVM_PROFILE_FILE gives each module its own file"
            )
        };
        let all = self.variant();
        all.check_against(all, allow_mixed, describe).map_err(|error| error.with_fault(Fault::BadInput))
    }

    /// The sum of all the counts. `file` is the input, whose mapped pages are released as the pass goes.
    pub(in crate::instr) fn total(&self, file: &[u8]) -> u128 {
        const SETS_PER_RELEASE: usize = 4;
        let of_sets = |sets: &[RecordSet<'_>]| {
            let total = sets.iter().map(RecordSet::total).sum::<u128>();
            if self.sets.len() > SETS_PER_RELEASE {
                release_pages(file);
            }
            total
        };
        let of_stored = self.stored.as_ref().map_or(0, |stored| stored.total);
        self.sets.par_chunks(SETS_PER_RELEASE).map(of_sets).sum::<u128>() + of_stored
    }

    /// The releases that read all of a raw file.
    pub fn raw_readers(&self) -> Option<RangeInclusive<u32>> {
        dumps::readers(&self.dumps)
    }

    /// The oldest release that writes this version of the encoding. Text has no version.
    pub(in crate::instr) fn oldest_release(&self) -> Option<Release> {
        let newest_dump = dumps::deciding(&self.dumps).map(|dump| dump.version).max();
        match self.encoding {
            Encoding::Raw(version) => Some(target::first_release_for_raw(newest_dump.unwrap_or(version))),
            Encoding::Indexed(version) => Some(target::first_release_for_indexed(version)),
            Encoding::Text => None,
        }
    }

    pub(in crate::instr) fn has_records(&self) -> bool {
        self.record_count() != 0 || self.stored.as_ref().is_some_and(|stored| stored.cells.records() != 0)
    }

    /// How many records the parts have.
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
        let pieces =
            self.sets.iter().filter_map(|set| if let RecordSet::Text(piece) = set { Some(piece) } else { None });
        pieces.flat_map(|piece| piece.names_of(ValueKind::CallTarget))
    }
}
