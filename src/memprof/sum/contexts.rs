//! Summing the sites that share a function and a stack, on all threads and in any order of inputs.

use std::hash::BuildHasher;
use std::sync::Mutex;

use hashbrown::{DefaultHashBuilder, HashMap, HashTable};

use super::linker::SharedStacks;
use crate::diagnostic::Result;
use crate::memprof::mem_info::MemInfo;
use crate::memprof::packed::SiteLog;
use crate::memprof::stacks::StackIndex;
use crate::memprof::totals::{MemInfoSum, SiteOverflows};
use crate::profile::Weight;
use crate::system::lock;

/// With this many shards, two threads seldom need the same one.
const SHARDS: usize = 64;

pub(super) struct ContextSums {
    shards: Vec<Mutex<ContextShard>>,
    hasher: DefaultHashBuilder,
}

/// One shard of the sums. It is aligned so that the locks of two shards are never in one cache line.
#[derive(Default)]
#[repr(align(128))]
struct ContextShard {
    index: HashTable<u32>,
    contexts: Vec<SummedContext>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ContextKey {
    function: u64,
    stack: StackIndex,
    /// A function that is inlined into itself lists each allocation several times. Those listings take turns among as
    /// many sums, so that none is counted twice.
    turn: u32,
}

struct SummedContext {
    key: ContextKey,
    listings: u32,
    /// The order of the first input that had it, and its place among the sites of that input.
    first: (u64, u64),
    /// The order of the last input that had it.
    last: u64,
    sum: MemInfoSum,
}

/// Adds the sites of one input.
pub(super) struct ContextAdder<'a> {
    sums: &'a ContextSums,
    stacks: &'a SharedStacks,
    order: u64,
    weight: Weight,
    sites: u64,
    /// Whose turn it is, for the few contexts that have several listings.
    turns: HashMap<ContextKey, u32>,
    pub new_contexts: usize,
}

impl ContextSums {
    pub fn new() -> Self {
        Self { shards: (0..SHARDS).map(|_| Mutex::default()).collect(), hasher: DefaultHashBuilder::default() }
    }

    pub fn adder<'a>(&'a self, stacks: &'a SharedStacks, order: u64, weight: Weight) -> ContextAdder<'a> {
        ContextAdder { sums: self, stacks, order, weight, sites: 0, turns: HashMap::new(), new_contexts: 0 }
    }

    /// Packs a site for each context, and calls `count` with its function. Each function's come in the order in which
    /// they were first met.
    pub fn pack(&self, log: &mut SiteLog, overflows: &mut SiteOverflows, mut count: impl FnMut(u64)) -> Result<()> {
        let shards: Vec<_> = self.shards.iter().map(lock).collect();
        let contexts = shards.iter().flat_map(|shard| &shard.contexts);
        let mut contexts: Vec<_> = contexts.map(|context| (context.key.function, context.first, context)).collect();
        contexts.sort_unstable_by_key(|&(function, first, _)| (function, first));
        for (function, _, context) in contexts {
            log.push(function, context.key.stack, &context.sum.rounded(overflows))?;
            count(function);
        }
        Ok(())
    }

    pub fn clear(&self) {
        for shard in &self.shards {
            *lock(shard) = ContextShard::default();
        }
    }
}

impl ContextShard {
    #[inline]
    fn find(&self, key: ContextKey, hasher: &DefaultHashBuilder) -> Option<usize> {
        let found = self.index.find(hasher.hash_one(key), |&index| self.contexts[index as usize].key == key);
        found.map(|&index| index as usize)
    }

    fn insert(&mut self, context: SummedContext, hasher: &DefaultHashBuilder) {
        let Self { index, contexts } = self;
        let hash_of = |&index: &u32| hasher.hash_one(contexts[index as usize].key);
        index.insert_unique(hasher.hash_one(context.key), contexts.len() as u32, hash_of);
        contexts.push(context);
    }
}

impl ContextAdder<'_> {
    #[inline]
    pub fn add(&mut self, function: u64, stack: StackIndex, info: &MemInfo) {
        let hasher = &self.sums.hasher;
        let shard = &mut *lock(&self.sums.shards[stack as usize % SHARDS]);
        let mut key = ContextKey { function, stack, turn: 0 };
        let mut found = shard.find(key, hasher);
        let listings = match found {
            Some(index) => shard.contexts[index].listings,
            None => self.stacks.table.read().tree.listings(stack, function) as u32,
        };
        if listings > 1 {
            let turn = self.turns.entry(key).or_insert(0);
            key.turn = *turn;
            *turn = (*turn + 1) % listings;
            found = shard.find(key, hasher);
        }
        let place = (self.order, self.sites);
        self.sites += 1;

        let Some(index) = found else {
            let sum = MemInfoSum::new(info, self.weight);
            shard.insert(SummedContext { key, listings, first: place, last: self.order, sum }, hasher);
            self.new_contexts += 1;
            return;
        };
        let context = &mut shard.contexts[index];
        context.sum.add(info, self.weight);
        if place < context.first {
            context.first = place;
            context.sum.set_first(info);
        }
        if self.order >= context.last {
            context.last = self.order;
            context.sum.set_last(info);
        }
    }
}
