//! Putting the names of a slice in the order of their chains, and filling the chains of a stretch.

use super::item::Filler;
use super::plan::TablePlan;
use crate::codec::grouping::Grouped;
use crate::codec::hash_table::Placing;
use crate::codec::vector::{Word, prefetch};
use crate::instr::packed::record::{NamedRecords, STRETCH_BUCKETS};

/// A record is prefetched this many names ahead, because it was last read when its slice was sorted.
const PREFETCHED_NAMES: usize = 8;
/// Most records fit in so many cache lines.
const PREFETCHED_LINES: usize = 4;

/// The names of one slice, by bucket, and within a bucket as LLVM's insertions and doublings of its table leave them.
pub(super) struct SortedSlice<'a> {
    /// Each name, with the index of its bucket within its stretch.
    names: Vec<(u16, NamedRecords<'a>)>,
    /// Where the names of each stretch start, and where those of the last one end.
    stretch_starts: Vec<usize>,
}

impl<'a> SortedSlice<'a> {
    pub fn new(names: Vec<NamedRecords<'a>>, plan: &TablePlan) -> Self {
        let slicing = plan.slicing;
        let bucket_of = |&index: &u32| slicing.bucket_in_slice(names[index as usize].hash());
        let by_bucket = Grouped::new(0..names.len() as u32, slicing.buckets_per_slice(), bucket_of);
        let mut sorted = Self { names: Vec::with_capacity(names.len()), stretch_starts: Vec::new() };
        let mut chain = Vec::new();
        for bucket in 0..slicing.buckets_per_slice() {
            let place = (bucket % STRETCH_BUCKETS) as u16;
            if place == 0 {
                sorted.stretch_starts.push(sorted.names.len());
            }
            match by_bucket.group(bucket) {
                [] => {}
                &[only] => sorted.names.push((place, names[only as usize])),
                members => {
                    order_chain(members.iter().map(|&index| names[index as usize]), plan, &mut chain);
                    sorted.names.extend(chain.iter().map(|&(name, _)| (place, name)));
                }
            }
        }
        sorted.stretch_starts.push(sorted.names.len());
        sorted
    }

    /// Writes the chains of the slice's `nth` stretch, and their offsets into its `buckets`.
    pub fn fill_stretch(&self, nth: usize, buckets: &mut [Word], filler: &mut Filler<'_>) {
        let names = &self.names[self.stretch_starts[nth]..self.stretch_starts[nth + 1]];
        let mut upcoming = names.iter().skip(PREFETCHED_NAMES);
        buckets.fill(Word::ZERO);
        for chain in names.chunk_by(|a, b| a.0 == b.0) {
            buckets[usize::from(chain[0].0)].set(filler.offset());
            filler.bytes(&(chain.len() as u16).to_le_bytes());
            for &(_, name) in chain {
                if let Some((_, later)) = upcoming.next() {
                    prefetch(later.bytes, PREFETCHED_LINES);
                }
                filler.item(name);
            }
        }
    }
}

#[inline]
fn order_chain<'a>(
    names: impl Iterator<Item = NamedRecords<'a>>,
    plan: &TablePlan,
    chain: &mut Vec<(NamedRecords<'a>, Placing)>,
) {
    let epoch = |name: &[u8]| plan.epoch_starts.range_of(name) as u8;
    chain.clear();
    chain.extend(names.map(|name| (name, Placing { hash: name.hash(), epoch: epoch(name.text()) })));
    chain.sort_unstable_by(|(a, a_place), (b, b_place)| {
        plan.slicing.geometry.compare(*a_place, *b_place, || a.text().cmp(b.text()))
    });
}
