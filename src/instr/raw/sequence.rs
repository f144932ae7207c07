//! A raw file as a sequence of dumps.
//!
//! Each module of a process appends a dump of its own, and people join files with `cat`. So no dump
//! says anything about the next: each has its own machine, version and flags. After the sections of a
//! dump come its value data, if the runtime wrote any, then any number of zeros, then the next dump or the end.

use zerocopy::{BE, LE};

use super::context::Context;
use super::counts;
use super::dump::{Dump, Machine, Of};
use super::run::Run;
use crate::codec::Cursor;
use crate::diagnostic::{Error, Result, Warning, WarningKind};
use crate::instr::contents::{Contents, Encoding};
use crate::instr::dumps::DumpSummary;
use crate::instr::kind::Kind;
use crate::instr::traces::{Trace, Traces};

/// A file that is being read.
struct Sequence<'a, 'c> {
    cursor: Cursor<'a>,
    context: Context<'c>,
    contents: Contents<'a>,
    /// The time and the name hash of each function that ran. All dumps of a file make one trace.
    timestamps: Vec<(u64, u64)>,
}

type ReadDump = for<'a, 'c> fn(&mut Sequence<'a, 'c>) -> Result<DumpSummary>;

/// The reader for the machine whose magic number `bytes` start with.
fn reader_for(bytes: &[u8]) -> Option<ReadDump> {
    fn reader<M: Machine>(bytes: &[u8]) -> Option<ReadDump> {
        M::starts(bytes).then_some(read_dump::<M>)
    }
    let readers = [reader::<Of<LE, 8>>, reader::<Of<LE, 4>>, reader::<Of<BE, 8>>, reader::<Of<BE, 4>>];
    readers.iter().find_map(|reader| reader(bytes))
}

pub(in crate::instr) fn detect(bytes: &[u8]) -> bool {
    reader_for(bytes).is_some()
}

pub(in crate::instr) fn read<'a>(bytes: &'a [u8], context: Context<'_>) -> Result<Contents<'a>> {
    let contents = Contents::new(Encoding::Raw(0), 0, Kind::default());
    let mut file = Sequence { cursor: Cursor::new(bytes), context, contents, timestamps: Vec::new() };
    let mut dumps = Vec::new();
    loop {
        let read_dump = reader_for(file.cursor.rest()).ok_or_else(|| bad_magic(file.cursor))?;
        let dump = read_dump(&mut file)?;
        dumps.push(dump);
        if !skip_to_next_dump(&mut file.cursor, &dump)? {
            break;
        }
    }
    let Sequence { mut contents, mut timestamps, .. } = file;
    contents.set_dumps(dumps);
    if !timestamps.is_empty() {
        timestamps.sort_unstable();
        contents.traces =
            Traces::one(Trace { weight: 1, functions: timestamps.into_iter().map(|(_, name)| name).collect() });
    }
    Ok(contents)
}

fn read_dump<M: Machine>(file: &mut Sequence<'_, '_>) -> Result<DumpSummary> {
    let Sequence { cursor, context, contents, timestamps } = file;
    let offset = cursor.offset();
    let dump = Dump::read::<M>(cursor)?;
    let mut run = Run::read::<M>(&dump, *context, &mut contents.warnings)?;
    let lacks_values = !run.layout.with_sites.is_empty() && is_at_end_of_dump(*cursor);
    if lacks_values {
        contents.warnings.push(missing_values(*cursor));
    } else {
        run.read_values::<M>(&dump, cursor)?;
    }
    let layout = &*run.layout;
    counts::read_timestamps::<M>(&dump, layout, timestamps);
    contents.binary_ids.extend(dump.binary_ids.iter().map(|id| id.to_vec()));
    contents.vtable_names.extend_from_slice(&layout.vtable_names);

    // A report on a profile without its program has no records at all, and says so itself.
    let loses_counts = !(dump.is_lightweight() && layout.functions.is_empty()) && layout.orphans.have_counts(&dump);
    if loses_counts {
        let orphans = &layout.orphans;
        let warning =
            if layout.is_correlated { orphans.warning(&dump) } else { orphans.warning_without_program(&dump) };
        contents.warnings.push(warning);
    }
    contents.warnings.extend(layout.orphans.bitmap_warning(&dump));

    let kind = if layout.bounds.timestamp_slots == 0 { dump.kind.without(Kind::TEMPORAL) } else { dump.kind };
    let is_partly_correlated = !dump.is_lightweight() && (layout.is_correlated || loses_counts);
    let summary = DumpSummary {
        offset,
        version_word: dump.version_word,
        version: dump.version,
        kind,
        pointer_bytes: M::POINTER as u8,
        big_endian: M::is_big_endian(),
        is_empty: dump.data.is_empty() && dump.counters.is_empty(),
        counters_only: dump.is_lightweight(),
        lacks_values,
        is_misread_by_llvm: lacks_values
            || is_partly_correlated
            || kind != dump.kind
            || (dump.relative && dump.version == 7),
    };
    contents.push(run);
    Ok(summary)
}

/// Whether `bytes` are a raw profile that a program in continuous mode could have written, and may still count in.
///
/// Nothing marks such a file. But the runtime writes no value data in that mode, so a profile with any is from an exit.
pub(crate) fn may_be_continuous(bytes: &[u8]) -> bool {
    fn lacks_values<M: Machine>(bytes: &[u8]) -> bool {
        let mut cursor = Cursor::new(bytes);
        M::starts(bytes) && Dump::read::<M>(&mut cursor).is_ok() && is_at_end_of_dump(cursor)
    }
    let machines =
        [lacks_values::<Of<LE, 8>>, lacks_values::<Of<LE, 4>>, lacks_values::<Of<BE, 8>>, lacks_values::<Of<BE, 4>>];
    machines.iter().any(|lacks_values| lacks_values(bytes))
}

/// Whether nothing more of a dump follows. No value block is all zeros, or has zeros and then a magic number.
fn is_at_end_of_dump(mut cursor: Cursor<'_>) -> bool {
    cursor.skip_zeros();
    cursor.is_empty() || detect(cursor.rest())
}

fn missing_values(mut rest: Cursor<'_>) -> Warning {
    rest.skip_zeros();
    let what = if rest.is_empty() { "the file" } else { "a dump" };
    let finding = format_args!(
        "{what} ends where its value data would start, as in continuous mode or from the buffer API; only its counters are merged"
    );
    Warning::new(WarningKind::Notice, finding)
}

/// Returns whether there is another dump.
fn skip_to_next_dump(cursor: &mut Cursor<'_>, previous: &DumpSummary) -> Result<bool> {
    const SMALLEST_HEADER: usize = 64;
    let end = cursor.offset();
    cursor.skip_zeros();
    if cursor.is_empty() {
        return Ok(false);
    }
    if cursor.rest().len() < SMALLEST_HEADER {
        return Err(cursor.error("malformed instrumentation profile data: not enough space for another header"));
    }
    // Before version 8 build ids were not padded, which also shifts every dump that is appended later.
    // A dump without value data may be a whole buffer, and that can have any size.
    let is_aligned = |from: usize| (cursor.offset() - from).is_multiple_of(8);
    if detect(cursor.rest()) && !(is_aligned(0) || is_aligned(end) || previous.version < 8 || previous.lacks_values) {
        return Err(cursor.error("malformed instrumentation profile data: insufficient padding"));
    }
    Ok(true)
}

fn bad_magic(cursor: Cursor<'_>) -> Error {
    cursor.error("invalid instrumentation profile data (bad magic)")
}
