//! Guessing which functions were only renamed: one is gone, and a new one has the same shape and similar counts.

use std::cmp::Ordering;

use super::{ChangeStatus, Comparison, FunctionPair};
use crate::inspect::explain::breakdown::FunctionShape;
use crate::inspect::join::join;

/// A function that went, and the one that took its place.
pub(super) struct LikelyRename<'a> {
    pub gone: FunctionPair<'a>,
    pub new: FunctionPair<'a>,
}

#[derive(Clone, Copy)]
struct RenameCandidate<'a> {
    pair: FunctionPair<'a>,
    shape: FunctionShape,
    count: f64,
    share: f64,
}

/// What is compared to match two functions. Runs of equal length keep a function's count, and other runs keep its
/// share.
#[derive(Clone, Copy)]
enum ComparedFigure {
    Count,
    Share,
}

/// What is compared in each round, and the least that the smaller figure must be of the larger. Small functions often
/// have one shape, so close matches go first.
const ROUNDS: [(ComparedFigure, f64); 4] = [
    (ComparedFigure::Count, 1.0),
    (ComparedFigure::Share, 0.98),
    (ComparedFigure::Count, 0.75),
    (ComparedFigure::Share, 0.75),
];

/// The likely renames among `pairs`, largest new share first.
pub(super) fn find<'a>(comparison: &'a Comparison<'a>, pairs: &[FunctionPair<'a>]) -> Vec<LikelyRename<'a>> {
    let candidates = |status| {
        let describe = |&pair: &FunctionPair<'a>| {
            let function = if status == ChangeStatus::Gone { pair.base } else { pair.test }?;
            let count = function.count(comparison.by) as f64;
            (count != 0.0).then_some(RenameCandidate {
                pair,
                shape: function.only_shape()?,
                count,
                share: pair.change.abs(),
            })
        };
        let mut candidates: Vec<_> = pairs.iter().filter(|pair| pair.status == status).filter_map(describe).collect();
        // Within one profile, counts and shares have the same order.
        candidates.sort_unstable_by(|a, b| a.shape.cmp(&b.shape).then_with(|| comparison.by_change(&a.pair, &b.pair)));
        candidates
    };
    let mut gone = candidates(ChangeStatus::Gone);
    let mut new = candidates(ChangeStatus::New);
    let mut renames = Vec::new();
    for (figure, likeness) in ROUNDS {
        let compare = |a: &RenameCandidate<'_>, b: &RenameCandidate<'_>| {
            let [first, second] = match figure {
                ComparedFigure::Count => [a.count, b.count],
                ComparedFigure::Share => [a.share, b.share],
            };
            let are_alike = first.min(second) >= likeness * first.max(second);
            a.shape.cmp(&b.shape).then(if are_alike { Ordering::Equal } else { second.total_cmp(&first) })
        };
        for matched in join(std::mem::take(&mut gone), std::mem::take(&mut new), compare) {
            match matched {
                (Some(old), Some(fresh)) => renames.push(LikelyRename { gone: old.pair, new: fresh.pair }),
                (old, fresh) => {
                    gone.extend(old);
                    new.extend(fresh);
                }
            }
        }
    }
    renames.sort_unstable_by(|a, b| comparison.by_change(&a.new, &b.new));
    renames
}
