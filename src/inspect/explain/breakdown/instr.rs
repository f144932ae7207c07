//! The functions of an instrumentation profile.

use rayon::prelude::*;

use super::{Breakdown, BreakdownOptions, Distribution, FunctionShape, NameSpan, ProfiledFunction, to_u32};
use crate::codec::summary::CUTOFFS;
use crate::diagnostic::{Error, Remedy, Result, Warning, WarningKind};
use crate::inspect::source::InstrFile;
use crate::instr::{Encoding, Kind, RecordRef, SummaryBuilder};

/// How many parts each thread reads before their functions are added. A small number keeps their buffers in the cache.
const PARTS_PER_THREAD: usize = 8;

/// The functions of one part of the records.
#[derive(Default)]
struct FunctionBatch {
    functions: Vec<ProfiledFunction>,
    names: Vec<u8>,
    summary: SummaryBuilder,
}

/// Whether a record is among those asked for. An IR profile counts each function before inlining, after it, or both.
#[inline]
fn is_counted(record: &RecordRef<'_>, kind: Kind, context_sensitive: bool) -> bool {
    !kind.contains(Kind::IR) || record.is_context_sensitive() == context_sensitive
}

/// The sum of a record's counters. A hot or warm marker is no count.
#[inline]
pub(in crate::inspect::explain) fn total_of(record: &RecordRef<'_>) -> u64 {
    let sum: u128 = if record.is_pseudo() { 0 } else { record.counts().map(u128::from).sum() };
    sum.try_into().unwrap_or(u64::MAX)
}

impl Breakdown {
    pub(super) fn read_instr(&mut self, bytes: &[u8], options: &BreakdownOptions) -> Result<()> {
        let file = InstrFile::read_as_stored(bytes, &options.binaries)?;
        if file.contents.lightweight && !options.binaries.correlates() {
            let cause = "the profile has counters without their functions, and needs its program";
            return Err(Error::unsupported(cause).with_remedy(Remedy::NameProgram));
        }
        self.warnings.clone_from(&file.contents.warnings);
        if let Encoding::Indexed(version) = file.contents.encoding {
            self.indexed_version = Some(version);
        }
        let kind = file.contents.kind;
        let mut context_sensitive =
            options.context_sensitive || (options.prefers_context_sensitive && kind.contains(Kind::CONTEXT_SENSITIVE));
        self.add_records(&file, context_sensitive, options)?;
        // The runs of a build with -fcs-profile-generate have no other counts.
        if self.functions.is_empty() && kind.contains(Kind::CONTEXT_SENSITIVE) && !context_sensitive {
            context_sensitive = true;
            self.add_records(&file, context_sensitive, options)?;
        }
        if context_sensitive && !kind.contains(Kind::CONTEXT_SENSITIVE) {
            self.warnings.push(Warning::new(WarningKind::Notice, "the profile has no context-sensitive counts"));
        }
        self.instrumentation = match (kind.contains(Kind::IR), context_sensitive) {
            (false, _) => Kind::FRONT_END,
            (true, false) => Kind::IR,
            (true, true) => Kind::IR | Kind::CONTEXT_SENSITIVE,
        };
        Ok(())
    }

    fn add_records(&mut self, file: &InstrFile<'_>, context_sensitive: bool, options: &BreakdownOptions) -> Result<()> {
        let contents = &file.contents;
        let mut summary = SummaryBuilder::default();
        self.functions.try_reserve_exact(contents.record_count())?;
        self.by_md5 = hashbrown::HashTable::with_capacity(contents.record_count());
        self.names.clear();
        let read_part = |part: usize| {
            file.visit(part, |records| {
                let counted = records.iter().filter(|record| is_counted(record, contents.kind, context_sensitive));
                FunctionBatch::of(counted, to_u32(part)?, options)
            })
        };
        let window = PARTS_PER_THREAD * rayon::current_num_threads();
        for first in (0..contents.parts()).step_by(window) {
            let parts = first..contents.parts().min(first + window);
            for batch in parts.into_par_iter().map(read_part).collect::<Result<Vec<_>>>()? {
                self.names.push(batch.names.as_slice().into());
                for function in batch.functions {
                    self.add_record(function)?;
                }
                summary = summary.combine(batch.summary);
            }
        }
        let summary = summary.finish(&CUTOFFS);
        self.distribution = Distribution { counters: summary.counters, cutoffs: summary.cutoffs };
        Ok(())
    }

    /// Adds a record to its function. A raw file may repeat a function, and any file may have one name in several
    /// shapes.
    #[inline]
    fn add_record(&mut self, record: ProfiledFunction) -> Result<()> {
        let Some(index) = self.insert(record)? else { return Ok(()) };
        let known = &mut self.functions[index];
        if known.shape != record.shape && !known.has_several_shapes {
            known.has_several_shapes = true;
            self.shapes.insert((known.md5, known.shape), known.total);
        }
        if known.has_several_shapes {
            let total = self.shapes.entry((record.md5, record.shape)).or_default();
            *total = total.saturating_add(record.total);
        }
        known.total = known.total.saturating_add(record.total);
        known.own = known.total;
        if !known.is_named {
            known.name = record.name;
            known.stable_key = record.stable_key;
            known.is_named = record.is_named;
        }
        Ok(())
    }
}

impl FunctionBatch {
    fn of<'a>(
        records: impl Iterator<Item = &'a RecordRef<'a>>,
        block: u32,
        options: &BreakdownOptions,
    ) -> Result<Self> {
        let mut batch = Self::default();
        batch.functions.reserve_exact(records.size_hint().1.unwrap_or(0));
        for record in records {
            let total = total_of(record);
            let is_named = total != 0 || options.with_idle_names;
            let name = if is_named { record.name } else { &[] };
            batch.functions.push(ProfiledFunction {
                md5: record.name_hash,
                stable_key: options.aliases.key(record.name, record.name_hash, total != 0),
                total,
                own: total,
                shape: FunctionShape { hash: record.hash, counters: to_u32(record.counters.len())? },
                name: NameSpan { block, start: to_u32(batch.names.len())?, length: to_u32(name.len())? },
                is_top_level: true,
                has_several_shapes: false,
                is_named,
            });
            batch.names.extend_from_slice(name);
            if options.with_distribution {
                batch.summary.add(record);
            }
        }
        Ok(batch)
    }
}
