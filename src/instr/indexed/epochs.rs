//! Which doubling of LLVM's table each name falls in, found without sorting all the names.
//!
//! Names are inserted in sorted order, so the epoch follows from a name's rank. A sample gives
//! narrow bands around the few ranks where it changes. Each name is put in a band or between two,
//! and only the names in a band are ranked exactly.

use std::ops::Range;

use rayon::prelude::*;

use super::plan::Entry;
use crate::codec::hash_table::{epoch, epoch_starts};
use crate::grouping::ranges;
use crate::instr::selection::Selection;
use crate::instr::table::Resolved;

const SAMPLE: usize = 8192;

/// Sorted names that most likely enclose the rank at which each epoch starts.
pub(super) struct Splitters<'a>(Vec<&'a [u8]>);

impl<'a> Splitters<'a> {
    pub fn new(selection: &Selection<'a>) -> Self {
        let table = selection.table;
        let shards = (0..table.shards()).into_par_iter();
        let step = (shards.clone().map(|shard| table.names(shard).len()).sum::<usize>() / SAMPLE).max(16);
        let sampled = shards.flat_map_iter(|shard| table.names(shard).step_by(step));
        let mut sample: Vec<_> = sampled.filter(|&id| selection.keeps(id)).map(|id| table.name(id)).collect();
        sample.par_sort_unstable();
        let around = |rank: usize| {
            let (expected, margin) = (rank / step, 3 * (rank / step).isqrt() + 4);
            [expected.checked_sub(margin), Some(expected + margin)]
        };
        let indices = epoch_starts(2 * step * sample.len()).flat_map(around).flatten();
        let mut splitters: Vec<_> = indices.filter_map(|index| sample.get(index).copied()).collect();
        splitters.sort_unstable();
        splitters.dedup();
        Self(splitters)
    }

    /// The number of the band between two splitters that `name` lies in.
    #[inline]
    pub fn band(&self, name: &[u8]) -> u8 {
        // Half of the names lie above the last splitter, and half of the rest just below.
        self.0.iter().rposition(|&splitter| splitter <= name).map_or(0, |below| below as u8 + 1)
    }

    /// Replaces the band in the `epoch` of every entry with its epoch.
    pub fn assign(&self, table: &Resolved, lists: &mut [Vec<Entry>]) {
        let bands = self.0.len() + 1;
        let count = |list: &Vec<Entry>| {
            let mut sizes = vec![0; bands];
            list.iter().for_each(|entry| sizes[usize::from(entry.epoch)] += 1);
            sizes
        };
        let sizes: Vec<Vec<usize>> = lists.par_iter().map(count).collect();
        let ranks: Vec<_> = ranges(0, (0..bands).map(|band| sizes.iter().map(|sizes| sizes[band]).sum())).collect();
        let mut members: Vec<Vec<_>> = ranks.iter().map(|_| Vec::new()).collect();
        for undecided in lists.par_iter_mut().map(|list| settle(table, list, &ranks)).collect::<Vec<_>>() {
            members.iter_mut().zip(undecided).for_each(|(all, some)| all.extend(some));
        }
        (members, ranks).into_par_iter().for_each(|(mut members, ranks)| rank(&mut members, ranks.start));
    }
}

/// A name, and where its epoch goes.
type Member<'a> = (&'a [u8], &'a mut u8);

/// Sets the epochs in bands that have only one, and returns the members of each other band.
fn settle<'a>(table: &'a Resolved, list: &'a mut [Entry], ranks: &[Range<usize>]) -> Vec<Vec<Member<'a>>> {
    let only_epoch = |ranks: &Range<usize>| Some(epoch(ranks.start)).filter(|&first| first == epoch(ranks.end));
    let only_epochs: Vec<_> = ranks.iter().map(only_epoch).collect();
    let mut undecided: Vec<_> = ranks.iter().map(|_| Vec::new()).collect();
    for entry in list {
        let band = usize::from(entry.epoch);
        match only_epochs[band] {
            Some(epoch) => entry.epoch = epoch,
            None => undecided[band].push((table.name(entry.id), &mut entry.epoch)),
        }
    }
    undecided
}

/// Sets the epochs of the names that have the ranks from `first` on, in no order.
fn rank(members: &mut [Member<'_>], first: usize) {
    let mut done = 0;
    for start in epoch_starts(first + members.len()).filter(|&start| start > first) {
        members[done..].select_nth_unstable_by_key(start - first - done, |member| member.0);
        done = start - first;
    }
    (first..).zip(members).for_each(|(rank, member)| *member.1 = epoch(rank));
}
