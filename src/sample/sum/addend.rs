//! An input that is ready for the table: all that is left to do with it depends on input order.

use std::ops::Range;
use std::sync::Arc;

use super::input_functions::{EntrySpan, InputFunctions};
use super::journal::JournalSegment;
use super::name_sets::NameSet;
use super::sorted::SumTerm;
use super::terms::pack_term;
use crate::diagnostic::Result;
use crate::profile::Weight;
use crate::profile::store::{Backing, PieceList};
use crate::sample::node::{CallContext, TopFunction};
use crate::sample::packed::cell_among;
use crate::system::Reservation;

pub(super) const SHARDS: usize = 256;

pub(super) struct Addend {
    pub names: Arc<NameSet>,
    /// About what it has added to that set.
    pub new_name_bytes: usize,
    pub order: u64,
    /// A weight that is not whole. A whole one has been applied already.
    pub weight: Option<Weight>,
    /// By key.
    pub functions: InputFunctions,
    /// Where the functions of each shard start, and those of the last one end.
    pub shard_starts: Vec<usize>,
    pub memory: Reservation,
}

pub(super) fn shard_starts(by_key: &[TopFunction<EntrySpan>]) -> Vec<usize> {
    let mut starts = Vec::with_capacity(SHARDS + 1);
    for (place, function) in by_key.iter().enumerate() {
        starts.resize(cell_among(function.context.key, SHARDS) + 1, place);
    }
    starts.resize(SHARDS + 1, by_key.len());
    starts
}

impl Addend {
    /// What it takes if it has these functions.
    pub fn bytes_with(functions: &InputFunctions) -> usize {
        size_of::<Self>() + size_of::<[usize; SHARDS]>() + functions.held_bytes()
    }

    #[inline]
    pub fn has_terms_for(&self, shard: usize) -> bool {
        self.shard_starts[shard] != self.shard_starts[shard + 1]
    }

    /// The terms for some of the shards.
    #[inline]
    pub fn terms(&self, shards: Range<usize>) -> impl Iterator<Item = (&CallContext, SumTerm<'_>)> {
        self.functions.nodes[self.shard_starts[shards.start]..self.shard_starts[shards.end]].iter().map(|function| {
            let body = self.functions.body(function);
            (&function.context, SumTerm { totals: function.totals, body, weight: self.weight, input: self.order })
        })
    }

    pub fn pack_terms(&self, shards: Range<usize>, list: &mut PieceList) -> Result<()> {
        self.terms(shards).try_for_each(|(context, term)| list.push(|out| pack_term(out, context, term)))
    }

    pub fn into_segment(self, backing: &Arc<Backing>) -> Result<JournalSegment> {
        let mut terms = PieceList::new(backing);
        self.pack_terms(0..SHARDS, &mut terms)?;
        terms.seal_unless_small()?;
        terms.tail.shrink_to_fit();
        Ok(JournalSegment { names: self.names, terms, new_name_bytes: self.new_name_bytes })
    }
}
