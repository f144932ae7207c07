//! Moving static functions to other paths, once all inputs are in and it is known how they name them.

use std::borrow::Cow;
use std::collections::BTreeSet;

use hashbrown::HashMap;

use super::renaming::{rename_in_traces, rename_records, rename_values};
use crate::codec::name_hash;
use crate::diagnostic::{Result, Warning, WarningKind};
use crate::instr::packed::passes::LoadedRecords;
use crate::instr::packed::record::PackedRecord;
use crate::instr::sections::ExtraSections;
use crate::profile::store::{Cells, Loaded};
use crate::profile::{Naming, Remapping};
use crate::system::{Budget, Priority, Reservation};

/// What one entry of a map from hash to hash takes, also while the map grows.
const BYTES_PER_MOVE: usize = 48;

/// The call targets whose paths are mapped, which a text names although it may have no record of them. Each has the
/// hash of its new name under IR naming, and otherwise.
#[derive(Clone, Default)]
pub(super) struct MovedTargets(HashMap<u64, [Option<u64>; 2]>);

impl MovedTargets {
    pub fn among<'a>(names: impl Iterator<Item = &'a [u8]>, remapping: &Remapping) -> Self {
        let mut moved = HashMap::new();
        for name in names {
            let new_hashes =
                [Naming::Ir, Naming::Unchanged].map(|naming| Some(name_hash(&remapping.moved_name(name, naming)?)));
            if new_hashes != [None; 2] {
                moved.insert(name_hash(name), new_hashes);
            }
        }
        Self(moved)
    }

    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }
}

pub(super) struct PathMove<'a> {
    remapping: &'a Remapping,
    naming: Naming,
    /// From the hash of each old name to that of the new one.
    hashes: HashMap<u64, u64>,
    reservation: Reservation,
}

impl<'a> PathMove<'a> {
    pub fn new(remapping: &'a Remapping, naming: Naming, targets: MovedTargets, budget: &Budget) -> Self {
        let new_hash = |[ir, unchanged]: [Option<u64>; 2]| if naming == Naming::Ir { ir } else { unchanged };
        let hashes = targets.0.into_iter().filter_map(|(old, new)| Some((old, new_hash(new)?))).collect();
        Self { remapping, naming, hashes, reservation: budget.nothing(Priority::Work) }
    }

    /// The new name, if `name` has one. Values and traces that refer to it will follow.
    fn note(&mut self, name: &[u8]) -> Option<Vec<u8>> {
        self.remapping
            .moved_name(name, self.naming)
            .inspect(|new| _ = self.hashes.insert(name_hash(name), name_hash(new)))
    }

    /// Renames records that are yet to be resolved, so that those that come to share a name add up.
    pub fn rename_records(&mut self, cells: Cells) -> Result<Cells> {
        let is_moved = |record: &PackedRecord<'_>| self.remapping.moved_name(record.name(), self.naming).is_some();
        let count_moves = |moves: &mut usize, cell: &Loaded<'_>| {
            *moves += cell.records().filter(is_moved).count();
            Ok(())
        };
        let moves: usize = cells.scan(usize::default, count_moves)?.into_iter().sum();
        if moves == 0 {
            return Ok(cells);
        }
        let bytes = (moves + self.hashes.len()) * BYTES_PER_MOVE;
        self.reservation = cells.budget().reserve("mapping the paths of so many functions", bytes)?;

        let (cells, hashes) =
            rename_records(cells, |record| self.remapping.moved_name(record.name(), self.naming).map(Cow::Owned))?;
        self.hashes.extend(hashes);
        Ok(cells)
    }

    /// Warns if no path was mapped. A mistake in a prefix would otherwise leave a profile that the moved sources cannot
    /// use.
    pub fn warning_if_idle(&self) -> Option<Warning> {
        let finding = "no path was mapped: no static function's file, as in its name, starts with the old path";
        (self.hashes.is_empty() && self.remapping.maps_paths()).then(|| Warning::new(WarningKind::Notice, finding))
    }

    /// Renames the vtables and the traced functions.
    pub fn rename_in_sections(&mut self, sections: &mut ExtraSections) {
        let vtables = std::mem::take(&mut sections.vtable_names).into_iter();
        sections.vtable_names = vtables.map(|name| self.note(&name).unwrap_or(name)).collect::<BTreeSet<_>>();
        rename_in_traces(&mut sections.traces, &self.hashes);
    }

    /// Renames the call targets and vtables that resolved records have seen.
    pub fn rename_values(&self, cells: Cells) -> Result<Cells> {
        rename_values(cells, &self.hashes)
    }
}
