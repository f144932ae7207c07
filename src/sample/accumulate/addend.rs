//! An input that is ready for the table: all that is left to do with it depends on input order.

use super::functions::{Functions, Span};
use super::sorted::Term;
use crate::profile::{Input, Shape, Weight};
use crate::sample::names::NameId;
use crate::sample::node::{Key, Node};
use crate::sample::profile::Origin;

const SHARD_BITS: u32 = 8;
pub(super) const SHARDS: usize = 1 << SHARD_BITS;

pub(super) struct Addend {
    pub name: String,
    pub order: u64,
    pub origin: Origin,
    /// A weight that is not whole. A whole one has been applied already.
    weight: Option<Weight>,
    /// By key.
    pub functions: Functions,
    /// Where the functions of each shard start, and those of the last one end.
    shard_starts: Vec<usize>,
    pub symbols: Vec<NameId>,
    /// Each shape that the input has, once.
    pub shapes: Vec<Shape>,
    pub held_bytes: usize,
}

fn shard_of(key: Key) -> usize {
    (key[0] >> (64 - SHARD_BITS)) as usize
}

fn shard_starts(by_key: &[Node<Span>]) -> Vec<usize> {
    let mut starts = Vec::with_capacity(SHARDS + 1);
    for (place, function) in by_key.iter().enumerate() {
        starts.resize(shard_of(function.context.key) + 1, place);
    }
    starts.resize(SHARDS + 1, by_key.len());
    starts
}

impl Addend {
    pub fn new(
        input: &Input<'_>,
        origin: Origin,
        mut functions: Functions,
        symbols: Vec<NameId>,
        shapes: Vec<Shape>,
    ) -> Self {
        let Input { name, order, weight, .. } = *input;
        functions.warnings = functions.warnings.into_iter().map(|warning| warning.in_input(name, order)).collect();
        let weight = weight.as_whole().is_none().then_some(weight);
        let shard_starts = shard_starts(&functions.nodes);
        let lists = size_of_val(&shard_starts[..]) + size_of_val(&symbols[..]);
        let held_bytes = size_of::<Self>() + name.len() + functions.held_bytes() + lists;
        Self { name: name.to_owned(), order, origin, weight, functions, shard_starts, symbols, shapes, held_bytes }
    }

    #[inline]
    pub fn functions_of_shard(&self, shard: usize) -> &[Node<Span>] {
        &self.functions.nodes[self.shard_starts[shard]..self.shard_starts[shard + 1]]
    }

    #[inline]
    pub fn term(&self, function: &Node<Span>) -> Term<'_> {
        Term { totals: function.totals, body: self.functions.body(function), weight: self.weight, input: self.order }
    }
}
