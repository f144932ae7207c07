//! Moving static functions to other paths, once all inputs are in and it is known how they name them.

use std::collections::BTreeSet;

use hashbrown::HashMap;

use crate::codec::name_hash;
use crate::diagnostic::{Result, Warning, WarningKind};
use crate::instr::record::RecordRef;
use crate::instr::sections::Sections;
use crate::instr::store::{Cells, Loaded, Packer, Store, Unpacker, cell_of};
use crate::profile::{Naming, Remapping};

pub(super) struct Move<'a> {
    remapping: &'a Remapping,
    naming: Naming,
    /// From the hash of each old name to that of the new one.
    hashes: HashMap<u64, u64>,
}

impl<'a> Move<'a> {
    pub fn new(remapping: &'a Remapping, naming: Naming) -> Self {
        Self { remapping, naming, hashes: HashMap::new() }
    }

    /// The new name, if `name` has one. Values and traces that refer to it will follow.
    pub fn note(&mut self, name: &[u8]) -> Option<Vec<u8>> {
        self.remapping
            .moved_name(name, self.naming)
            .inspect(|new| _ = self.hashes.insert(name_hash(name), name_hash(new)))
    }

    /// Renames records that are yet to be resolved, so that those that come to share a name add up.
    pub fn rename_records(&mut self, cells: Cells) -> Result<Cells> {
        let store = Store::new(cells.backing.clone());
        let new_state = || (Self::new(self.remapping, self.naming), Packer::default(), Unpacker::default());
        let (_, states) = cells.rewrite(new_state, |(moved, packer, unpacker), _, cell, _| {
            for packed in cell.records() {
                let new_name = moved.note(packed.name());
                let record = unpacker.unpack(packed);
                let renamed = new_name.as_deref().map(|name| RecordRef { name, name_hash: name_hash(name), ..record });
                packer.push(&renamed.unwrap_or(record), &packed.arrival());
            }
            store.put(packer).map(|_| true)
        })?;
        states.into_iter().for_each(|(moved, ..)| self.hashes.extend(moved.hashes));
        store.into_cells()
    }

    /// A mistake in a path would otherwise leave a profile that the moved sources cannot use.
    pub fn warning_if_idle(&self) -> Option<Warning> {
        let finding = "no path was mapped: no static function's file, as in its name, starts with the old path";
        (self.hashes.is_empty() && self.remapping.maps_paths()).then(|| Warning::new(WarningKind::Notice, finding))
    }

    /// Renames the vtables and the traced functions.
    pub fn rename_in_sections(&mut self, sections: &mut Sections) {
        let vtables = std::mem::take(&mut sections.vtable_names).into_iter();
        sections.vtable_names = vtables.map(|name| self.note(&name).unwrap_or(name)).collect::<BTreeSet<_>>();
        for function in sections.traces.traces.iter_mut().flat_map(|trace| &mut trace.functions) {
            *function = self.hashes.get(function).copied().unwrap_or(*function);
        }
    }

    /// Renames the call targets and vtables that resolved records have seen.
    pub fn rename_values(&self, cells: Cells) -> Result<Cells> {
        let rename_cell = |unpacker: &mut Unpacker, _, cell: &Loaded<'_>, packer: &mut Packer| {
            for name in cell.names() {
                if !name.records().any(|record| record.has_extras()) {
                    packer.copy(name, cell_of(name.hash()));
                    continue;
                }
                for packed in name.records() {
                    unpacker.unpack(packed);
                    unpacker
                        .extras
                        .iter_mut()
                        .for_each(|extras| extras.values.rename(|old| self.hashes.get(&old).copied()));
                    packer.push(&unpacker.current(packed), &packed.arrival());
                }
            }
            Ok(true)
        };
        cells.rewrite(Unpacker::default, rename_cell).map(|(cells, _)| cells)
    }
}
