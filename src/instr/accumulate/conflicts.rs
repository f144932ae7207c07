//! Resolving the names that came with several hashes or shapes, by LLVM's rules, in input order.

use hashbrown::HashMap;

use super::table::{Shard, Spot, add_counters};
use crate::diagnostic::WarningKind;
use crate::diagnostic::WarningKind::{CountMismatch, HashMismatch, Overflow};
use crate::instr::origin::Role;
use crate::instr::record::{Extras, PSEUDO_HOT};
use crate::instr::values::{ValueKind, Values};
use crate::profile::{EarlierShapes, ShapeRule};

pub(super) type Finding = (WarningKind, &'static str);

// Scripts match these messages, so they are LLVM's.
const COUNTER_MISMATCH: Finding = (CountMismatch, "function basic block count change detected (counter mismatch)");
const BITMAP_MISMATCH: Finding = (CountMismatch, "function bitmap size change detected (bitmap size mismatch)");
const SITE_MISMATCH: Finding = (CountMismatch, "function value site count change detected (counter mismatch)");
const HASH_MISMATCH: Finding = (HashMismatch, "function control flow change detected (hash mismatch)");
pub(super) const OVERFLOW: Finding = (Overflow, "counter overflow");

/// Whether a second hash under one name is worth a warning.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum HashCheck {
    Off,
    On,
    /// A function has one hash before inlining and one after, and these do not conflict.
    PerStage,
}

/// What becomes of the shapes that one name and hash came in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shapes {
    /// One wins, and the others are findings.
    Resolve(ShapeRule),
    /// The one with this index in input order is taken, and the others are for other profiles.
    Take(usize),
}

pub(super) struct Rules<'a> {
    pub shapes: Shapes,
    pub hashes: HashCheck,
    pub earlier_shapes: &'a EarlierShapes,
}

/// Leaves one node for each hash among the `nodes` of a name, in the order that they were first seen.
pub(super) fn resolve(
    shard: &mut Shard,
    nodes: &mut Vec<Spot>,
    &Rules { shapes, hashes, earlier_shapes }: &Rules<'_>,
    mut found: impl FnMut(&Shard, Spot, Finding),
) {
    for &spot in nodes.iter() {
        if shard.record(spot).extras().unrounded.is_some() && round(shard, spot) {
            found(shard, spot, OVERFLOW);
        }
    }
    if matches!(nodes[..], [only] if shard.head(only).role() != Role::WeightedMarker && !matches!(shapes, Shapes::Take(1..)))
    {
        return;
    }
    nodes.sort_by_key(|&spot| shard.head(spot).origin());
    if shapes == Shapes::Resolve(ShapeRule::Newest) {
        nodes.sort_by_key(|&spot| earlier_shapes.novelty(shard.record(spot).shape(), shard.head(spot).origin().input));
        nodes.reverse();
    }
    let mut firsts = HashMap::new();
    nodes.retain(|&spot| {
        let (first, rivals) = firsts.entry(shard.head(spot).hash).or_insert((spot, 0));
        let index = std::mem::replace(rivals, *rivals + 1);
        let is_kept = index == if let Shapes::Take(wanted) = shapes { wanted } else { 0 };
        let finding = match shapes {
            _ if is_kept => (shard.head(spot).role() == Role::WeightedMarker).then_some(OVERFLOW),
            Shapes::Resolve(_) => merge(shard, *first, spot),
            Shapes::Take(_) => None,
        };
        finding.into_iter().for_each(|finding| found(shard, spot, finding));
        is_kept
    });
    nodes.sort_by_key(|&spot| shard.head(spot).origin());
    new_hashes(shard, nodes, hashes).for_each(|spot| found(shard, spot, HASH_MISMATCH));
}

/// Returns whether a count saturated.
fn round(shard: &mut Shard, spot: Spot) -> bool {
    let (counters, extras) = shard.sums_mut(spot);
    extras.unrounded.take().is_some_and(|sums| sums.round_into(counters, &mut extras.values))
}

/// Merges what can be merged of a later node, and says what could not.
fn merge(shard: &mut Shard, winner: Spot, later: Spot) -> Option<Finding> {
    let theirs = shard.record(later);
    let their_head = *shard.head(later);
    let their_counters = theirs.counters.to_vec();
    let their_extras = theirs.extras().clone();
    let is_marker = shard.head(winner).role() == Role::Marker;
    let (counters, extras) = shard.sums_mut(winner);
    if counters.len() != their_counters.len() || is_marker != (their_head.role() != Role::Counts) {
        return Some(COUNTER_MISMATCH);
    }
    if is_marker {
        if their_head.hot != 0 {
            counters[0].set(PSEUDO_HOT);
        }
        return None;
    }
    let overflowed = add_counters(counters, &their_counters, 1);
    let mismatch = merge_extras(extras, &their_extras);
    mismatch.or(overflowed.then_some(OVERFLOW))
}

fn merge_extras(ours: &mut Extras, theirs: &Extras) -> Option<Finding> {
    ours.uniformity.merge(&theirs.uniformity, 1);
    if ours.bitmap.len() != theirs.bitmap.len() {
        return Some(BITMAP_MISMATCH);
    }
    ours.merge_bitmap(theirs);
    let mut entries = Vec::new();
    let mut finding = None;
    for kind in ValueKind::ALL {
        let mut values = ours.values.of_kind(kind);
        if ours.sites[kind as usize] != theirs.sites[kind as usize] {
            finding = Some(SITE_MISMATCH);
        } else if values.merge(&theirs.values.of_kind(kind), 1) {
            finding.get_or_insert(OVERFLOW);
        }
        values.flatten();
        entries.extend(values.entries());
    }
    ours.values = Values::new(entries);
    finding
}

/// The winners whose hash a later input brought. One build may well give a name several hashes.
fn new_hashes(shard: &Shard, winners: &[Spot], check: HashCheck) -> impl Iterator<Item = Spot> {
    let mut first_inputs = [None; 2];
    winners.iter().copied().filter(move |&spot| {
        let stage = check == HashCheck::PerStage && shard.record(spot).is_context_sensitive();
        let input = shard.head(spot).origin().input;
        check != HashCheck::Off && *first_inputs[usize::from(stage)].get_or_insert(input) != input
    })
}
