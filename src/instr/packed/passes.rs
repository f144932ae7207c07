//! Reading the records and names of cells.

use hashbrown::{HashMap, HashSet};

use super::record::{NamedRecords, PackedRecord, Unpacker, cell_of};
use crate::diagnostic::Result;
use crate::instr::record::RecordRef;
use crate::profile::store::{Cells, LoadBuffer, Loaded};

/// Loaded cells, seen as instrumentation records.
pub(in crate::instr) trait LoadedRecords<'a> {
    fn records(&self) -> impl Iterator<Item = PackedRecord<'a>>;

    /// Only the cells of a finished profile have each name once.
    fn names(&self) -> impl Iterator<Item = NamedRecords<'a>>;
}

impl<'a> LoadedRecords<'a> for Loaded<'a> {
    #[inline]
    fn records(&self) -> impl Iterator<Item = PackedRecord<'a>> {
        self.items(PackedRecord::split_off)
    }

    #[inline]
    fn names(&self) -> impl Iterator<Item = NamedRecords<'a>> {
        self.items(NamedRecords::split_off)
    }
}

/// Calls `visit` with every name, on this thread.
pub(in crate::instr) fn for_each_name(cells: &Cells, mut visit: impl FnMut(NamedRecords<'_>)) -> Result<()> {
    cells.for_each(|cell| {
        cell.names().for_each(&mut visit);
        Ok(())
    })
}

/// The names that have these hashes, among those that `keep` chooses. Only the cells that can have them are read.
pub(in crate::instr) fn names_with_hashes(
    cells: &Cells,
    hashes: &HashSet<u64>,
    keep: impl Fn(NamedRecords<'_>) -> bool + Sync,
) -> Result<HashMap<u64, Vec<u8>>> {
    let wanted_cells: std::collections::BTreeSet<_> = hashes.iter().map(|&hash| cell_of(hash)).collect();
    let search_cell = |(found, buffer): &mut (Vec<_>, LoadBuffer), cell| {
        for name in cells.load([cell], buffer)?.names() {
            if hashes.contains(&name.hash()) && keep(name) {
                found.push((name.hash(), name.text().to_vec()));
            }
        }
        Ok(())
    };
    let (workers, _workspace) = cells.reserve_workers()?;
    let states = cells.resources().pass(wanted_cells.into_iter(), workers, Default::default, search_cell)?;
    Ok(states.into_iter().flat_map(|(found, _)| found).collect())
}

/// Unpacks the records of a cell a batch at a time, in their order, and gives `visit` each batch with the index that its
/// first record has in its input.
pub(in crate::instr) fn for_each_batch(
    cell: &Loaded<'_>,
    batch_records: usize,
    mut visit: impl FnMut(&[RecordRef<'_>], usize) -> Result<()>,
) -> Result<()> {
    let packed: Vec<_> = cell.records().collect();
    for batch in packed.chunks(batch_records) {
        let unpack = |&packed| {
            let mut unpacker = Unpacker::default();
            unpacker.unpack(packed);
            unpacker
        };
        let unpackers: Vec<_> = batch.iter().map(unpack).collect();
        let records: Vec<_> = unpackers.iter().zip(batch).map(|(unpacker, &packed)| unpacker.current(packed)).collect();
        visit(&records, batch[0].arrival().origin.record as usize)?;
    }
    Ok(())
}
