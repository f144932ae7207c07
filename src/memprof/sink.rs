//! Where heap data goes while it is read, so that no reader holds a whole profile.

use super::access::AccessFact;
use super::mem_info::MemInfo;
use super::records::{HeapCall, RecordOrder};
use super::stacks::{EMPTY_STACK, Frame, FrameIndex, StackIndex};
use crate::diagnostic::Result;

/// Takes the parts of a heap profile, one after the other. If the reader then fails, all of them are thrown away.
///
/// The sink chooses the indices of frames and stacks, and a reader only hands them back.
pub(crate) trait HeapSink {
    /// Asks for memory that the reader is about to take for its own tables.
    fn hold(&mut self, bytes: usize) -> Result<()>;

    fn frame(&mut self, frame: Frame) -> Result<FrameIndex>;

    /// The stack of `frame` when it is reached through `callers`.
    fn node(&mut self, callers: StackIndex, frame: FrameIndex) -> Result<StackIndex>;

    /// Starts a record, to which the sites and calls that follow belong. A function may have several.
    fn record(&mut self, function: u64) -> Result<()>;

    fn site(&mut self, stack: StackIndex, info: &MemInfo) -> Result<()>;

    fn call(&mut self, call: HeapCall) -> Result<()>;

    fn access(&mut self, fact: AccessFact) -> Result<()>;

    /// Ends a profile, whose records came in this order. Only a YAML file can have another after it.
    fn end_profile(&mut self, order: RecordOrder) -> Result<()>;

    /// The stack with these frames, leaf first.
    fn stack(&mut self, frames: &[Frame]) -> Result<StackIndex> {
        let mut stack = EMPTY_STACK;
        for &frame in frames.iter().rev() {
            let frame = self.frame(frame)?;
            stack = self.node(stack, frame)?;
        }
        Ok(stack)
    }
}
