//! Raw profiles, as the profile runtime writes them: one dump for each module of a process.
//!
//! Most of a dump is the same in every run of a program. The second time that a program is seen,
//! its checked layout is kept. Each later run is recognised by comparing bytes, and its whole
//! counter section is added to a running sum, with no work for each function.

mod counts;
mod dump;
mod introsort;
mod layout;
mod names;
mod programs;
mod skeleton;
mod sums;
mod targets;
mod unit;
mod units;

use std::ops::Range;
use std::sync::Arc;

use zerocopy::{BE, LE};

use self::counts::Counts;
use self::dump::{Dump, Machine, Of};
use self::layout::Layout;
use self::programs::{Program, Programs};
use self::skeleton::Skeleton;
use self::sums::Sums;
use self::targets::Functions;
use self::units::Units;
use super::contents::{Contents, Encoding, RecordSet};
use super::record::{Extras, RecordRef};
use super::table::{Source, Table};
use super::traces::{Trace, Traces};
use super::values::{Entry, ValueKind};
use crate::binary::{Binaries, Lightweight};
use crate::codec::Cursor;
use crate::error::{Error, Result};
use crate::warning::{Warning, WarningKind};

/// What earlier inputs of a merge have taught.
#[derive(Default)]
pub(super) struct Caches {
    units: Units,
    programs: Programs,
}

impl Caches {
    /// Moves the sums of programs and units that had to make room into the table.
    pub fn drain_evicted(&self, table: &Table, table_grew: bool) {
        let table_bytes = table_grew.then(|| table.bytes());
        self.programs.drain_evicted(table, table_bytes);
        self.units.drain_evicted(table, table_bytes);
    }

    pub fn drain(self, table: &Table) {
        self.programs.drain(table);
        self.units.drain(table);
    }
}

#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub binaries: &'a Binaries,
    pub caches: Option<&'a Caches>,
}

type Read = for<'a> fn(&'a [u8], Context<'_>) -> Result<Contents<'a>>;

fn reader_for(bytes: &[u8]) -> Option<Read> {
    fn reader<M: Machine>(bytes: &[u8]) -> Option<Read> {
        M::starts(bytes).then_some(read_as::<M>)
    }
    let readers = [reader::<Of<LE, 8>>, reader::<Of<LE, 4>>, reader::<Of<BE, 8>>, reader::<Of<BE, 4>>];
    readers.iter().find_map(|reader| reader(bytes))
}

pub(super) fn detect(bytes: &[u8]) -> bool {
    reader_for(bytes).is_some()
}

pub(super) fn read<'a>(bytes: &'a [u8], context: Context<'_>) -> Result<Contents<'a>> {
    let read = reader_for(bytes).ok_or_else(|| bad_magic(&Cursor::new(bytes)))?;
    read(bytes, context)
}

fn bad_magic(cursor: &Cursor<'_>) -> Error {
    cursor.error("invalid instrumentation profile data (bad magic)")
}

fn read_as<'a, M: Machine>(bytes: &'a [u8], context: Context<'_>) -> Result<Contents<'a>> {
    let mut cursor = Cursor::new(bytes);
    let mut dump = Dump::read::<M>(&mut cursor)?;
    let mut contents = Contents::new(Encoding::Raw(dump.version), dump.version_word, dump.kind);
    let mut timestamps = Vec::new();
    loop {
        let run = read_run::<M>(&dump, &mut cursor, context, &mut contents)?;
        counts::read_timestamps::<M>(&dump, &run.layout, &mut timestamps);
        contents.binary_ids.extend(dump.binary_ids.iter().map(|id| id.to_vec()));
        if dump.kind != contents.kind && run.len() != 0 && !contents.later_kinds.contains(&dump.kind) {
            contents.later_kinds.push(dump.kind);
        }
        contents.lightweight |= dump.is_lightweight();
        contents.push(run);
        cursor.skip_zeros();
        if cursor.is_empty() {
            break;
        }
        check_next_header::<M>(&cursor, dump.version)?;
        dump = Dump::read::<M>(&mut cursor)?;
    }
    if !timestamps.is_empty() {
        timestamps.sort_unstable();
        contents.traces =
            Traces::one(Trace { weight: 1, functions: timestamps.into_iter().map(|(_, name)| name).collect() });
    }
    Ok(contents)
}

fn check_next_header<M: Machine>(cursor: &Cursor<'_>, previous_version: u32) -> Result<()> {
    const SMALLEST_HEADER: usize = 64;
    if cursor.rest().len() < SMALLEST_HEADER {
        Err(cursor.error("malformed instrumentation profile data: not enough space for another header"))
    } else if !M::starts(cursor.rest()) {
        Err(bad_magic(cursor))
    } else if !cursor.offset().is_multiple_of(8) && previous_version >= 8 {
        // Before that, build ids were not padded.
        Err(cursor.error("malformed instrumentation profile data: insufficient padding"))
    } else {
        Ok(())
    }
}

/// One dump, checked.
struct Run<'a> {
    layout: Arc<Layout>,
    program: Option<Arc<Program>>,
    counts: Counts<'a>,
}

impl RecordSet for Run<'_> {
    fn len(&self) -> usize {
        self.layout.functions.len()
    }

    fn records<'s>(&'s self, range: Range<usize>, scratch: &'s mut Vec<Extras>) -> Vec<RecordRef<'s>> {
        self.counts.records(&self.layout, range, scratch)
    }

    fn accumulate(&self, source: Source<'_>) -> bool {
        self.program.as_ref().is_some_and(|program| program.sums.add(&self.counts, source))
    }

    fn add_to(&self, table: &Table, range: Range<usize>, source: Source<'_>) {
        let rest = self.counts.add_to_units(&self.layout, range, source);
        for batch in table.batches(0..rest.len()) {
            let (indices, source) = (rest[batch.clone()].iter().copied(), source.after(batch.start));
            table.add(&self.counts.records(&self.layout, indices, &mut Vec::new()), source);
        }
    }
}

/// Checks a dump, and reads the value data that follows it at `cursor`.
fn read_run<'a, M: Machine>(
    dump: &Dump<'a>,
    cursor: &mut Cursor<'a>,
    context: Context<'_>,
    contents: &mut Contents<'_>,
) -> Result<Run<'a>> {
    let (layout, program) = find_layout::<M>(dump, context, &mut contents.warnings)?;
    contents.vtable_names.extend_from_slice(&layout.vtable_names);
    let mut values = Vec::new();
    if cursor.is_empty() && !layout.with_sites.is_empty() {
        let finding =
            "the file ends where its value data would start, as in continuous mode; only its counters are merged";
        contents.warnings.push(Warning::new(WarningKind::Notice, finding));
    } else {
        values = counts::read_values::<M>(cursor, &layout)?;
        resolve_targets::<M>(dump, program.as_deref(), &mut values);
    }
    Ok(Run { counts: Counts::read::<M>(dump, &layout, values)?, layout, program })
}

/// The layout of a dump, and its program if that is, or now becomes, a kept one.
fn find_layout<M: Machine>(
    dump: &Dump<'_>,
    context: Context<'_>,
    warnings: &mut Vec<Warning>,
) -> Result<(Arc<Layout>, Option<Arc<Program>>)> {
    let Some(caches) = context.caches else { return Ok((read_layout::<M>(dump, context, warnings)?, None)) };
    let fingerprint = skeleton::fingerprint::<M>(dump);
    let sighting = caches.programs.sight(fingerprint);
    if let Some(program) = sighting.candidates.iter().find(|program| program.skeleton.matches::<M>(dump)) {
        return Ok((Arc::clone(&program.layout), Some(Arc::clone(program))));
    }
    let layout = read_layout::<M>(dump, context, warnings)?;
    let counters = dump.counters.rest().len() / dump.counter_size() as usize;
    let sums = Sums::new(counters);
    let bytes = Skeleton::bytes_for(dump) + layout.bytes() + sums.replicas() * (8 * counters + dump.bitmap.len());
    let make = || Program { skeleton: Skeleton::new::<M>(dump), layout: Arc::clone(&layout), sums };
    let program = caches.programs.keep(fingerprint, &sighting, bytes, make);
    Ok((layout, program))
}

fn read_layout<M: Machine>(dump: &Dump<'_>, context: Context<'_>, warnings: &mut Vec<Warning>) -> Result<Arc<Layout>> {
    if !dump.is_lightweight() {
        return Layout::read::<M>(dump, context.caches.map(|caches| &caches.units)).map(Arc::new);
    }
    let program = context.binaries.correlate(&Lightweight {
        build_ids: &dump.binary_ids,
        version: dump.version,
        counter_bytes: dump.counters.rest().len() as u64,
        bitmap_bytes: dump.bitmap.len() as u64,
    })?;
    warnings.extend_from_slice(&program.warnings);
    Layout::correlated(dump, &program).map(Arc::new)
}

fn resolve_targets<M: Machine>(dump: &Dump<'_>, program: Option<&Program>, values: &mut [Entry]) {
    if values.iter().any(|entry| entry.site.is(ValueKind::CallTarget)) {
        match program.and_then(|program| program.skeleton.functions::<M>(dump)) {
            Some((functions, shift)) => functions.resolve(values, shift),
            None => Functions::new::<M>(dump.data.rest(), &dump.fields).resolve(values, 0),
        }
    }
    targets::resolve_vtables::<M>(dump, values);
}
