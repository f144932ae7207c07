//! Functions in the order of all output, in parts that threads can work on side by side.

use super::function::PackedFunction;
use crate::diagnostic::Result;
use crate::profile::store::{Cells, LoadBuffer, Loaded, SortedCells};

/// The functions, dealt into cells so that all those of one cell come before those of the next.
#[derive(Clone)]
pub(in crate::sample) struct OrderedFunctions<'k> {
    sorted: SortedCells<'k>,
    /// How many functions it has. Where it has been cut short, its last cell holds more.
    len: usize,
    /// For each part, how many functions come before it.
    starts: Vec<usize>,
}

/// Appends the bytes by which a function sorts in all output: largest total first, and then by frames.
#[inline]
pub(in crate::sample) fn push_output_key(function: PackedFunction<'_>, key: &mut Vec<u8>) {
    key.extend_from_slice(&(!function.totals().total).to_be_bytes());
    key.extend_from_slice(function.frame_bytes());
}

impl OrderedFunctions<'static> {
    pub fn new(functions: Cells) -> Result<Self> {
        Self::by_key(functions, push_output_key)
    }
}

impl<'k> OrderedFunctions<'k> {
    /// The functions in another order: that of the bytes which `push_key` appends for each.
    pub fn by_key(
        functions: Cells,
        push_key: impl Fn(PackedFunction<'_>, &mut Vec<u8>) + Send + Sync + 'k,
    ) -> Result<Self> {
        let push_key = move |record: &[u8], key: &mut Vec<u8>| {
            if let Some(function) = PackedFunction::of(record) {
                push_key(function, key);
            }
        };
        let sorted = SortedCells::new(functions, |rest| Some(PackedFunction::split_off(rest)?.bytes), push_key)?;
        Ok(Self { len: sorted.cells.records(), starts: sorted.first_indices(), sorted })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The cells of the parts, for their number, their sizes and their backing.
    pub fn cells(&self) -> &Cells {
        &self.sorted.cells
    }

    /// Only the first `count` functions.
    pub fn first(&self, count: usize) -> Self {
        let mut first = Self { len: count, ..self.clone() };
        first.sorted.cells.truncate(self.starts.partition_point(|&start| start < count).max(1));
        first
    }

    /// The functions of one part, in order.
    pub fn load<'b>(&self, part: usize, buffer: &'b mut LoadBuffer) -> Result<Vec<PackedFunction<'b>>> {
        Ok(self.sort(part, &self.cells().load([part], buffer)?))
    }

    fn sort<'b>(&self, part: usize, loaded: &Loaded<'b>) -> Vec<PackedFunction<'b>> {
        let records = self.sorted.sort(loaded).into_iter();
        records.take(self.len - self.starts[part]).filter_map(PackedFunction::of).collect()
    }

    /// Calls `visit` with the number and the functions of every part, in parallel, and returns the states that it
    /// worked with. Of several errors, that of the first part wins.
    pub fn scan<S: Default + Send>(
        &self,
        visit: impl Fn(&mut S, usize, &[PackedFunction<'_>]) -> Result<()> + Sync,
    ) -> Result<Vec<S>> {
        let (workers, _workspace) = self.cells().reserve_workers()?;
        let visit = |(state, buffer): &mut (S, LoadBuffer), part| visit(state, part, &self.load(part, buffer)?);
        let parts = self.cells().occupied().into_iter();
        let states = self.cells().resources().pass(parts, workers, Default::default, visit)?;
        Ok(states.into_iter().map(|(state, _)| state).collect())
    }

    /// Lets `produce` fill a slot for each part, in parallel, and hands the slots to `consume` in order.
    pub fn map_in_order<S: Default + Send>(
        &self,
        slots: usize,
        produce: impl Fn(&mut S, usize, &[PackedFunction<'_>]) -> Result<()> + Sync,
        consume: impl FnMut(&mut S) -> Result<()>,
    ) -> Result<()> {
        let produce = |slot: &mut S, part, loaded: &Loaded<'_>| produce(slot, part, &self.sort(part, loaded));
        self.cells().clone().map_in_order(slots, produce, consume)
    }
}
