//! One record as text.

use crate::instr::record::RecordRef;
use crate::instr::spelling::UNRESOLVED;
use crate::instr::target::{WriteTarget, first_version};
use crate::instr::values::{self, ValueKind};
use crate::text::push_decimal;

pub(super) type NameOf<'a> = dyn Fn(u64) -> Option<&'a [u8]> + Sync + 'a;

#[inline(always)]
fn push_line(out: &mut Vec<u8>, before: &str, number: u64) {
    out.extend_from_slice(before.as_bytes());
    push_decimal(out, number);
    out.push(b'\n');
}

/// Appends a record for a target, or without one just as it was read: whole and unranked.
pub(crate) fn push_record(
    out: &mut Vec<u8>,
    record: &RecordRef<'_>,
    target: Option<WriteTarget>,
    name_of: &NameOf<'_>,
) {
    out.extend_from_slice(record.name);
    push_line(out, "\n# Func Hash:\n", record.hash);
    push_line(out, "# Num Counters:\n", record.counters.len() as u64);
    out.extend_from_slice(b"# Counter Values:\n");
    record.counts().for_each(|count| push_line(out, "", count));
    if !record.bitmap().is_empty() && target.is_none_or(|target| target.version >= first_version::BITMAPS) {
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
