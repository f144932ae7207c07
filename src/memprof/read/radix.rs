//! Reading the frame and stack arrays of versions 3 and 4, as LLVM's `LinearCallStackIdConverter` does.
//!
//! A stack is its length and then the indices of its frames, leaf first, in 32-bit words. A negative word in the place
//! of a frame jumps forward by that much, to callers that another stack shares.

use zerocopy::little_endian::U32;

use crate::diagnostic::Result;
use crate::memprof::sink::HeapSink;
use crate::memprof::stacks::{EMPTY_STACK, Frame, FrameIndex, StackIndex};

/// Reads each word of the array once, however many stacks share it.
pub(super) struct RadixReader<'a> {
    words: &'a [U32],
    frames: Vec<FrameIndex>,
    /// For each word, the stack that starts with its frame.
    read_stacks: Vec<ReadStack>,
    /// The positions and frames of the part of a stack that has not been read before.
    path: Vec<(usize, FrameIndex)>,
}

#[derive(Clone, Copy)]
struct ReadStack {
    stack: StackIndex,
    /// The number of its frames, or 0 until the stack has been read.
    depth: u32,
}

const UNREAD: ReadStack = ReadStack { stack: EMPTY_STACK, depth: 0 };

impl<'a> RadixReader<'a> {
    pub fn new(stored_frames: &[[u8; Frame::SIZE]], words: &'a [U32], sink: &mut dyn HeapSink) -> Result<Self> {
        // The words themselves are read at random, so they stay in memory too.
        sink.hold(stored_frames.len() * size_of::<FrameIndex>() + words.len() * size_of::<(U32, ReadStack)>())?;
        let mut frames = Vec::with_capacity(stored_frames.len());
        for bytes in stored_frames {
            frames.push(sink.frame(Frame::from_bytes(bytes))?);
        }
        Ok(Self { words, frames, read_stacks: vec![UNREAD; words.len()], path: Vec::new() })
    }

    /// The stack at `position`, or `None` if the words there are not a valid stack.
    #[inline]
    pub fn stack(&mut self, position: u32, sink: &mut dyn HeapSink) -> Result<Option<StackIndex>> {
        let Some(mut read) = self.follow(position as usize) else { return Ok(None) };
        for &(position, frame) in self.path.iter().rev() {
            read = ReadStack { stack: sink.node(read.stack, frame)?, depth: read.depth + 1 };
            self.read_stacks[position] = read;
        }
        Ok(Some(read.stack))
    }

    /// Fills `path` from the leaf on, and returns the callers at which it ends.
    #[inline]
    fn follow(&mut self, mut position: usize) -> Option<ReadStack> {
        self.path.clear();
        let length = self.words.get(position)?.get();
        for depth in (1..=length).rev() {
            position += 1;
            let word = self.words.get(position)?.get() as i32;
            if word < 0 {
                position = position.checked_add(word.unsigned_abs() as usize)?;
            }
            let known = *self.read_stacks.get(position)?;
            if known.depth != 0 {
                return (known.depth == depth).then_some(known);
            }
            self.path.push((position, *self.frames.get(self.words[position].get() as usize)?));
        }
        Some(UNREAD)
    }
}
