//! The numbering of the paths through a decision, which is how the compiled program chooses a bit for each.
//!
//! Each edge between conditions has an offset, and a path's number is the sum of its offsets. A number can be turned
//! back into its path, so the work follows the paths that ran, though a decision may have billions. The numbers are
//! those of LLVM's `mcdc::TVIdxBuilder`.

use std::cmp::Reverse;
use std::collections::VecDeque;

use super::region::Sides;
use crate::diagnostic::{Error, Result};

/// The most paths that Clang allows in one decision.
const MAX_PATHS: u32 = i32::MAX as u32 - 1;

/// A condition's place in the evaluation of its decision.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Links {
    pub id: u32,
    /// The id of the condition that is evaluated next, unless the decision ends.
    pub next: Sides<Option<u32>>,
}

/// The value of one condition on a path.
#[derive(Clone, Copy)]
pub(super) struct PathStep {
    pub id: u32,
    pub value: bool,
}

#[derive(Clone, Copy)]
struct PathEdge {
    from: PathStep,
    offset: u32,
}

#[derive(Clone, Default)]
struct ConditionNode {
    next: Sides<Option<u32>>,
    /// How many paths lead here.
    width: u32,
    /// The edges that lead here, in order of offset.
    incoming: Vec<PathEdge>,
}

pub(super) struct DecisionPaths {
    /// The conditions, by id.
    nodes: Vec<ConditionNode>,
    /// The edges that end the decision, in order of offset.
    endings: Vec<PathEdge>,
    count: u32,
}

impl DecisionPaths {
    /// `conditions` must have each id from 0 up exactly once.
    pub fn new(conditions: impl ExactSizeIterator<Item = Links>) -> Result<Self> {
        let tangled = || Error::malformed("the conditions of a decision do not lead from its start to its end");
        let mut nodes = vec![ConditionNode::default(); conditions.len()];
        let mut edges_awaited = vec![0usize; nodes.len()];
        for Links { id, next } in conditions {
            nodes[id as usize].next = next;
            for target in next.true_then_false().into_iter().flatten() {
                *edges_awaited.get_mut(target as usize).filter(|_| target != 0).ok_or_else(tangled)? += 1;
            }
        }
        nodes[0].width = 1;
        let mut queue = VecDeque::from([0]);
        let mut last_steps = Vec::new();
        while let Some(id) = queue.pop_front() {
            let ConditionNode { next, width, .. } = nodes[id as usize];
            for (value, target) in [(false, next.if_false), (true, next.if_true)] {
                let from = PathStep { id, value };
                let Some(target) = target else {
                    last_steps.push(from);
                    continue;
                };
                let node = &mut nodes[target as usize];
                node.incoming.push(PathEdge { from, offset: node.width });
                node.width = add_paths(node.width, width)?;
                if node.incoming.len() == edges_awaited[target as usize] {
                    queue.push_back(target);
                }
            }
        }
        if nodes.iter().zip(edges_awaited).any(|(node, awaited)| node.width == 0 || node.incoming.len() != awaited) {
            return Err(tangled());
        }
        last_steps.sort_by_key(|step| Reverse(nodes[step.id as usize].width));
        let mut endings = Vec::new();
        let mut count = 0;
        for from in last_steps {
            endings.push(PathEdge { from, offset: count });
            count = add_paths(count, nodes[from.id as usize].width)?;
        }
        Ok(Self { nodes, endings, count })
    }

    pub fn count(&self) -> u32 {
        self.count
    }

    /// The steps of the path with this number, last first. The value of the last is the result of the decision.
    pub fn steps(&self, mut number: u32) -> impl Iterator<Item = PathStep> {
        let mut edges = &self.endings;
        std::iter::from_fn(move || {
            let edge = edges[..edges.partition_point(|edge| edge.offset <= number)].last()?;
            number -= edge.offset;
            edges = &self.nodes[edge.from.id as usize].incoming;
            Some(edge.from)
        })
    }

    /// The number of the path on which exactly the conditions in `mask` are true, if there is one.
    pub fn with_true_conditions(&self, mut mask: u64) -> Option<u32> {
        let mut id = 0;
        let mut number = 0;
        loop {
            let bit = 1u64.checked_shl(id)?;
            let value = mask & bit != 0;
            let next = self.nodes[id as usize].next;
            mask &= !bit;
            let target = if value { next.if_true } else { next.if_false };
            let edges = target.map_or(&self.endings, |target| &self.nodes[target as usize].incoming);
            number += edges.iter().find(|edge| edge.from.id == id && edge.from.value == value)?.offset;
            match target {
                Some(target) => id = target,
                None => return (mask == 0).then_some(number),
            }
        }
    }
}

fn add_paths(left: u32, right: u32) -> Result<u32> {
    let sum = left.checked_add(right).filter(|&sum| sum <= MAX_PATHS);
    sum.ok_or_else(|| Error::limit(format_args!("a decision has more paths than the limit of {MAX_PATHS}")))
}
