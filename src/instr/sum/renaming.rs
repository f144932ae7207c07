//! Giving new names to packed records, and to the call targets and traces that refer to them.

use std::borrow::Cow;

use hashbrown::HashMap;

use crate::codec::name_hash;
use crate::diagnostic::Result;
use crate::instr::packed::passes::LoadedRecords;
use crate::instr::packed::record::{PackRecords, PackedRecord, Unpacker, cell_of};
use crate::instr::record::RecordRef;
use crate::instr::traces::Traces;
use crate::profile::store::{Cells, Loaded, Packer, Store};

/// Moves each record that has a `new_name` to the cell of that name. The result is yet to be resolved, so that records
/// which come to share a name add up. Also returns the old and the new hash of each name that has changed.
pub(super) fn rename_records<'n>(
    cells: Cells,
    new_name: impl Fn(PackedRecord<'_>) -> Option<Cow<'n, [u8]>> + Sync,
) -> Result<(Cells, Vec<(u64, u64)>)> {
    let store = Store::new(cells.backing.clone());
    let rename_cell = |(hashes, packer): &mut (Vec<_>, Packer), _, cell: &Loaded<'_>, _: &mut Packer| {
        let mut unpacker = Unpacker::default();
        for packed in cell.records() {
            let Some(name) = new_name(packed) else {
                packer.copy_record(packed);
                continue;
            };
            let renamed = RecordRef { name: &name, name_hash: name_hash(&name), ..unpacker.unpack(packed) };
            hashes.push((packed.name_hash(), renamed.name_hash));
            packer.push(&renamed, &packed.arrival());
        }
        store.put(packer).map(|_| true)
    };
    let (_, states) = cells.rewrite(Default::default, rename_cell)?;
    Ok((store.into_cells()?, states.into_iter().flat_map(|(hashes, _)| hashes).collect()))
}

/// Renames the call targets and vtables that resolved records have seen. `hashes` leads from old names to new ones.
pub(super) fn rename_values(cells: Cells, hashes: &HashMap<u64, u64>) -> Result<Cells> {
    if hashes.is_empty() {
        return Ok(cells);
    }
    let rename_cell = |unpacker: &mut Unpacker, _, cell: &Loaded<'_>, packer: &mut Packer| {
        for name in cell.names() {
            if !name.records().any(|record| record.has_extras()) {
                packer.copy_name(name, cell_of(name.hash()));
                continue;
            }
            for packed in name.records() {
                unpacker.unpack(packed);
                if let Some(extras) = &mut unpacker.extras {
                    extras.values.rename(|old| hashes.get(&old).copied());
                }
                packer.push(&unpacker.current(packed), &packed.arrival());
            }
        }
        Ok(true)
    };
    cells.rewrite(Unpacker::default, rename_cell).map(|(cells, _)| cells)
}

pub(super) fn rename_in_traces(traces: &mut Traces, hashes: &HashMap<u64, u64>) {
    for function in traces.traces.iter_mut().flat_map(|trace| &mut trace.functions) {
        *function = hashes.get(function).copied().unwrap_or(*function);
    }
}
