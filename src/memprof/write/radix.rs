//! The frame and stack arrays of versions 3 and 4, as LLVM's `CallStackRadixTreeBuilder` makes them.
//!
//! A stack is its length and then the indices of its frames, leaf first, in 32-bit words. A negative word in the place
//! of a frame jumps forward by that much, to callers that another stack shares. Each jump depends on where earlier
//! stacks went, so the words are made on one thread, and then laid into the output by all.

use std::cmp::Reverse;

use rayon::prelude::*;

use super::windows::{FixedItems, fill_front};
use crate::codec::grouping::Grouped;
use crate::diagnostic::Result;
use crate::memprof::stacks::{EMPTY_STACK, Frame, FrameIndex, StackIndex, StackTree};
use crate::system::{Region, Resources};

const NOT_PLACED: u32 = u32::MAX;

pub(super) struct RadixArrays {
    /// The used frames, in the order of the file.
    frames: Vec<FrameIndex>,
    /// The stack array, from its last word to its first.
    reversed_words: Vec<u32>,
    /// For each used stack, where it is in that array.
    pub positions: Vec<u32>,
}

/// How a frame, or the frame of a node, is used by the stacks.
#[derive(Clone, Copy, Default)]
struct FrameUse {
    count: u64,
    /// The sum of its distances from their leaves.
    distance: u64,
}

impl RadixArrays {
    /// `is_used` says for each node whether it is one of the stacks.
    pub fn new(tree: &StackTree, is_used: &[bool]) -> Self {
        let (uses, live_nodes) = frame_uses(tree, is_used);
        let id_if_used = |(frame, used): (&Frame, &FrameUse)| if used.count == 0 { 0 } else { frame.id() };
        let ids: Vec<_> = tree.frames.par_iter().zip(&uses).with_min_len(1024).map(id_if_used).collect();

        let mut frames: Vec<_> =
            (0..uses.len() as FrameIndex).filter(|&frame| uses[frame as usize].count != 0).collect();
        frames.par_sort_unstable_by_key(|&frame| {
            let FrameUse { count, distance } = uses[frame as usize];
            (Reverse(count), distance, ids[frame as usize])
        });
        let mut frame_words = vec![0; uses.len()];
        for (word, &frame) in (0..).zip(&frames) {
            frame_words[frame as usize] = word;
        }

        let rank = |frame: FrameIndex| (uses[frame as usize].count, ids[frame as usize]);
        let stacks = ascending_stacks(tree, is_used, live_nodes, rank);
        let mut arrays = Self { frames, reversed_words: Vec::new(), positions: vec![0; tree.nodes.len()] };
        arrays.encode(tree, &stacks, &frame_words);
        arrays
    }

    fn encode(&mut self, tree: &StackTree, ascending_stacks: &[StackIndex], frame_words: &[u32]) {
        let words = &mut self.reversed_words;
        // For each node, where its frame has gone.
        let mut placed_at = vec![NOT_PLACED; tree.nodes.len()];
        let mut path = Vec::new();
        for &stack in ascending_stacks.iter().rev() {
            let mut shared = stack;
            while shared != EMPTY_STACK && placed_at[shared as usize] == NOT_PLACED {
                path.push(shared as usize);
                shared = tree.nodes[shared as usize].callers;
            }
            if shared != EMPTY_STACK {
                words.push(placed_at[shared as usize].wrapping_sub(words.len() as u32));
            }
            while let Some(node) = path.pop() {
                placed_at[node] = words.len() as u32;
                words.push(frame_words[tree.nodes[node].frame as usize]);
            }
            words.push(tree.depth(stack));
            self.positions[stack as usize] = words.len() as u32;
        }
        for position in &mut self.positions {
            *position = words.len() as u32 - *position;
        }
    }

    pub fn frames_size(&self) -> u64 {
        (self.frames.len() * Frame::SIZE) as u64
    }

    pub fn stacks_size(&self) -> u64 {
        size_of_val(&self.reversed_words[..]) as u64
    }

    /// Fills the front of `region` with both arrays.
    pub fn fill(&self, tree: &StackTree, region: &mut Region<'_>, resources: &Resources) -> Result<()> {
        let frame = |place: usize| tree.frames[self.frames[place] as usize].to_bytes();
        fill_front(region, &FixedItems(self.frames.len(), frame), resources)?;
        let words = &self.reversed_words;
        let word = |place: usize| words[words.len() - 1 - place].to_le_bytes();
        fill_front(region, &FixedItems(words.len(), word), resources)
    }
}

/// How each frame is used, and the nodes that are on some used stack.
///
/// It sums over the tree from the leaves up, so that shared callers are visited once.
fn frame_uses(tree: &StackTree, is_used: &[bool]) -> (Vec<FrameUse>, Vec<StackIndex>) {
    let mut of_frames = vec![FrameUse::default(); tree.frames.len()];
    let mut of_nodes = vec![FrameUse::default(); tree.nodes.len()];
    let mut live_nodes = Vec::new();
    for (index, node) in tree.nodes.iter().enumerate().skip(1).rev() {
        let count = of_nodes[index].count + u64::from(is_used[index]);
        let distance = of_nodes[index].distance;
        if count != 0 {
            live_nodes.push(index as StackIndex);
        }
        let frame = &mut of_frames[node.frame as usize];
        frame.count += count;
        frame.distance = frame.distance.wrapping_add(distance);
        let callers = &mut of_nodes[node.callers as usize];
        callers.count += count;
        callers.distance += distance + count;
    }
    (of_frames, live_nodes)
}

/// The used stacks in ascending order, compared from the root by the `rank` of each frame.
fn ascending_stacks(
    tree: &StackTree,
    is_used: &[bool],
    live_nodes: Vec<StackIndex>,
    rank: impl Fn(FrameIndex) -> (u64, u64),
) -> Vec<StackIndex> {
    let node = |index: StackIndex| tree.nodes[index as usize];
    let children = Grouped::new(live_nodes.iter().copied(), tree.nodes.len(), |&index| node(index).callers as usize);
    drop(live_nodes);
    let mut ascending = Vec::new();
    let mut waiting = vec![EMPTY_STACK];
    while let Some(stack) = waiting.pop() {
        if is_used[stack as usize] {
            ascending.push(stack);
        }
        // The lowest child goes on top, so that it is taken first.
        let first_child = waiting.len();
        waiting.extend_from_slice(children.group(stack as usize));
        waiting[first_child..].sort_unstable_by_key(|&child| Reverse(rank(node(child).frame)));
    }
    ascending
}
