//! Counting the inputs that have each shape, for a caller that ranks shapes by that.

use std::sync::{Arc, OnceLock};

use crate::diagnostic::Result;
use crate::profile::Shape;
use crate::profile::store::{Backing, Cells, Loaded, Packer, Store};
use crate::sample::packed::cell_among;

const CENSUS_CELLS: usize = 256;

/// The name and the layout of a shape, a number of inputs, and the order of the first of them.
type ShapeRow = [u64; 4];

pub(super) struct ShapeCensus {
    /// It is made for the first shape, since only probe-based profiles have any.
    rows: OnceLock<Store>,
    backing: Arc<Backing>,
}

impl ShapeCensus {
    pub fn new(backing: &Arc<Backing>) -> Self {
        Self { rows: OnceLock::new(), backing: Arc::clone(backing) }
    }

    /// Counts the input with this `order` for each of these shapes.
    pub fn count(&self, shapes: impl IntoIterator<Item = Shape>, order: u64) -> Result<()> {
        let mut packer = Packer::default();
        for Shape { name, layout } in shapes {
            packer.pack_value(cell_among([name, 0], CENSUS_CELLS), &[name, layout, 1, order]);
        }
        if packer.len() == 0 {
            return Ok(());
        }
        let store = self.rows.get_or_init(|| Store::with_cells(Arc::clone(&self.backing), CENSUS_CELLS));
        for cell in store.put(&mut packer)? {
            store.fold(cell, |loaded, packer| add_up(loaded).iter().for_each(|row| packer.pack_value(cell, row)))?;
        }
        Ok(())
    }

    /// Counts one input for each shape that `parts` has counted at all.
    pub fn count_as_one(&self, parts: &Self, order: u64) -> Result<()> {
        let Some(rows) = parts.snapshot()? else { return Ok(()) };
        rows.drain(|loaded| {
            self.count(add_up(loaded).into_iter().map(|[name, layout, ..]| Shape { name, layout }), order)
        })
    }

    /// The shapes so far, each in one [`ShapeRow`].
    pub fn finish(&self) -> Result<Option<Cells>> {
        let Some(rows) = self.snapshot()? else { return Ok(None) };
        let add_up_cell = |(): &mut (), cell, loaded: &Loaded<'_>, packer: &mut Packer| {
            add_up(loaded).iter().for_each(|row| packer.pack_value(cell, row));
            Ok(true)
        };
        Ok(Some(rows.rewrite(|| (), add_up_cell)?.0))
    }

    fn snapshot(&self) -> Result<Option<Cells>> {
        self.rows.get().map(Store::snapshot).transpose()
    }
}

fn add_up(loaded: &Loaded<'_>) -> Vec<ShapeRow> {
    let mut rows: Vec<ShapeRow> = loaded.values().collect();
    rows.sort_unstable_by_key(|&[name, layout, ..]| (name, layout));
    rows.dedup_by(|later, first| {
        let is_same = later[..2] == first[..2];
        if is_same {
            first[2] += later[2];
            first[3] = first[3].min(later[3]);
        }
        is_same
    });
    rows
}
