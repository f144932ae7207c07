//! The frame and stack arrays of versions 3 and 4.
//!
//! A stack is its length and then its frames' indices, leaf first. A negative word in place of a
//! frame jumps forward to callers that an earlier stack shares.

use std::cmp::Reverse;

use rayon::prelude::*;
use zerocopy::little_endian::U32;

use crate::memprof::stacks::{EMPTY, Frame, FrameIndex, Stack, Stacks};

/// The arrays, and where each stack is in them.
pub(super) struct Encoded {
    pub frames: Vec<Frame>,
    pub words: Vec<u32>,
    /// For each node that is a listed stack.
    pub positions: Vec<u32>,
}

/// How a frame is used by the listed stacks.
#[derive(Clone, Copy, Default)]
struct Usage {
    count: u64,
    /// The sum of its distances from their leaves.
    distance: u64,
}

pub(super) fn encode(stacks: &Stacks) -> Encoded {
    let usage = usage(stacks);
    let nodes = stacks.nodes();
    let ids: Vec<_> = stacks.frames().par_iter().map(|frame| frame.id()).collect();
    let mut by_use: Vec<_> = (0..ids.len()).collect();
    by_use.par_sort_unstable_by_key(|&frame| (Reverse(usage[frame].count), usage[frame].distance, ids[frame]));
    let mut frame_words = vec![0; ids.len()];
    (0..).zip(&by_use).for_each(|(word, &frame)| frame_words[frame] = word);

    // The array is built backwards. `frame_at` is where each node's frame went.
    let mut words = Vec::new();
    let mut path = Vec::new();
    let mut frame_at = vec![None; nodes.len()];
    let mut positions = vec![0; nodes.len()];
    for stack in listed_in_order(stacks, |frame| (usage[frame as usize].count, ids[frame as usize])) {
        let mut shared = stack as usize;
        while shared != EMPTY as usize && frame_at[shared].is_none() {
            path.push(shared);
            shared = nodes[shared].callers as usize;
        }
        words.extend(frame_at[shared].map(|target: u32| target.wrapping_sub(words.len() as u32)));
        while let Some(node) = path.pop() {
            frame_at[node] = Some(words.len() as u32);
            words.push(frame_words[nodes[node].frame as usize]);
        }
        words.push(stacks.depth(stack));
        positions[stack as usize] = words.len() as u32;
    }
    words.reverse();
    positions.iter_mut().for_each(|position| *position = words.len() as u32 - *position);
    Encoded { frames: by_use.into_iter().map(|frame| stacks.frames()[frame]).collect(), words, positions }
}

/// Sums over the tree from the leaves up, so that shared callers are visited once.
fn usage(stacks: &Stacks) -> Vec<Usage> {
    let mut of_frames = vec![Usage::default(); stacks.frames().len()];
    let mut of_nodes = vec![Usage::default(); stacks.nodes().len()];
    for (index, node) in stacks.nodes().iter().enumerate().skip(1).rev() {
        let count = of_nodes[index].count + u64::from(node.is_listed);
        let distance = of_nodes[index].distance;
        let frame = &mut of_frames[node.frame as usize];
        let callers = &mut of_nodes[node.callers as usize];
        frame.count += count;
        frame.distance = frame.distance.wrapping_add(distance);
        callers.distance = callers.distance + distance + count;
        callers.count += count;
    }
    of_frames
}

/// The listed stacks in descending order, compared from the root by the `rank` of each frame.
fn listed_in_order(stacks: &Stacks, rank: impl Fn(FrameIndex) -> (u64, u64) + Sync) -> Vec<Stack> {
    let nodes = stacks.nodes();
    let mut siblings: Vec<_> = (1..).zip(&nodes[1..]).map(|(stack, node)| (node.callers, node.frame, stack)).collect();
    siblings.par_sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| rank(b.1).cmp(&rank(a.1))));
    let mut children = vec![&[][..]; nodes.len()];
    siblings.chunk_by(|a, b| a.0 == b.0).for_each(|family| children[family[0].0 as usize] = family);
    // Taking the lowest child first gives the ascending order.
    let mut ascending = Vec::with_capacity(stacks.listed().len());
    let mut waiting = vec![EMPTY];
    while let Some(stack) = waiting.pop() {
        ascending.extend(nodes[stack as usize].is_listed.then_some(stack));
        waiting.extend(children[stack as usize].iter().map(|&(_, _, child)| child));
    }
    ascending.reverse();
    ascending
}

/// Reads stacks, each word of the array once.
pub(super) struct Decoder<'a> {
    words: &'a [U32],
    frames: Vec<FrameIndex>,
    /// The stack that starts with the frame at each position; `EMPTY` until it is read.
    stack_at: Vec<Stack>,
    path: Vec<(usize, FrameIndex)>,
}

impl<'a> Decoder<'a> {
    pub fn new(frames: &[[u8; Frame::SIZE]], words: &'a [U32], stacks: &mut Stacks) -> Self {
        let frames = frames.iter().map(|bytes| stacks.add_frame(Frame::from_bytes(bytes))).collect();
        Self { words, frames, stack_at: vec![EMPTY; words.len()], path: Vec::new() }
    }

    /// Nothing if no sound stack is at `position`.
    pub fn stack(&mut self, position: u32, stacks: &mut Stacks) -> Option<Stack> {
        let mut position = position as usize;
        let mut stack = EMPTY;
        self.path.clear();
        for depth in (1..=self.words.get(position)?.get()).rev() {
            position += 1;
            if let jump @ ..0 = self.words.get(position)?.get() as i32 {
                position = position.checked_add(jump.unsigned_abs() as usize)?;
            }
            if let known @ 1.. = *self.stack_at.get(position)? {
                stack = (stacks.depth(known) == depth).then_some(known)?;
                break;
            }
            self.path.push((position, *self.frames.get(self.words[position].get() as usize)?));
        }
        for &(position, frame) in self.path.iter().rev() {
            stack = stacks.call(stack, frame);
            self.stack_at[position] = stack;
        }
        Some(stacks.list(stack))
    }
}
