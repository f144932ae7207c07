//! Making the count of a line consistent with its branches, which readers such as `genhtml` require.

use hashbrown::HashMap;

use crate::coverage::count::Count;
use crate::coverage::lines::LineCounts;
use crate::coverage::mapping::Sides;
use crate::coverage::model::{BranchSite, FileModel};

/// Afterwards, a line that has branches has run if and only if one of them was taken.
pub(in crate::coverage) fn make_lines_and_branches_agree(model: &mut FileModel) {
    let mut corrections = LineCounts::default();
    let mut by_function = HashMap::<usize, LineCounts>::new();
    for sites in model.branches.chunk_by_mut(|left, right| left.anchor.line == right.anchor.line) {
        let line = sites[0].anchor.line;
        let Some(count) = reconcile_line(model.lines.count_of(line), sites) else { continue };
        corrections.push_run(line..line + 1, Count::exactly(count));
        if let Ok(index) = model.functions.binary_search_by_key(&sites[0].function, |function| function.start) {
            by_function.entry(index).or_default().push_run(line..line + 1, Count::exactly(count));
        }
    }
    model.branches.retain(|site| site.branch.is_live());
    let correct = |lines: &mut LineCounts, corrections| *lines = lines.merged(corrections, |old, new| new.or(old));
    correct(&mut model.lines, &corrections);
    for (&index, corrections) in &by_function {
        correct(&mut model.functions[index].lines, corrections);
    }
}

/// Corrects the branches of a line or, if it is the line's count that is wrong, returns the new count.
fn reconcile_line(count: Option<u64>, sites: &mut [BranchSite]) -> Option<u64> {
    let sides = || sites.iter().flat_map(|site| site.branch.known_counts()).flatten();
    let most_taken = sides().max()?;
    let has_constant = sites.iter().any(|site| !site.branch.is_live());
    let has_unknown_side = sites.iter().flat_map(|site| site.branch.counts.true_then_false()).any(is_unknown);
    let was_true = sites.iter().any(|site| site.branch.counts.if_true.is_some_and(Count::has_run));
    match count {
        None if most_taken == 0 && has_unknown_side => drop_branches(sites),
        None => Some(most_taken),
        Some(0) if was_true => Some(most_taken),
        // The false side of a `case` counts the times that the `switch` went elsewhere, and none of them reached this
        // line.
        Some(0) => {
            for site in sites {
                site.branch.counts.if_false = site.branch.counts.if_false.map(|_| Count::ZERO);
            }
            None
        }
        Some(_) if most_taken > 0 => None,
        // Before release 20, Clang gives a constant condition no side at all. It rules out the other conditions of a
        // macro such as a disabled log call. With an unknown side, nothing says which way the line went.
        Some(_) if has_constant || has_unknown_side => drop_branches(sites),
        // What ran is only a closing brace, or the statement around a lambda whose line this is.
        Some(_) => Some(0),
    }
}

/// Folds both sides of each branch, and leaves the line's count as it is.
fn drop_branches(sites: &mut [BranchSite]) -> Option<u64> {
    for site in sites {
        site.branch.counts = Sides::default();
    }
    None
}

fn is_unknown(side: Option<Count>) -> bool {
    side.is_some_and(|count| count.known().is_none())
}
