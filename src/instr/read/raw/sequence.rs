//! A raw file as a sequence of dumps.
//!
//! Each module of a process appends a dump of its own, and people join files with `cat`. So no dump
//! says anything about the next: each has its own machine, version and flags. After the sections of a
//! dump come its value data, if the runtime wrote any, then any number of zeros, then the next dump or the end.

use std::sync::Arc;

use zerocopy::{BE, LE};

use super::context::ReadContext;
use super::counts;
use super::dump::{Dump, Machine, MachineOf};
use super::layout::DumpLayout;
use super::run::CheckedDump;
use super::streamed::StreamedDumps;
use crate::codec::Cursor;
use crate::diagnostic::{Error, Result, Warning, WarningKind};
use crate::instr::kind::Kind;
use crate::instr::read::contents::{Contents, Encoding, RecordSet};
use crate::instr::read::dumps::DumpSummary;
use crate::instr::traces::{Trace, Traces};
use crate::system::release_pages;

/// A file of many dumps has its mapped pages released this often, so that it is never resident as a whole.
const BYTES_PER_RELEASE: usize = 1 << 20;

/// A file that is being read.
struct RawFile<'a: 'c, 'c> {
    bytes: &'a [u8],
    streamed: Option<StreamedDumps<'c>>,
    cursor: Cursor<'a>,
    context: ReadContext<'c>,
    contents: Contents<'a>,
    /// The time and the name hash of each function that ran. All dumps of a file make one trace.
    timestamps: Vec<(u64, u64)>,
}

type ReadDump = for<'a, 'c> fn(&mut RawFile<'a, 'c>) -> Result<DumpSummary>;

/// The reader for the machine whose magic number `bytes` start with.
fn reader_for(bytes: &[u8]) -> Option<ReadDump> {
    fn reader<M: Machine>(bytes: &[u8]) -> Option<ReadDump> {
        M::starts(bytes).then_some(read_dump::<M>)
    }
    let readers = [
        reader::<MachineOf<LE, 8>>,
        reader::<MachineOf<LE, 4>>,
        reader::<MachineOf<BE, 8>>,
        reader::<MachineOf<BE, 4>>,
    ];
    readers.iter().find_map(|reader| reader(bytes))
}

fn starts_a_dump(bytes: &[u8]) -> bool {
    reader_for(bytes).is_some()
}

pub(in crate::instr) fn read<'a: 'c, 'c>(bytes: &'a [u8], context: ReadContext<'c>) -> Result<Contents<'a>> {
    let contents = Contents::new(Encoding::Raw(0), 0, Kind::default());
    let mut file =
        RawFile { bytes, streamed: None, cursor: Cursor::new(bytes), context, contents, timestamps: Vec::new() };
    let mut dumps = Vec::new();
    loop {
        let read_dump = reader_for(file.cursor.rest()).ok_or_else(|| bad_magic(file.cursor))?;
        let dump = read_dump(&mut file)?;
        dumps.push(dump);
        if file.cursor.offset() / BYTES_PER_RELEASE != dump.offset / BYTES_PER_RELEASE && dumps.len() > 1 {
            release_pages(&bytes[..dump.offset]);
        }
        if !skip_to_next_dump(&mut file.cursor, &dump)? {
            break;
        }
    }
    let RawFile { mut contents, mut timestamps, streamed, .. } = file;
    contents.stored = streamed.map(StreamedDumps::finish).transpose()?;
    contents.set_dumps(dumps);
    if !timestamps.is_empty() {
        timestamps.sort_unstable();
        contents.traces =
            Traces::one(Trace { weight: 1, functions: timestamps.into_iter().map(|(_, name)| name).collect() });
    }
    Ok(contents)
}

fn read_dump<M: Machine>(file: &mut RawFile<'_, '_>) -> Result<DumpSummary> {
    let RawFile { bytes, streamed, cursor, context, contents, timestamps } = file;
    let offset = cursor.offset();
    let dump = Dump::read::<M>(cursor)?;
    let has_values = !is_at_end_of_dump(*cursor);
    let value_bytes = if context.room.is_some() { counts::value_bytes::<M>(*cursor) } else { 0 };
    let held = CheckedDump::read::<M>(&dump, value_bytes, *context, &mut contents.warnings)?;
    let (layout, has_sites) = match (held, context.room) {
        (Some(mut held), _) => {
            let has_sites = !held.layout.with_sites.is_empty();
            if has_values {
                held.read_values::<M>(&dump, cursor)?;
            }
            let layout = Arc::clone(&held.layout);
            if layout.bounds.timestamp_slots != 0 {
                let stamp = |function| counts::timestamp_of::<M>(&dump, &layout.bounds, function);
                timestamps.extend(layout.functions.iter().filter_map(stamp));
            }
            contents.push(RecordSet::Raw(Box::new(held)));
            (layout, has_sites)
        }
        (None, Some(room)) => {
            let streamed = streamed.get_or_insert_with(|| StreamedDumps::new(bytes, room));
            let values = has_values.then_some(&mut *cursor);
            let read = streamed.read::<M>(&dump, values, context.wild, &mut contents.warnings, timestamps)?;
            (Arc::new(DumpLayout::without_functions(&dump, read.bounds, read.orphans)?), read.has_sites)
        }
        (None, None) => unreachable!("only a lack of room keeps a dump from being held"),
    };
    let lacks_values = has_sites && !has_values;
    if lacks_values {
        contents.warnings.push(missing_values(*cursor));
    }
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
    Ok(DumpSummary {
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
    })
}

/// Whether `bytes` are a raw profile that a program in continuous mode could have written, and may still count in.
///
/// Nothing marks such a file. But the runtime writes no value data in that mode, so a profile with any is from an exit.
pub(crate) fn may_be_continuous(bytes: &[u8]) -> bool {
    fn lacks_values<M: Machine>(bytes: &[u8]) -> bool {
        let mut cursor = Cursor::new(bytes);
        M::starts(bytes) && Dump::read::<M>(&mut cursor).is_ok() && is_at_end_of_dump(cursor)
    }
    let machines = [
        lacks_values::<MachineOf<LE, 8>>,
        lacks_values::<MachineOf<LE, 4>>,
        lacks_values::<MachineOf<BE, 8>>,
        lacks_values::<MachineOf<BE, 4>>,
    ];
    machines.iter().any(|lacks_values| lacks_values(bytes))
}

/// Whether nothing more of a dump follows. No value block is all zeros, or has zeros and then a magic number.
fn is_at_end_of_dump(mut cursor: Cursor<'_>) -> bool {
    cursor.skip_zeros();
    cursor.is_empty() || starts_a_dump(cursor.rest())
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
    if starts_a_dump(cursor.rest())
        && !(is_aligned(0) || is_aligned(end) || previous.version < 8 || previous.lacks_values)
    {
        return Err(cursor.error("malformed instrumentation profile data: insufficient padding"));
    }
    Ok(true)
}

fn bad_magic(cursor: Cursor<'_>) -> Error {
    cursor.error("invalid instrumentation profile data (bad magic)")
}
