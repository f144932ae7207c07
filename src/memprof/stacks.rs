//! Frames and call stacks, each stored once. Stacks are paths in a tree, so they share their callers.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};

use crate::binary::canonical_name;
use crate::codec::name_hash;
use crate::diagnostic::{Error, Result};

/// The array of stacks in a file has 31-bit indices, and takes up to three words for each node.
const MOST_NODES: usize = 1 << 29;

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

/// A frame's place in its [`StackTree`].
pub(crate) type FrameIndex = u32;
/// A node's place in its [`StackTree`]. It stands for the stack from that node up to the root.
pub(crate) type StackIndex = u32;
/// The root, which has no frame.
pub(crate) const EMPTY_STACK: StackIndex = 0;

#[derive(Clone, Copy, Default)]
pub(crate) struct StackNode {
    pub frame: FrameIndex,
    /// The stack of this frame's callers, which is always an earlier node.
    pub callers: StackIndex,
    pub depth: u32,
}

/// Distinct frames and stacks. Threads add them in any order, and some may belong to no site, so no output may depend
/// on their indices or on their number.
#[derive(Clone)]
pub(crate) struct StackTree {
    pub frames: Vec<Frame>,
    pub nodes: Vec<StackNode>,
}

/// A tree that can still grow, with the indexes that find what it already has.
#[derive(Default)]
pub(crate) struct StackTable {
    pub tree: StackTree,
    frame_index: HashTable<FrameIndex>,
    node_index: HashTable<StackIndex>,
    hasher: DefaultHashBuilder,
}

/// The number that stands for a function in heap data, from the name of its symbol.
pub fn guid(linkage_name: &[u8]) -> u64 {
    name_hash(canonical_name(linkage_name))
}

/// The hash by which versions 0 to 2 know frames and stacks.
pub(super) fn truncated_blake3(bytes: &[u8]) -> u64 {
    let [a, b, c, d, e, f, g, h, ..] = *blake3::hash(bytes).as_bytes();
    u64::from_le_bytes([a, b, c, d, e, f, g, h])
}

impl Frame {
    /// A file has the function in 8 bytes, the line offset and the column in 4 each, and a byte for `is_inline`.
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

impl Default for StackTree {
    fn default() -> Self {
        Self { frames: Vec::new(), nodes: vec![StackNode::default()] }
    }
}

impl StackTree {
    #[inline]
    pub fn depth(&self, stack: StackIndex) -> u32 {
        self.nodes[stack as usize].depth
    }

    /// The frames of a stack, leaf first.
    #[inline]
    pub fn walk(&self, mut stack: StackIndex) -> impl ExactSizeIterator<Item = FrameIndex> {
        (0..self.depth(stack)).map(move |_| {
            let node = self.nodes[stack as usize];
            stack = node.callers;
            node.frame
        })
    }

    #[inline]
    pub fn frames_of(&self, stack: StackIndex) -> impl ExactSizeIterator<Item = Frame> {
        self.walk(stack).map(|index| self.frames[index as usize])
    }

    /// How often the record of `function` lists one allocation that has this stack.
    ///
    /// An allocation is listed for each of its frames up to the first that is not inlined. So a function that is
    /// inlined into itself lists it more than once.
    pub fn listings(&self, stack: StackIndex, function: u64) -> usize {
        let mut listings = 0;
        for frame in self.frames_of(stack) {
            listings += usize::from(frame.function == function);
            if !frame.is_inline {
                break;
            }
        }
        listings.max(1)
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(&self.frames[..]) + size_of_val(&self.nodes[..])
    }
}

impl StackTable {
    /// Frees the indexes.
    pub(super) fn into_tree(self) -> StackTree {
        self.tree
    }

    pub(super) fn is_empty(&self) -> bool {
        self.tree.frames.is_empty()
    }

    #[inline]
    pub(super) fn find_frame(&self, frame: Frame) -> Option<FrameIndex> {
        let is_same = |&index: &FrameIndex| self.tree.frames[index as usize] == frame;
        self.frame_index.find(self.hasher.hash_one(frame), is_same).copied()
    }

    /// The stack of `frame` when it is reached through `callers`, if the tree has it.
    #[inline]
    pub(super) fn find_node(&self, callers: StackIndex, frame: FrameIndex) -> Option<StackIndex> {
        let is_same = |&index: &StackIndex| {
            let node = self.tree.nodes[index as usize];
            node.callers == callers && node.frame == frame
        };
        self.node_index.find(self.hasher.hash_one((callers, frame)), is_same).copied()
    }

    #[inline]
    pub fn add_frame(&mut self, frame: Frame) -> Result<FrameIndex> {
        if let Some(known) = self.find_frame(frame) {
            return Ok(known);
        }
        let Self { tree: StackTree { frames, .. }, frame_index, hasher, .. } = self;
        let index = next_index(frames.len())?;
        frames.push(frame);
        index_last(frame_index, index, |index| hasher.hash_one(frames[index as usize]));
        Ok(index)
    }

    #[inline]
    pub fn add_node(&mut self, callers: StackIndex, frame: FrameIndex) -> Result<StackIndex> {
        if let Some(known) = self.find_node(callers, frame) {
            return Ok(known);
        }
        let Self { tree: StackTree { nodes, .. }, node_index, hasher, .. } = self;
        let index = next_index(nodes.len())?;
        nodes.push(StackNode { frame, callers, depth: nodes[callers as usize].depth + 1 });
        index_last(node_index, index, |index| {
            let node = nodes[index as usize];
            hasher.hash_one((node.callers, node.frame))
        });
        Ok(index)
    }
}

/// Adds the place of an array's last item to an index, which has all the places that come right before it.
///
/// A full index is built anew in the order of the array. Moving its entries would read the array at random, and would
/// need the old and the new index at once.
#[inline]
fn index_last(index: &mut HashTable<u32>, last: u32, hash_of: impl Fn(u32) -> u64) {
    let mut first_missing = last;
    if index.len() == index.capacity() {
        let capacity = 2 * index.len();
        first_missing -= index.len() as u32;
        drop(std::mem::take(index));
        *index = HashTable::with_capacity(capacity);
    }
    for place in first_missing..=last {
        index.insert_unique(hash_of(place), place, |&place| hash_of(place));
    }
}

#[inline]
fn next_index(count: usize) -> Result<u32> {
    if count > MOST_NODES {
        return Err(Error::limit(format_args!("the heap profile has over {MOST_NODES} distinct calling contexts")));
    }
    Ok(count as u32)
}
