//! Writing a text profile, sorted by name and hash.

use std::io::Write;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock};

use hashbrown::HashMap;
use rayon::prelude::*;

use super::{FLAGS, TRACES, UNRESOLVED};
use crate::codec::name_hash;
use crate::codec::text::push_decimal;
use crate::error::{Error, Result};
use crate::instr::contents::PART_RECORDS;
use crate::instr::kind::Kind;
use crate::instr::losses::Losses;
use crate::instr::record::RecordRef;
use crate::instr::selection::Selection;
use crate::instr::table::NameId;
use crate::instr::target::{Target, since};
use crate::instr::values::{self, ValueKind};
use crate::io::{Output, Written, write_in_order};
use crate::sync::{into_inner, lock};
use crate::warning::{Warning, WarningKind};

pub(in crate::instr) fn write(selection: &Selection<'_>, target: Target, output: Output<'_>) -> Result<Written> {
    let sorted = sorted_names(selection)?;
    let (names, nameless) = (OnceLock::new(), AtomicU64::new(0));
    let name_of = |hash| {
        let name = names.get_or_init(|| names_by_hash(selection)).get(&hash).copied();
        if name.is_none() && hash != 0 {
            nameless.fetch_add(1, Relaxed);
        }
        name
    };
    let (parts, losses) = (sorted.chunks(PART_RECORDS).collect::<Vec<_>>(), Mutex::new(Losses::default()));
    let format_part = |part: usize, out: &mut Vec<u8>| {
        let (mut lost, mut records) = (Losses::default(), Vec::new());
        for (index, &(_, id)) in parts[part].iter().enumerate() {
            selection.table.prefetch_ahead(parts[part], index, |&(_, id)| (id, 0));
            records.extend(selection.table.records(id));
            records.sort_unstable_by_key(|record| record.hash);
            for record in records.drain(..) {
                lost.note(&record, target);
                push_record(out, &record, Some(target), &name_of);
            }
        }
        let mut losses = lock(&losses);
        *losses = losses.combine(lost);
    };
    let written = output.produce(|out| {
        write_header(out, selection, target.kind(selection.beside.kind), &name_of)?;
        write_in_order(out, parts.len(), format_part)
    })?;
    let mut warnings = into_inner(losses).warnings(selection.beside, target);
    if let count @ 1.. = nameless.into_inner() {
        let finding =
            format!("dropped the identity of {count} targets and traced functions, whose names the output lacks");
        warnings.push(Warning::new(WarningKind::DataDropped, finding));
    }
    Ok(Written { warnings, ..written })
}

/// The names in order, each with its first bytes as a number, which settles most comparisons.
fn sorted_names(selection: &Selection<'_>) -> Result<Vec<([u64; 3], NameId)>> {
    let table = selection.table;
    let keyed = |id| {
        let (name, mut prefix) = (table.name(id), [0; 24]);
        if matches!(name, [] | [b'#', ..]) || name.contains(&b'\n') {
            let name = bstr::BStr::new(name);
            return Err(Error::unsupported(format_args!("the function name {name:?} cannot be written as text")));
        }
        let length = name.len().min(prefix.len());
        prefix[..length].copy_from_slice(&name[..length]);
        Ok((std::array::from_fn(|word| u64::from_be_bytes(prefix.as_chunks().0[word])), id))
    };
    let names = (0..table.shards()).into_par_iter().flat_map_iter(|shard| selection.names(shard));
    let mut names: Vec<([u64; 3], NameId)> = names.map(keyed).collect::<Result<_>>()?;
    names.par_sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| table.name(a.1).cmp(table.name(b.1))));
    Ok(names)
}

/// The names that targets and traces can be written by.
fn names_by_hash<'a>(selection: &Selection<'a>) -> HashMap<u64, &'a [u8]> {
    let table = selection.table;
    let ids = (0..table.shards()).flat_map(|shard| selection.names(shard));
    let functions = ids.filter_map(|id| table.records(id).next()).map(|record| (record.name_hash, record.name));
    functions.chain(selection.vtable_names().map(|name| (name_hash(name), name))).collect()
}

type NameOf<'a> = dyn Fn(u64) -> Option<&'a [u8]> + Sync + 'a;

fn write_header(out: &mut dyn Write, selection: &Selection<'_>, kind: Kind, name_of: &NameOf<'_>) -> Result<()> {
    if kind.contains(Kind::CONTEXT_SENSITIVE) {
        out.write_all(b"# CSIR level Instrumentation Flag\n:csir\n")?;
    } else if kind.contains(Kind::IR) {
        out.write_all(b"# IR level Instrumentation Flag\n:ir\n")?;
    }
    for (_, name, comment) in FLAGS.iter().filter(|&&(flag, ..)| kind.contains(flag)) {
        writeln!(out, "# {comment}\n:{name}")?;
    }
    if kind.contains(Kind::TEMPORAL) {
        let traces = &selection.beside.traces;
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

#[inline]
fn push_line(out: &mut Vec<u8>, before: &str, number: u64) {
    out.extend_from_slice(before.as_bytes());
    push_decimal(out, number);
    out.push(b'\n');
}

/// Appends a record for a target, or without one just as it was read: whole and unranked.
pub(crate) fn push_record(out: &mut Vec<u8>, record: &RecordRef<'_>, target: Option<Target>, name_of: &NameOf<'_>) {
    out.extend_from_slice(record.name);
    push_line(out, "\n# Func Hash:\n", record.hash);
    push_line(out, "# Num Counters:\n", record.counters.len() as u64);
    out.extend_from_slice(b"# Counter Values:\n");
    record.counts().for_each(|count| push_line(out, "", count));
    if !record.bitmap().is_empty() && target.is_none_or(|target| target.version >= since::BITMAPS) {
        push_line(out, "# Num Bitmap Bytes:\n$", record.bitmap().len() as u64);
        out.extend_from_slice(b"# Bitmap Byte Values:\n");
        record.bitmap().iter().for_each(|byte| out.extend(format!("{byte:#x}\n").bytes()));
        out.push(b'\n');
    }
    if let Some(extras) = record.extras {
        let sites = target.map_or(extras.sites, |target| target.sites(extras));
        let kinds = ValueKind::ALL.into_iter().filter(|&kind| sites[kind as usize] != 0);
        if let count @ 1.. = kinds.clone().count() {
            push_line(out, "# Num Value Kinds:\n", count as u64);
        }
        kinds.for_each(|kind| push_sites(out, record, kind, target.is_some(), name_of));
    }
    out.push(b'\n');
}

fn push_sites(out: &mut Vec<u8>, record: &RecordRef<'_>, kind: ValueKind, rank: bool, name_of: &NameOf<'_>) {
    let title = match kind {
        ValueKind::CallTarget => "# ValueKind = IPVK_IndirectCallTarget:\n",
        ValueKind::MemopSize => "# ValueKind = IPVK_MemOPSize:\n",
        ValueKind::Vtable => "# ValueKind = IPVK_VTableTarget:\n",
    };
    push_line(out, title, kind as u64);
    push_line(out, "# NumValueSites:\n", record.sites(kind).len() as u64);
    let mut ranked = Vec::new();
    for site in record.sites(kind) {
        let site = if rank { values::rank(site, &mut ranked) } else { site };
        push_line(out, "", site.len() as u64);
        for entry in site {
            match kind {
                ValueKind::MemopSize => push_decimal(out, entry.value),
                _ => out.extend_from_slice(name_of(entry.value).unwrap_or(UNRESOLVED)),
            }
            push_line(out, ":", entry.count);
        }
    }
}
