//! Which doubling of LLVM's table each name falls in, found without sorting all the names.
//!
//! Names are inserted in sorted order, so the epoch follows from a name's rank. A sample gives
//! narrow bands around the few ranks where it changes. One parallel pass puts each name in a band
//! or between two, and only the names in a band are ranked exactly.

use rayon::prelude::*;

use super::plan::Entry;
use crate::codec::hash_table::{epoch, epoch_starts};
use crate::grouping::ranges;
use crate::instr::table::Resolved;

const SAMPLE: usize = 8192;

/// Sets the `epoch` of every entry.
pub(super) fn assign(table: &Resolved, lists: &mut [Vec<Entry>]) {
    let names: usize = lists.iter().map(Vec::len).sum();
    let splitters = splitters(table, lists, names);
    // Until the end, `epoch` holds the number of the name's band.
    let count_bands = |list: &mut Vec<Entry>| {
        let mut sizes = vec![0; splitters.len() + 1];
        for index in 0..list.len() {
            table.prefetch_ahead(list, index, |entry| entry.id);
            // Half of the names lie above the last splitter, and half of the rest just below.
            let name = table.name(list[index].id);
            let band = splitters.iter().rposition(|&splitter| splitter <= name).map_or(0, |below| below + 1);
            list[index].epoch = band as u8;
            sizes[band] += 1;
        }
        sizes
    };
    let sizes: Vec<Vec<usize>> = lists.par_iter_mut().map(count_bands).collect();
    let ranks: Vec<_> =
        ranges(0, (0..=splitters.len()).map(|band| sizes.iter().map(|sizes| sizes[band]).sum())).collect();
    let bands: Vec<_> =
        ranks.into_par_iter().enumerate().map(|(band, ranks)| Band::new(table, lists, band as u8, ranks)).collect();
    lists.par_iter_mut().flat_map_iter(|list| list.iter_mut()).for_each(|entry| {
        let band = &bands[usize::from(entry.epoch)];
        entry.epoch = band.first_epoch + band.openers.partition_point(|&opener| opener <= table.name(entry.id)) as u8;
    });
}

/// Sorted names that most likely enclose the rank at which each epoch starts.
fn splitters<'a>(table: &'a Resolved, lists: &[Vec<Entry>], names: usize) -> Vec<&'a [u8]> {
    let step = (names / SAMPLE).max(16);
    let mut sample: Vec<_> =
        lists.iter().flat_map(|list| list.iter().step_by(step)).map(|entry| table.name(entry.id)).collect();
    sample.par_sort_unstable();
    let around = |rank: usize| {
        let expected = (rank as u64 * sample.len() as u64 / names as u64) as usize;
        let margin = 3 * expected.isqrt() + 4;
        [expected.checked_sub(margin), Some(expected + margin)]
    };
    let mut splitters: Vec<_> =
        epoch_starts(names).flat_map(around).filter_map(|index| sample.get(index?).copied()).collect();
    splitters.sort_unstable();
    splitters.dedup();
    splitters
}

/// The names between two splitters.
struct Band<'a> {
    first_epoch: u8,
    /// The names that each start another epoch, in order.
    openers: Vec<&'a [u8]>,
}

impl<'a> Band<'a> {
    fn new(table: &'a Resolved, lists: &[Vec<Entry>], band: u8, ranks: std::ops::Range<usize>) -> Self {
        let starts: Vec<_> = epoch_starts(ranks.end).filter(|&start| start > ranks.start).collect();
        let mut members: Vec<_> = Vec::new();
        if !starts.is_empty() {
            members.par_extend(
                lists.par_iter().flatten_iter().filter(|entry| entry.epoch == band).map(|entry| table.name(entry.id)),
            );
        }
        let openers = starts.iter().map(|start| *members.select_nth_unstable(start - ranks.start).1).collect();
        Self { first_epoch: epoch(ranks.start), openers }
    }
}
