//! Writing a text profile, sorted by name and hash.
//!
//! The names are dealt into ranges by a sample of them, in a store of their own. Each range is then small enough to be
//! sorted and formatted by one thread, however large the profile is.

use std::io::Write;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use hashbrown::{HashMap, HashSet};

use self::format::{NameOf, push_record};
use self::names::{NameUse, check_name};
use super::losses::Losses;
use super::selection::OutputSelection;
use crate::codec::name_hash;
use crate::codec::name_order::{Dividers, prefix};
use crate::diagnostic::{Result, Warning, WarningKind};
use crate::instr::kind::Kind;
use crate::instr::packed::passes::{LoadedRecords, names_with_hashes};
use crate::instr::packed::record::{PackRecords, Unpacker};
use crate::instr::spelling::{FLAGS, TRACES};
use crate::instr::target::WriteTarget;
use crate::instr::values::ValueKind;
use crate::profile::store::{CELLS, Cells, LoadBuffer, Loaded, Packer, Store};
use crate::system::{Output, Written, into_inner, lock, share_out, try_write_in_order};

pub(in crate::instr) mod format;
mod names;

const RANGE_BYTES: usize = 256 << 10;
const SAMPLES_PER_RANGE: usize = 16;
/// About what the name of one call target takes while it is looked up.
const BYTES_PER_TARGET: usize = 256;

pub(in crate::instr) fn write(
    selection: &OutputSelection<'_>,
    target: WriteTarget,
    output: Output<'_>,
) -> Result<Written> {
    let kind = target.kind(selection.sections.kind);
    let ranges = NameRanges::new(selection)?;
    let traces = selection.sections.traces.traces.iter().filter(|_| kind.contains(Kind::TEMPORAL));
    let traced = names_of(selection, traces.flat_map(|trace| &trace.functions).copied().collect(), NameUse::Trace)?;
    let mut header = Vec::new();
    let nameless = AtomicU64::new(0);
    write_header(&mut header, selection, kind, &|hash| look_up(&traced, hash, &nameless))?;
    if let Some(first) = ranges.first_name()?.filter(|_| header.is_empty()) {
        check_name(&first, NameUse::StartOfFile)?;
    }

    let names_bytes = ranges.target_name_bytes().min(selection.cells.budget().largest_buffer());
    let _target_names = selection.cells.budget().overdraw(names_bytes);
    // Nearly always there is one group, and its names are checked before a byte is written.
    let mut groups =
        ranges.groups().map(|group| ranges.target_names(selection, group.clone()).map(|names| (group, names)));
    let first_group = groups.next().transpose()?;
    let losses = Mutex::new(Losses::default());
    let progress = &selection.cells.resources().progress;
    progress.expect_steps(ranges.count);
    let written = output.produce(|out| {
        out.write_all(&header)?;
        first_group.map(Ok).into_iter().chain(groups).try_for_each(|group| {
            let (group, names) = group?;
            // The text of a range is a few times its packed size, and as many again wait to be written.
            let largest = group.clone().map(|range| ranges.cells.bytes_of(range)).max().unwrap_or(0);
            let (workers, _workspace) = ranges.cells.reserve_workers_with(RANGE_BYTES + 12 * largest)?;
            try_write_in_order(out, group.len(), 2 * workers, |index, text| {
                let mut buffer = LoadBuffer::default();
                let range = ranges.cells.load([group.start + index], &mut buffer)?;
                let lost = format_range(&range, target, &|hash| look_up(&names, hash, &nameless), text);
                let mut losses = lock(&losses);
                *losses = losses.combine(lost);
                progress.finish_step()
            })
        })
    })?;
    let mut warnings = into_inner(losses).warnings(selection.sections, target);
    if let count @ 1.. = nameless.into_inner() {
        let finding =
            format!("dropped the identity of {count} targets and traced functions, whose names the output lacks");
        warnings.push(Warning::new(WarningKind::DataDropped, finding));
    }
    Ok(Written { warnings, ..written })
}

/// The names that are written, with those of each cell all before those of the next.
struct NameRanges {
    cells: Cells,
    count: usize,
    /// The packed bytes of the records that have extras, which bounds the number of their targets.
    bytes_with_extras: usize,
}

/// What a thread has seen of the names.
#[derive(Default)]
struct NameSample {
    sample: Vec<Vec<u8>>,
    /// The first name that text cannot hold. It is the first in sorted order, so that every run reports the same one.
    unwritable: Option<Vec<u8>>,
    bytes_with_extras: usize,
}

impl NameRanges {
    fn new(selection: &OutputSelection<'_>) -> Result<Self> {
        let all = selection.cells;
        let wanted = (all.bytes() / RANGE_BYTES).clamp(1, CELLS);
        let step = (all.records() / (wanted * SAMPLES_PER_RANGE)).max(1) as u64;
        let surveys = all.scan(NameSample::default, |survey, cell| {
            for name in cell.names().filter(|&name| selection.keeps(name)) {
                survey.sample.extend((name.hash() >> 32).is_multiple_of(step).then(|| name.text().to_vec()));
                survey.bytes_with_extras +=
                    if name.records().any(|record| record.has_extras()) { name.bytes.len() } else { 0 };
                if check_name(name.text(), NameUse::Function).is_err() {
                    survey.unwritable = survey.unwritable.take().into_iter().chain([name.text().to_vec()]).min();
                }
            }
            Ok(())
        })?;
        let unwritable = surveys.iter().filter_map(|survey| survey.unwritable.as_ref()).min();
        unwritable.map(|name| check_name(name, NameUse::Function)).transpose()?;
        let mut sample: Vec<_> = surveys.iter().flat_map(|survey| &survey.sample).map(Vec::as_slice).collect();
        sample.sort_unstable();
        let starts = sample.iter().step_by(sample.len().div_ceil(wanted).max(1)).skip(1);
        let starts = Dividers::new(starts.map(|start| start.to_vec()).collect());

        let store = Store::new(all.backing.clone());
        all.scan(Packer::default, |packer, cell| {
            for name in cell.names().filter(|&name| selection.keeps(name)) {
                packer.copy_name(name, starts.range_of(name.text()));
            }
            store.put(packer).map(drop)
        })?;
        let bytes_with_extras = surveys.iter().map(|survey| survey.bytes_with_extras).sum();
        Ok(Self { cells: store.into_cells()?, count: starts.names().len() + 1, bytes_with_extras })
    }

    fn first_name(&self) -> Result<Option<Vec<u8>>> {
        let mut buffer = LoadBuffer::default();
        let first = self.cells.load(self.cells.occupied().into_iter().take(1), &mut buffer)?;
        Ok(first.names().map(|name| name.text()).min().map(<[u8]>::to_vec))
    }

    /// About the most that the names of all targets take.
    fn target_name_bytes(&self) -> usize {
        const SMALLEST_PACKED_TARGET: usize = 10;
        (self.bytes_with_extras / SMALLEST_PACKED_TARGET).saturating_mul(BYTES_PER_TARGET)
    }

    /// Consecutive ranges, so few at a time that the names of their targets fit in memory.
    fn groups(&self) -> impl Iterator<Item = Range<usize>> {
        let groups = self.target_name_bytes().div_ceil(self.cells.budget().largest_buffer().max(1)).max(1);
        let size = self.count.div_ceil(groups);
        (0..self.count).step_by(size).map(move |start| start..self.count.min(start + size))
    }

    /// The names of the functions and vtables that the records of a group have seen.
    fn target_names(&self, selection: &OutputSelection<'_>, group: Range<usize>) -> Result<HashMap<u64, Vec<u8>>> {
        let gather = |(targets, buffer): &mut (HashSet<u64>, LoadBuffer), index: usize| {
            let mut unpacker = Unpacker::default();
            for packed in self.cells.load([group.start + index], buffer)?.records().filter(|record| record.has_extras())
            {
                let entries = unpacker.unpack(packed).extras().values.entries().iter();
                targets.extend(entries.filter(|entry| !entry.site.is(ValueKind::MemopSize)).map(|entry| entry.value));
            }
            Ok(())
        };
        let ranges = if self.bytes_with_extras == 0 { 0 } else { group.len() };
        let (workers, workspace) = self.cells.reserve_workers()?;
        let targets = share_out(0..ranges, workers, Default::default, gather)?;
        drop(workspace);
        names_of(selection, targets.into_iter().flat_map(|(targets, _)| targets).collect(), NameUse::Target)
    }
}

/// The written functions and vtables that have these hashes. It refuses a name that cannot stand in `place`.
fn names_of(selection: &OutputSelection<'_>, hashes: HashSet<u64>, place: NameUse) -> Result<HashMap<u64, Vec<u8>>> {
    let mut names = names_with_hashes(selection.cells, &hashes, |name| selection.keeps(name))?;
    let vtables = selection.vtable_names().map(|name| (name_hash(name), name));
    names.extend(vtables.filter(|(hash, _)| hashes.contains(hash)).map(|(hash, name)| (hash, name.to_vec())));
    let unwritable = names.values().filter(|name| check_name(name, place).is_err()).min();
    unwritable.map(|name| check_name(name, place)).transpose()?;
    Ok(names)
}

/// The name that has this hash. It counts the hashes without a name, except 0, which stands for an unresolved target.
fn look_up<'a>(names: &'a HashMap<u64, Vec<u8>>, hash: u64, nameless: &AtomicU64) -> Option<&'a [u8]> {
    let name = names.get(&hash).map(Vec::as_slice);
    if name.is_none() && hash != 0 {
        nameless.fetch_add(1, Relaxed);
    }
    name
}

fn format_range(range: &Loaded<'_>, target: WriteTarget, name_of: &NameOf<'_>, out: &mut Vec<u8>) -> Losses {
    let records: Vec<_> = range.records().collect();
    let mut unpacker = Unpacker::default();
    let mut lost = Losses::default();
    // Neighbours in sorted order start alike, so it is the bytes after those that tell them apart.
    let first = records.first().map_or(&[][..], |first| first.name());
    let shared = records.iter().fold(first.len(), |shared, record| {
        if record.name().starts_with(&first[..shared]) {
            shared
        } else {
            first.iter().zip(record.name()).take_while(|(a, b)| a == b).count()
        }
    });
    let mut order: Vec<_> = records.iter().map(|record| (prefix(&record.name()[shared..]), record)).collect();
    order.sort_unstable_by_key(|&(prefix, _)| prefix);
    for alike in order.chunk_by_mut(|a, b| a.0 == b.0) {
        alike.sort_unstable_by_key(|(_, record)| (record.name(), record.hash()));
    }
    for (_, &packed) in order {
        let record = unpacker.unpack(packed);
        lost.note(&record, target);
        push_record(out, &record, Some(target), name_of);
    }
    lost
}

fn write_header(out: &mut dyn Write, selection: &OutputSelection<'_>, kind: Kind, name_of: &NameOf<'_>) -> Result<()> {
    if kind.contains(Kind::CONTEXT_SENSITIVE) {
        out.write_all(b"# CSIR level Instrumentation Flag\n:csir\n")?;
    } else if kind.contains(Kind::IR) {
        out.write_all(b"# IR level Instrumentation Flag\n:ir\n")?;
    }
    for (_, name, comment) in FLAGS.iter().filter(|&&(flag, ..)| kind.contains(flag)) {
        writeln!(out, "# {comment}\n:{name}")?;
    }
    if kind.contains(Kind::TEMPORAL) {
        let traces = &selection.sections.traces;
        writeln!(out, ":{TRACES}\n# Num Temporal Profile Traces:\n{}", traces.traces.len())?;
        writeln!(out, "# Temporal Profile Trace Stream Size:\n{}", traces.stream_size)?;
        for trace in &traces.traces {
            writeln!(out, "# Weight:\n{}", trace.weight)?;
            for &function in &trace.functions {
                out.write_all(name_of(function).unwrap_or_default())?;
                out.write_all(b",")?;
            }
            writeln!(out)?;
        }
        writeln!(out)?;
    }
    Ok(())
}
