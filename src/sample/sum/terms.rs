//! Terms in the store, and adding them up one cell at a time.
//!
//! ```text
//! term   the u64 order of its input, its weight in three u64, and a packed function with flat entries
//! ```

use std::ops::Range;
use std::sync::{Arc, Mutex};

use zerocopy::{FromBytes, IntoBytes};

use super::shard::{ChecksumRule, SumShard};
use super::sorted::SumTerm;
use crate::diagnostic::{ErrorKind, Result};
use crate::profile::Weight;
use crate::profile::store::{Backing, Cells, Loaded, Packer, Store};
use crate::sample::flat::FlatEntry;
use crate::sample::names::{NameId, NameLookup};
use crate::sample::node::CallContext;
use crate::sample::packed::{PackedFunction, cell_among, pack_function};
use crate::sample::tidy::Tidier;
use crate::system::{GrowingWorkspace, into_inner, lock};

/// Adding up a cell usually takes this many times its size, and never more than the second.
const USUAL_GROWTH: usize = 6;
const MOST_GROWTH: usize = 40;

type TermHeader = [u64; 4];

/// Terms in cells by key. Those of one function are added up in the order in which they were put.
pub(in crate::sample) struct TermStore {
    store: Store,
    cells: usize,
}

pub(super) fn pack_term(out: &mut Vec<u8>, context: &CallContext, term: SumTerm<'_>) {
    let [whole, high, low] = term.weight.unwrap_or(Weight::ONE).to_words();
    let header: TermHeader = [term.input, whole, high, low];
    out.extend_from_slice(header.as_bytes());
    pack_function(out, context, Some(term.totals), term.body);
}

#[inline]
fn split_off_term<'a>(rest: &mut &'a [u8]) -> Option<(TermHeader, PackedFunction<'a>)> {
    let header = TermHeader::read_from_bytes(rest.split_off(..size_of::<TermHeader>())?).ok()?;
    Some((header, PackedFunction::split_off(rest)?))
}

impl TermStore {
    /// A store for about so many bytes of terms.
    pub fn new(backing: &Arc<Backing>, bytes: usize) -> Self {
        let cells = backing.cells_for(bytes);
        Self { store: Store::with_cells(Arc::clone(backing), cells), cells }
    }

    pub fn pack(&self, packer: &mut Packer, context: &CallContext, term: SumTerm<'_>) {
        packer.pack(cell_among(context.key, self.cells), 1, |out| pack_term(out, context, term));
    }

    /// Packs terms that [`pack_term`] has packed before, with the ids that `new_id` gives their names.
    pub(super) fn repack(&self, packer: &mut Packer, terms: &Loaded<'_>, new_id: impl Fn(NameId) -> NameId) {
        for (header, function) in terms.items(split_off_term) {
            packer.pack(cell_among(function.key(), self.cells), 1, |out| {
                out.extend_from_slice(header.as_bytes());
                function.push_relabeled(out, &new_id);
            });
        }
    }

    pub fn put(&self, packer: &mut Packer) -> Result<()> {
        self.store.put(packer).map(drop)
    }

    /// Adds up each cell in a shard, and gives that to `take`, in parallel.
    ///
    /// One function may have very many terms, so a cell is read a piece at a time, and only its sums must fit.
    pub fn add_up(
        self,
        checksums: ChecksumRule,
        names: &(impl NameLookup + Sync),
        take: impl Fn(SumShard) -> Result<()> + Sync,
    ) -> Result<()> {
        let cells = self.store.into_cells()?;
        let resources = cells.resources().clone();
        let most_bytes = cells.largest_cell().saturating_mul(MOST_GROWTH);
        let new_workspace = || GrowingWorkspace::new(&resources.budget, "adding up a slice of this result", most_bytes);
        let workers =
            cells.reserve_workers_with(USUAL_GROWTH * (cells.bytes() / self.cells)).map_or(1, |(workers, _)| workers);

        // A cell that finds no room beside those of the other threads is done again alone.
        let postponed = Mutex::new(Vec::new());
        resources.pass(cells.split().into_iter(), workers, new_workspace, |workspace, cell| {
            match add_up_cell(&cell, checksums, names, workspace) {
                Err(error) if error.kind() == ErrorKind::OutOfMemory && workers > 1 => {
                    *workspace = new_workspace();
                    lock(&postponed).push(cell);
                    Ok(())
                }
                shard => take(shard?),
            }
        })?;
        let mut workspace = new_workspace();
        into_inner(postponed).iter().try_for_each(|cell| take(add_up_cell(cell, checksums, names, &mut workspace)?))
    }
}

fn add_up_cell(
    cell: &Cells,
    checksums: ChecksumRule,
    names: &impl NameLookup,
    workspace: &mut GrowingWorkspace,
) -> Result<SumShard> {
    let mut shard = SumShard::new(checksums);
    let mut unpacked = UnpackedTerms::default();
    cell.for_each_piece(|piece| {
        // Flat entries take twice what packed ones do.
        let piece_bytes = 3 * piece.bytes();
        workspace.cover(shard.held_bytes() + piece_bytes)?;
        unpacked.fill(piece);
        workspace.cover(shard.most_bytes_with(unpacked.terms()) + piece_bytes)?;
        shard.add(unpacked.terms(), names)
    })?;
    workspace.cover(shard.held_bytes() + shard.bytes_to_conclude())?;
    Ok(shard)
}

#[derive(Default)]
struct UnpackedTerms {
    /// Each with an empty body, and with where its entries are.
    terms: Vec<(CallContext, SumTerm<'static>, Range<usize>)>,
    entries: Vec<FlatEntry>,
    tidier: Tidier,
}

impl UnpackedTerms {
    fn fill(&mut self, piece: &Loaded<'_>) {
        self.terms.clear();
        self.entries.clear();
        for ([input, whole, high, low], function) in piece.items(split_off_term) {
            let start = self.entries.len();
            function.unpack(&mut self.entries);
            // New ids have put the names in another order, but have made no two alike.
            self.tidier.tidy_flat(&mut self.entries[start..]);
            let weight = Some(Weight::of_words([whole, high, low])).filter(|&weight| weight != Weight::ONE);
            let term = SumTerm { totals: function.totals(), body: &[], weight, input };
            self.terms.push((function.context(), term, start..self.entries.len()));
        }
    }

    fn terms(&self) -> impl Iterator<Item = (&CallContext, SumTerm<'_>)> {
        self.terms
            .iter()
            .map(|(context, term, range)| (context, SumTerm { body: &self.entries[range.clone()], ..*term }))
    }
}
