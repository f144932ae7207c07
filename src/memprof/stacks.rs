//! Frames and call stacks, each stored once. Stacks are paths in a tree, so they share their callers.

use std::ops::Range;

use hashbrown::HashMap;

use crate::codec::name_hash;

/// A place in a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Frame {
    /// The function's [`guid`].
    pub function: u64,
    /// Lines after the declaration of the function.
    pub line_offset: u32,
    /// The column in that line.
    pub column: u32,
    /// Whether the function was inlined into the next frame's.
    pub is_inline: bool,
}

/// A frame's place in its [`Stacks`].
pub(super) type FrameIndex = u32;
/// A node's place in its [`Stacks`]. It stands for the stack from that node up to the root.
pub(super) type Stack = u32;
/// The root, which has no frame.
pub(super) const EMPTY: Stack = 0;

#[derive(Clone, Copy, Default)]
pub(super) struct Node {
    pub frame: FrameIndex,
    /// Always an earlier node.
    pub callers: Stack,
    pub depth: u32,
    /// Whether this is a stack of the profile, and not only the callers of some.
    pub is_listed: bool,
}

#[derive(Clone)]
pub(super) struct Stacks {
    frames: Vec<Frame>,
    frame_indices: HashMap<Frame, FrameIndex>,
    nodes: Vec<Node>,
    children: HashMap<(Stack, FrameIndex), Stack>,
    listed: Vec<Stack>,
}

/// A function name without the suffixes that ThinLTO and partial inlining add.
pub(super) fn canonical_name(mut name: &[u8]) -> &[u8] {
    for suffix in [b".llvm.", b".part."] {
        let through_last_dot = memchr::memrchr(b'.', name).map(|dot| &name[..=dot]);
        name = through_last_dot.and_then(|start| start.strip_suffix(suffix)).unwrap_or(name);
    }
    name
}

/// The number that stands for a function in heap data, from the name of its symbol.
pub fn guid(linkage_name: &[u8]) -> u64 {
    name_hash(canonical_name(linkage_name))
}

/// The hash that version 2 files know frames and stacks by.
fn truncated_blake3(bytes: &[u8]) -> u64 {
    let [a, b, c, d, e, f, g, h, ..] = *blake3::hash(bytes).as_bytes();
    u64::from_le_bytes([a, b, c, d, e, f, g, h])
}

impl Frame {
    pub(super) const SIZE: usize = 17;

    /// A place in a function that is not inlined.
    pub fn new(function: u64, line_offset: u32, column: u32) -> Self {
        Self { function, line_offset, column, is_inline: false }
    }

    pub(super) fn from_bytes(bytes: &[u8; Self::SIZE]) -> Self {
        let [words @ .., is_inline] = *bytes;
        let words = u128::from_le_bytes(words);
        let line_offset = (words >> 64) as u32;
        let column = (words >> 96) as u32;
        Self { function: words as u64, line_offset, column, is_inline: is_inline != 0 }
    }

    pub(super) fn to_bytes(self) -> [u8; Self::SIZE] {
        let words = u128::from(self.function) | u128::from(self.line_offset) << 64 | u128::from(self.column) << 96;
        let mut bytes = [self.is_inline.into(); Self::SIZE];
        bytes[..16].copy_from_slice(&words.to_le_bytes());
        bytes
    }

    pub(super) fn id(self) -> u64 {
        truncated_blake3(&self.to_bytes())
    }
}

impl Default for Stacks {
    fn default() -> Self {
        Self {
            frames: Vec::new(),
            frame_indices: HashMap::new(),
            nodes: vec![Node::default()],
            children: HashMap::new(),
            listed: Vec::new(),
        }
    }
}

impl Stacks {
    pub fn frames(&self) -> &[Frame] {
        &self.frames
    }

    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The stacks of the profile, in the order in which they were first seen.
    pub fn listed(&self) -> &[Stack] {
        &self.listed
    }

    pub fn depth(&self, stack: Stack) -> u32 {
        self.nodes[stack as usize].depth
    }

    /// The frames of a stack, leaf first.
    pub fn walk(&self, mut stack: Stack) -> impl ExactSizeIterator<Item = FrameIndex> {
        (0..self.depth(stack)).map(move |_| {
            let node = self.nodes[stack as usize];
            stack = node.callers;
            node.frame
        })
    }

    pub fn frames_of(&self, stack: Stack) -> impl ExactSizeIterator<Item = Frame> {
        self.walk(stack).map(|index| self.frames[index as usize])
    }

    /// How often the record of `function` lists an allocation with this stack: once for each of its frames up to the
    /// first that is not inlined.
    pub fn listings(&self, stack: Stack, function: u64) -> usize {
        let inlined = self.frames_of(stack).take_while(|frame| frame.is_inline).count();
        self.frames_of(stack).take(inlined + 1).filter(|frame| frame.function == function).count().max(1)
    }

    /// The id of a stack, given that of each frame.
    pub fn id(&self, stack: Stack, frame_ids: &[u64]) -> u64 {
        let ids: Vec<_> = self.walk(stack).map(|frame| frame_ids[frame as usize].to_le_bytes()).collect();
        truncated_blake3(ids.as_flattened())
    }

    pub fn add_frame(&mut self, frame: Frame) -> FrameIndex {
        *self.frame_indices.entry(frame).or_insert_with(|| {
            self.frames.push(frame);
            (self.frames.len() - 1) as FrameIndex
        })
    }

    /// The stack of `frame` when reached through `callers`.
    pub fn call(&mut self, callers: Stack, frame: FrameIndex) -> Stack {
        *self.children.entry((callers, frame)).or_insert_with(|| {
            let depth = self.nodes[callers as usize].depth + 1;
            self.nodes.push(Node { frame, callers, depth, is_listed: false });
            (self.nodes.len() - 1) as Stack
        })
    }

    /// Makes `stack` one of the profile's.
    pub fn list(&mut self, stack: Stack) -> Stack {
        if !std::mem::replace(&mut self.nodes[stack as usize].is_listed, true) {
            self.listed.push(stack);
        }
        stack
    }

    /// Lists the stack with these frames, leaf first.
    pub fn add(&mut self, frames: impl DoubleEndedIterator<Item = FrameIndex>) -> Stack {
        let stack = frames.rfold(EMPTY, |callers, frame| self.call(callers, frame));
        self.list(stack)
    }

    /// The same for frames that may be new.
    pub fn add_frames(&mut self, frames: impl Iterator<Item = Frame>) -> Stack {
        let indices: Vec<_> = frames.map(|frame| self.add_frame(frame)).collect();
        self.add(indices.into_iter())
    }
}

/// Copies stacks from one [`Stacks`] to another, and remembers where each went.
#[derive(Clone, Default)]
pub(super) struct Translation {
    /// For each node of the source; `EMPTY` until it is copied.
    nodes: Vec<Stack>,
    path: Vec<Stack>,
}

impl Translation {
    /// Copies these frames and listed stacks, keeping their order.
    pub fn copy(&mut self, from: &Stacks, to: &mut Stacks, frames: Range<usize>, listed: Range<usize>) {
        from.frames[frames].iter().for_each(|&frame| _ = to.add_frame(frame));
        from.listed[listed].iter().for_each(|&stack| _ = self.stack(from, to, stack));
    }

    #[inline]
    pub fn stack(&mut self, from: &Stacks, to: &mut Stacks, stack: Stack) -> Stack {
        if self.nodes.get(stack as usize).is_none_or(|&copy| copy == EMPTY) {
            self.copy_path(from, to, stack);
        }
        to.list(self.nodes[stack as usize])
    }

    fn copy_path(&mut self, from: &Stacks, to: &mut Stacks, mut stack: Stack) {
        self.nodes.resize(from.nodes.len(), EMPTY);
        while stack != EMPTY && self.nodes[stack as usize] == EMPTY {
            self.path.push(stack);
            stack = from.nodes[stack as usize].callers;
        }
        while let Some(stack) = self.path.pop() {
            let node = from.nodes[stack as usize];
            let frame = to.add_frame(from.frames[node.frame as usize]);
            self.nodes[stack as usize] = to.call(self.nodes[node.callers as usize], frame);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::canonical_name;

    #[test]
    fn only_final_suffixes_are_removed() {
        for (name, canonical) in [
            ("f.llvm.1", "f"),
            ("f.part.2.llvm.1", "f"),
            ("f.llvm.1.part.2", "f.llvm.1"),
            ("f.__uniq.7.llvm.1", "f.__uniq.7"),
            ("f.llvm.1.cold", "f.llvm.1.cold"),
        ] {
            assert_eq!(canonical_name(name.as_bytes()), canonical.as_bytes());
        }
    }
}
