//! The merged functions, in shards by key, so that every core adds to its own.

use hashbrown::HashTable;
use hashbrown::hash_table::Entry as Slot;
use rayon::prelude::*;

use super::contents::{Contents, Span, first_error};
use super::entry::check_length;
use super::names::{Interner, NameId, Names};
use super::node::{Key, Node};
use super::sweep::Sweep;
use super::tidy::{Rule, Tidier};
use crate::error::Result;
use crate::warning::Warning;

const SHARD_BITS: u32 = 8;
/// Fewer functions than this are not worth waking other threads for.
const PARALLEL_FROM: usize = 512;

/// A settled input that waits for its turn.
pub(crate) struct Pending {
    pub(super) contents: Contents,
    pub(super) name: String,
    pub(super) order: u64,
}

#[derive(Default)]
pub(super) struct Table {
    shards: Vec<HashTable<Node>>,
}

fn shard_of(key: Key) -> usize {
    (key[0] >> (64 - SHARD_BITS)) as usize
}

/// The top bits are the same throughout a shard, and the hash table needs them to differ.
fn slot_hash(key: Key) -> u64 {
    key[0].rotate_left(32)
}

impl Table {
    /// Adds `inputs` in order, and returns what that found.
    pub fn add(&mut self, inputs: &[Pending], names: &Interner) -> Result<Vec<Warning>> {
        self.shards.resize_with(1 << SHARD_BITS, HashTable::new);
        let mut work = vec![Vec::new(); self.shards.len()];
        for input in inputs {
            let mut rest = &input.contents.functions[..];
            while let Some(shard) = rest.first().map(|function| shard_of(function.context.key)) {
                let functions;
                (functions, rest) = rest.split_at(rest.partition_point(|next| shard_of(next.context.key) == shard));
                work[shard].push((input, functions));
            }
        }
        let functions: usize = inputs.iter().map(|input| input.contents.functions.len()).sum();
        let least = if functions < PARALLEL_FROM { usize::MAX } else { 1 };
        let shards = self.shards.par_iter_mut().zip(work).with_min_len(least);
        Ok(first_error(shards.map(|(shard, work)| add_to_shard(shard, &work, names)))?.concat())
    }

    /// The functions in output order, with the ids that `ranks` gives their names in `names`.
    pub fn into_sorted(self, names: &Names, ranks: &[NameId]) -> Vec<Node> {
        let rank = |id: NameId| ranks[id.index()];
        let shards = self.shards.into_par_iter().filter(|shard| !shard.is_empty());
        let functions = shards.flat_map_iter(|shard| {
            let (mut tidier, mut renamed) = (Tidier::new(Rule::Parts), Vec::new());
            shard.into_iter().map(move |mut function| {
                renamed.clear();
                tidier.rename(&mut renamed, function.body(), &rank, &|level| level);
                function.entries.clone_from(&renamed);
                Node { context: function.context.renamed(rank, names), ..function }
            })
        });
        let mut functions: Vec<Node> = functions.collect();
        functions.par_sort_unstable_by(Node::output_order);
        functions
    }
}

fn add_to_shard(
    shard: &mut HashTable<Node>,
    work: &[(&Pending, &[Node<Span>])],
    names: &Interner,
) -> Result<Vec<Warning>> {
    let (mut sweep, mut warnings, mut found) = (Sweep::default(), Vec::new(), Vec::new());
    for &(input, functions) in work {
        for (index, function @ Node { context, totals, .. }) in functions.iter().enumerate() {
            // Both sides of a sweep come from memory, and most are too short for the hardware to catch on.
            if let Some(next) = functions.get(index + 1) {
                input.contents.body(next).prefetch();
                let key = next.context.key;
                shard.find(slot_hash(key), |sum| sum.context.key == key).inspect(|sum| sum.body().prefetch());
            }
            let (key, body) = (context.key, input.contents.body(function));
            match shard.entry(slot_hash(key), |sum| sum.context.key == key, |sum| slot_hash(sum.context.key)) {
                Slot::Vacant(slot) => {
                    slot.insert(Node { context: context.clone(), totals: *totals, entries: body.0.to_vec() });
                }
                Slot::Occupied(slot) => {
                    let sum = slot.into_mut();
                    if sweep.findings.admits(sum.body().checksum(), body) {
                        check_length(sum.entries.len() + body.0.len()).map_err(|error| error.in_file(&input.name))?;
                        sweep.findings.add_totals(&mut sum.totals, *totals);
                        sweep.add(&mut sum.entries, body);
                    }
                    sweep.findings.report(context, names, &mut found);
                }
            }
        }
        warnings.extend(found.drain(..).map(|warning: Warning| warning.in_input(&input.name, input.order)));
    }
    Ok(warnings)
}
