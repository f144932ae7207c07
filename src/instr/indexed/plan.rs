//! Sizing an indexed profile: the order and length of every chain, and the summaries.

use rayon::prelude::*;

use super::epochs::Splitters;
use super::item;
use super::summary::{Summary, SummaryBuilder};
use crate::codec::hash_table::{Geometry, Placing};
use crate::codec::summary::CUTOFFS;
use crate::error::{Error, Result};
use crate::grouping::Grouped;
use crate::instr::losses::Losses;
use crate::instr::selection::Selection;
use crate::instr::table::{NameId, Resolved};
use crate::instr::target::Target;

/// The buckets that one task orders and writes.
pub(super) const PART_BUCKETS: usize = 1 << 14;

/// A name that is to be written.
#[derive(Clone, Copy, Default)]
pub(super) struct Entry {
    pub name_hash: u64,
    pub id: NameId,
    /// The bytes of its item.
    pub size: u32,
    /// Until [`Splitters::assign`], its band.
    pub epoch: u8,
}

/// The chains of [`PART_BUCKETS`] buckets.
pub(super) struct Part {
    /// In file order.
    pub entries: Vec<Entry>,
    pub size: usize,
}

pub(super) struct Plan {
    pub geometry: Geometry,
    pub names: usize,
    pub parts: Vec<Part>,
    /// Of the records before inlining, and of those after.
    pub summaries: [Summary; 2],
    pub losses: Losses,
}

/// What one pass over the records learns.
#[derive(Default)]
struct Survey {
    summaries: [SummaryBuilder; 2],
    losses: Losses,
}

impl Plan {
    pub fn new(selection: &Selection<'_>, target: Target) -> Result<Self> {
        let table = selection.table;
        let splitters = Splitters::new(selection);
        let surveyed = (0..table.shards()).into_par_iter().map(|shard| survey(selection, shard, &splitters, target));
        let (mut lists, surveys): (Vec<_>, Vec<_>) = surveyed.collect::<Result<Vec<_>>>()?.into_iter().unzip();
        let names = lists.iter().map(Vec::len).sum();
        let geometry = Geometry::new(names);
        let order = || {
            splitters.assign(table, &mut lists);
            order_parts(table, lists, geometry)
        };
        let summarise = || {
            let Survey { summaries, losses } = surveys.into_iter().fold(Survey::default(), Survey::combine);
            (summaries.map(|summary| summary.finish(&CUTOFFS)), losses)
        };
        let (parts, (summaries, losses)) = rayon::join(order, summarise);
        Ok(Self { geometry, names, parts: parts?, summaries, losses })
    }
}

impl Survey {
    fn combine(self, other: Self) -> Self {
        let ([plain, context], [other_plain, other_context]) = (self.summaries, other.summaries);
        Self {
            summaries: [plain.combine(other_plain), context.combine(other_context)],
            losses: self.losses.combine(other.losses),
        }
    }
}

fn survey(
    selection: &Selection<'_>,
    shard: usize,
    splitters: &Splitters<'_>,
    target: Target,
) -> Result<(Vec<Entry>, Survey)> {
    let table = selection.table;
    let (mut entries, mut survey) = (Vec::with_capacity(table.names(shard).len()), Survey::default());
    for id in selection.names(shard) {
        let name = table.name(id);
        let (mut size, mut name_hash) = (item::name_size(name), 0);
        for record in table.records(id) {
            (size, name_hash) = (size + item::record_size(&record, target), record.name_hash);
            survey.losses.note(&record, target);
            let summary = &mut survey.summaries[usize::from(record.is_context_sensitive())];
            if target.has_markers() { summary.add(&record) } else { summary.add_without_markers(&record) }
        }
        let size = size.try_into().map_err(|_| too_large(table, id, "its records are past the limit of 4 GiB"))?;
        entries.push(Entry { name_hash, id, size, epoch: splitters.band(name) });
    }
    Ok((entries, survey))
}

fn too_large(table: &Resolved, id: NameId, cause: &str) -> Error {
    Error::limit(cause).context(String::from_utf8_lossy(table.name(id)))
}

fn order_parts(table: &Resolved, lists: Vec<Vec<Entry>>, geometry: Geometry) -> Result<Vec<Part>> {
    let parts = geometry.buckets().div_ceil(PART_BUCKETS);
    let bucket = |entry: &Entry| geometry.bucket(entry.name_hash);
    let by_part = |list: Vec<Entry>| Grouped::new(list.iter().copied(), parts, |entry| bucket(entry) / PART_BUCKETS);
    let lists: Vec<_> = lists.into_par_iter().map(by_part).collect();
    let order_part = |part| {
        let members = lists.iter().flat_map(|list| list.group(part)).copied();
        let buckets = geometry.buckets().min(PART_BUCKETS);
        let mut entries = Grouped::new(members, buckets, |entry| bucket(entry) % PART_BUCKETS).into_items();
        let mut size = entries.iter().map(|entry| entry.size as usize).sum();
        for chain in entries.chunk_by_mut(|a, b| bucket(a) == bucket(b)) {
            if chain.len() > u16::MAX.into() {
                return Err(too_large(table, chain[0].id, "over 65535 names share its bucket"));
            }
            let placing = |entry: &Entry| Placing { hash: entry.name_hash, epoch: entry.epoch };
            chain.sort_unstable_by(|a, b| {
                geometry.compare(placing(a), placing(b), || table.name(a.id).cmp(table.name(b.id)))
            });
            size += size_of::<u16>();
        }
        Ok(Part { entries, size })
    };
    (0..parts).into_par_iter().map(order_part).collect()
}
