//! Resolving the names that came with several hashes or shapes.
//!
//! Once a shape has won, the others are merged into it as far as LLVM's `InstrProfRecord::merge` would.

use std::cmp::Reverse;

use hashbrown::HashMap;

use super::table::{Spot, TableShard, add_counters};
use crate::diagnostic::{WarningKind, counted};
use crate::instr::marker::PSEUDO_HOT;
use crate::instr::origin::Role;
use crate::instr::record::{Extras, RecordRef};
use crate::instr::values::{ValueEntry, ValueKind, Values};
use crate::profile::MergeRules;

// The wording is LLVM's, because scripts search for it.
const COUNTER_MISMATCH: &str = "function basic block count change detected (counter mismatch)";
const BITMAP_MISMATCH: &str = "function bitmap size change detected (bitmap size mismatch)";
const SITE_MISMATCH: &str = "function value site count change detected (counter mismatch)";
const HASH_MISMATCH: &str = "function control flow change detected (hash mismatch)";

/// Whether a second hash under one name is worth a warning.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum HashCheck {
    Off,
    On,
    /// A function has one hash before inlining and one after, and these do not conflict.
    PerStage,
}

pub(super) struct Resolution<'a> {
    pub rules: &'a MergeRules,
    pub hashes: HashCheck,
    /// If it is set, the shape with this index in input order is taken, and the others are left for other profiles.
    pub nth_shape: Option<usize>,
}

/// A conflict that resolving has found at one node.
pub(super) enum Conflict {
    Overflow,
    Mismatch(WarningKind, String),
}

/// Leaves one node for each hash among the `nodes` of a name, in the order that they were first seen.
pub(super) fn resolve(
    shard: &mut TableShard,
    nodes: &mut Vec<Spot>,
    resolution: &Resolution<'_>,
    mut found: impl FnMut(&TableShard, Spot, Conflict),
) {
    for &spot in nodes.iter() {
        if shard.record(spot).extras().unrounded.is_some() && round(shard, spot) {
            found(shard, spot, Conflict::Overflow);
        }
    }
    nodes.sort_by_key(|&spot| shard.head(spot).origin());
    if resolution.nth_shape.is_none() && nodes.len() > 1 {
        nodes.sort_by_cached_key(|&spot| {
            let record = shard.record(spot);
            Reverse(resolution.rules.claim_of(record.shape(), record.total(), shard.head(spot).origin().input))
        });
    }
    // For each hash, the node that comes first, and how many nodes have been met.
    let mut groups = HashMap::new();
    nodes.retain(|&spot| {
        let (winner, met) = groups.entry(shard.head(spot).hash).or_insert((spot, 0));
        let is_kept = *met == resolution.nth_shape.unwrap_or(0);
        *met += 1;
        if is_kept && shard.head(spot).role() == Role::WeightedMarker {
            found(shard, spot, Conflict::Overflow);
        } else if !is_kept
            && resolution.nth_shape.is_none()
            && let Some(conflict) = merge(shard, *winner, spot)
        {
            found(shard, spot, conflict);
        }
        is_kept
    });
    nodes.sort_by_key(|&spot| shard.head(spot).origin());
    for spot in new_hashes(shard, nodes, resolution.hashes) {
        found(shard, spot, Conflict::Mismatch(WarningKind::HashMismatch, HASH_MISMATCH.into()));
    }
}

/// Rounds the fractional sums of a node, and returns whether a count saturated.
fn round(shard: &mut TableShard, spot: Spot) -> bool {
    let (counters, extras) = shard.sums_mut(spot);
    extras.unrounded.take().is_some_and(|sums| sums.round_into(counters, &mut extras.values))
}

/// Merges a node of a losing shape into the winner as far as possible, and returns the conflict that remains.
fn merge(shard: &mut TableShard, winner: Spot, loser: Spot) -> Option<Conflict> {
    let ours = shard.record(winner);
    let theirs = shard.record(loser);
    let their_head = *shard.head(loser);
    let is_marker = shard.head(winner).role() == Role::Marker;
    if ours.counters.len() != theirs.counters.len() || is_marker != (their_head.role() != Role::Counts) {
        return Some(mismatch(COUNTER_MISMATCH, describe_counts(&ours), describe_counts(&theirs)));
    }
    let their_counters = theirs.counters.to_vec();
    let their_extras = theirs.extras().clone();
    let (counters, extras) = shard.sums_mut(winner);
    if is_marker {
        if their_head.hot != 0 {
            counters[0].set(PSEUDO_HOT);
        }
        return None;
    }
    let overflowed = add_counters(counters, &their_counters, 1);
    merge_extras(extras, &their_extras).or(overflowed.then_some(Conflict::Overflow))
}

fn merge_extras(ours: &mut Extras, theirs: &Extras) -> Option<Conflict> {
    ours.uniformity.merge(&theirs.uniformity, 1);
    if ours.bitmap.len() != theirs.bitmap.len() {
        let describe = |extras: &Extras| {
            let bitmap = format!("a bitmap of {}", counted(extras.bitmap.len(), "byte"));
            let values = extras.values.entries();
            if values.is_empty() { bitmap } else { format!("{bitmap} with {}", describe_values(values)) }
        };
        return Some(mismatch(BITMAP_MISMATCH, describe(ours), describe(theirs)));
    }
    ours.merge_bitmap(theirs);
    let mut entries = Vec::new();
    let mut conflict = None;
    for kind in ValueKind::ALL {
        let mut values = ours.values.of_kind(kind);
        let their_values = theirs.values.of_kind(kind);
        let sites = [&*ours, theirs].map(|extras| extras.sites[kind as usize]);
        if sites[0] != sites[1] {
            let describe =
                |values: &Values, sites| format!("{} at {}", describe_values(values.entries()), counted(sites, "site"));
            conflict = Some(mismatch(SITE_MISMATCH, describe(&values, sites[0]), describe(&their_values, sites[1])));
        } else if values.merge(&their_values, 1) {
            conflict.get_or_insert(Conflict::Overflow);
        }
        values.flatten();
        entries.extend(values.entries());
    }
    ours.values = Values::new(entries);
    conflict
}

fn mismatch(words: &str, kept: String, dropped: String) -> Conflict {
    Conflict::Mismatch(WarningKind::CountMismatch, format!("{words}: kept {kept}, dropped {dropped}"))
}

fn describe_counts(record: &RecordRef<'_>) -> String {
    let amount = if record.is_pseudo() { "a marker".into() } else { counted(record.total(), "count") };
    format!("{amount} in {}", counted(record.counters.len(), "counter"))
}

fn describe_values(entries: &[ValueEntry]) -> String {
    counted(entries.iter().map(|entry| u128::from(entry.count)).sum::<u128>(), "value count")
}

/// The winners whose hash a later input brought. One build may well give a name several hashes.
fn new_hashes(shard: &TableShard, winners: &[Spot], check: HashCheck) -> impl Iterator<Item = Spot> {
    let mut first_inputs = [None; 2];
    winners.iter().copied().filter(move |&spot| {
        let stage = check == HashCheck::PerStage && shard.record(spot).is_context_sensitive();
        let input = shard.head(spot).origin().input;
        check != HashCheck::Off && *first_inputs[usize::from(stage)].get_or_insert(input) != input
    })
}
