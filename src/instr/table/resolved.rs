//! The table once merging is over: one record for each name and hash.

use hashbrown::HashMap;

use super::arena::Spot;
use super::node;
use super::shard::{AHEAD, Shard, extras_of};
use crate::codec::vector::Word;
use crate::instr::record::RecordRef;

pub(super) struct ResolvedShard {
    pub shard: Shard,
    /// The records of each name that has siblings, in the order that they were first seen.
    pub families: HashMap<Spot, Vec<Spot>>,
}

impl ResolvedShard {
    #[inline]
    fn spots(&self, first: Spot) -> impl Iterator<Item = Spot> + Clone {
        let family = (self.shard.head(first).has_siblings != 0).then(|| &self.families[&first]);
        family.is_none().then_some(first).into_iter().chain(family.into_iter().flatten().copied())
    }
}

/// A name in a [`Resolved`] table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::instr) struct NameId {
    shard: u32,
    spot: Spot,
}

pub(in crate::instr) struct Resolved {
    shards: Vec<ResolvedShard>,
}

impl Resolved {
    pub(super) fn new(shards: Vec<ResolvedShard>) -> Self {
        Self { shards }
    }

    pub fn shards(&self) -> usize {
        self.shards.len()
    }

    /// The names of one shard, in the order that is fastest to read.
    pub fn names(&self, shard: usize) -> impl ExactSizeIterator<Item = NameId> + Clone {
        self.shards[shard].shard.names.iter().map(move |&spot| NameId { shard: shard as u32, spot })
    }

    /// The same, for a caller that reads every node.
    pub fn names_read_ahead(&self, shard: usize) -> impl Iterator<Item = NameId> {
        let nodes = &self.shards[shard].shard;
        self.names(shard).zip(AHEAD..).map(|(id, later)| {
            nodes.names.get(later).inspect(|&&spot| nodes.prefetch_node(spot, 0));
            id
        })
    }

    #[inline]
    pub fn name(&self, id: NameId) -> &[u8] {
        node::split(self.shards[id.shard as usize].shard.arena.at(id.spot)).2
    }

    /// The records of a name, in the order that their hashes were first seen.
    #[inline]
    pub fn records(&self, id: NameId) -> impl Iterator<Item = RecordRef<'_>> + Clone {
        let (shard, name) = (&self.shards[id.shard as usize], self.name(id));
        shard.spots(id.spot).map(move |spot| RecordRef { name, ..shard.shard.record(spot) })
    }

    /// The record of a name that came with one hash and shape, as nearly all do.
    #[inline]
    pub fn only_record(&self, id: NameId) -> Option<RecordRef<'_>> {
        let shard = &self.shards[id.shard as usize].shard;
        (shard.head(id.spot).has_siblings == 0).then(|| shard.record(id.spot))
    }

    /// While `items[index]` is worked on, starts loading the record of a later item. `find` gives its name, and about
    /// its size, or 0.
    #[inline]
    pub fn prefetch_ahead<T>(&self, items: &[T], index: usize, find: impl Fn(&T) -> (NameId, usize)) {
        if let Some((id, size)) = items.get(index + AHEAD).map(find) {
            self.shards[id.shard as usize].shard.prefetch_node(id.spot, size);
        }
    }

    pub fn has_uniformity(&self) -> bool {
        self.shards.iter().flat_map(|resolved| &resolved.shard.extras).any(|extras| !extras.uniformity.is_empty())
    }

    /// Lets `edit` change the counters of every record, and give a factor for its values.
    pub fn edit<F: Fn(u64) -> u64>(&mut self, mut edit: impl FnMut(&[u8], &mut [Word]) -> Option<F>) {
        for resolved in &mut self.shards {
            for index in 0..resolved.shard.names.len() {
                let first = resolved.shard.names[index];
                let name = resolved.shard.record(first).name.to_vec();
                for spot in resolved.spots(first).collect::<Vec<_>>() {
                    let (head, counters, _) = node::split_mut(resolved.shard.arena.at_mut(spot));
                    if let Some(scale) = edit(&name, counters).filter(|_| head.extras != 0) {
                        extras_of(&mut resolved.shard.extras, head).values.map_counts(scale);
                    }
                }
            }
        }
    }
}
