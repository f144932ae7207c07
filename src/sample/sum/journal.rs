//! The terms of a merge whose sums no longer fit in memory, in input order.

use std::sync::{Arc, Mutex};

use super::name_ranks::NameRanks;
use super::name_sets::NameSet;
use super::shard::{ChecksumRule, SumWarnings};
use super::terms::{TermStore, pack_term};
use crate::diagnostic::Result;
use crate::profile::store::{Backing, Cells, Loaded, Packer, PieceList};
use crate::sample::names::NameId;
use crate::sample::packed::{LookupRate, NameReader, NameTable};
use crate::system::{into_inner, lock};

/// A journal is folded at this many times its size after the last fold. That keeps both the cost of folding and the
/// space on disk in proportion to the result.
const FOLDING_GROWTH: usize = 4;

#[derive(Clone)]
pub(super) struct Journal {
    /// The sums of the terms that came before the segments, as terms, with the table of their names.
    folded: Option<(Arc<NameTable>, PieceList)>,
    segments: Vec<JournalSegment>,
    /// About the size of all its terms and names.
    bytes: usize,
    bytes_after_folding: usize,
    backing: Arc<Backing>,
}

/// Consecutive terms whose names are in one set.
#[derive(Clone)]
pub(super) struct JournalSegment {
    pub names: Arc<NameSet>,
    pub terms: PieceList,
    /// About what their inputs have added to the set.
    pub new_name_bytes: usize,
}

impl Journal {
    pub fn new(backing: &Arc<Backing>) -> Self {
        // What has just left memory is worth no fold before it has grown to twice the limit.
        let bytes_after_folding = backing.resources.budget.largest_buffer().saturating_mul(2);
        Self { folded: None, segments: Vec::new(), bytes: 0, bytes_after_folding, backing: Arc::clone(backing) }
    }

    pub fn push(&mut self, segment: JournalSegment) -> Result<()> {
        self.bytes += segment.terms.bytes() + segment.new_name_bytes;
        if let Some(last) = self.segments.last_mut() {
            if Arc::ptr_eq(&last.names, &segment.names) {
                return last.terms.append(segment.terms);
            }
            last.terms.seal()?;
            last.terms.tail = Vec::new();
        }
        self.segments.push(segment);
        Ok(())
    }

    /// Puts the terms of a journal that was begun later after these.
    pub fn append(&mut self, later: Self) -> Result<()> {
        later.segments.into_iter().try_for_each(|segment| self.push(segment))
    }

    pub fn is_worth_folding(&self) -> bool {
        self.bytes > self.bytes_after_folding.saturating_mul(FOLDING_GROWTH)
    }

    /// For a journal that could not be folded now. It is tried again once it has grown as much again.
    pub fn postpone_folding(&mut self) {
        self.bytes_after_folding = self.bytes;
    }

    /// A journal with the sums of these terms in their place, and what adding them up has found.
    pub fn fold(self) -> Result<(Self, SumWarnings)> {
        let mut journal = Self::new(&self.backing);
        let sums = Mutex::new((PieceList::new(&self.backing), SumWarnings::default()));
        let (table, terms) = self.into_terms()?;
        NameReader::with(&table, LookupRate::Rare, |names| {
            terms.add_up(ChecksumRule::KeepApart, names, |shard| {
                let mut terms = PieceList::new(&journal.backing);
                let warnings = shard.into_terms(|context, term| pack_term(&mut terms.tail, context, term));
                terms.seal_unless_small()?;
                let (all_terms, all_warnings) = &mut *lock(&sums);
                all_warnings.include(warnings);
                all_terms.append(terms)
            })
        })?;
        let (terms, warnings) = into_inner(sums);
        journal.bytes = terms.bytes() + table.loaded_bytes();
        journal.bytes_after_folding = journal.bytes_after_folding.max(journal.bytes);
        journal.folded = Some((table, terms));
        Ok((journal, warnings))
    }

    /// Sorts all names into one table, and deals the terms into cells with the ids of that table.
    pub fn into_terms(self) -> Result<(Arc<NameTable>, TermStore)> {
        let mut sets: Vec<_> = self.segments.iter().map(|segment| Arc::clone(&segment.names)).collect();
        sets.sort_unstable_by_key(|set| set.number);
        sets.dedup_by_key(|set| set.number);
        let ranks = NameRanks::new(self.folded.as_ref().map(|(table, _)| &**table), &sets, &self.backing)?;
        drop(sets);

        let terms = TermStore::new(&self.backing, self.bytes);
        if let Some((_, folded)) = self.folded {
            deal(folded.into_cells()?, |id| ranks.of_earlier(id), &terms)?;
        }
        for segment in self.segments {
            let (new_ids, _memory) = ranks.of_set(&segment.names)?;
            drop(segment.names);
            deal(segment.terms.into_cells()?, |id| new_ids[id.index()], &terms)?;
        }
        Ok((ranks.table, terms))
    }
}

fn deal(pieces: Cells, new_id: impl Fn(NameId) -> NameId + Sync, terms: &TermStore) -> Result<()> {
    let (slots, _workspace) = pieces.reserve_slots(3 * pieces.largest_cell())?;
    let repack = |packer: &mut Packer, _, piece: &Loaded<'_>| {
        terms.repack(packer, piece, &new_id);
        Ok(())
    };
    pieces.map_in_order(slots, repack, |packer| terms.put(packer))
}
