//! The one tree of stacks that all inputs of a sum come to refer to.
//!
//! The inputs of a fleet repeat each other's stacks, so most of them only read the tree, and do that side by side. An
//! input looks a batch of its stacks up, reserves memory for those that are missing, and locks others out only to add
//! those. The time under that lock therefore follows the program, and not the number of inputs.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use super::cost::{FRAME_BYTES, NODE_BYTES, TableMemory, stack_bytes};
use crate::diagnostic::Result;
use crate::memprof::stacks::{EMPTY_STACK, FrameIndex, StackIndex, StackTable, StackTree};
use crate::profile::Input;
use crate::system::{Budget, Reservation, SharedRwLock};

/// A thread that wants to write waits for the readers, so none keeps the lock for more than so many lookups.
const LOOKUPS_PER_LOCK: usize = 4096;
const MISSING: u32 = u32::MAX;

pub(crate) struct SharedStacks {
    /// Nothing runs on rayon or draws on the budget under this lock.
    pub(crate) table: SharedRwLock<StackTable>,
    pub(super) memory: TableMemory,
}

fn batches(range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let end = range.end;
    range.step_by(LOOKUPS_PER_LOCK).map(move |start| start..end.min(start + LOOKUPS_PER_LOCK))
}

impl SharedStacks {
    /// An empty tree. All the memory that the tables of the sum take is counted in `taken`.
    pub fn new(budget: &Budget, taken: Arc<AtomicUsize>) -> Self {
        Self { table: SharedRwLock::default(), memory: TableMemory::new(budget, taken) }
    }

    /// Adds the stacks of an input, and returns the shared index of each of its own, unless those stay as they are.
    pub(super) fn link(
        &self,
        own: StackTable,
        own_memory: Reservation,
        input: &Input<'_>,
    ) -> Result<Option<Vec<StackIndex>>> {
        let bytes = stack_bytes(&own.tree);
        let Some(own) = self.adopt_if_first(own) else {
            self.memory.keep(own_memory, bytes);
            return Ok(None);
        };
        // The input's indexes are freed here, which leaves room in its reservation for the two lists.
        let tree = own.into_tree();
        let frames = self.link_frames(&tree, input)?;
        self.link_nodes(&tree, &frames, input).map(Some)
    }

    /// Makes `own` the shared table if that is still empty, and otherwise gives it back.
    fn adopt_if_first(&self, own: StackTable) -> Option<StackTable> {
        if self.table.read().is_empty() {
            let mut shared = self.table.write();
            if shared.is_empty() {
                *shared = own;
                return None;
            }
        }
        Some(own)
    }

    fn link_frames(&self, own: &StackTree, input: &Input<'_>) -> Result<Vec<FrameIndex>> {
        let mut linked = Vec::with_capacity(own.frames.len());
        for batch in batches(0..own.frames.len()) {
            let shared = self.table.read();
            linked.extend(own.frames[batch.clone()].iter().map(|&frame| shared.find_frame(frame).unwrap_or(MISSING)));
            drop(shared);
            let missing = linked[batch.clone()].iter().filter(|&&index| index == MISSING).count();
            self.grow(missing * FRAME_BYTES, input, |shared| {
                for index in batch {
                    if linked[index] == MISSING {
                        linked[index] = shared.add_frame(own.frames[index])?;
                    }
                }
                Ok(())
            })?;
        }
        Ok(linked)
    }

    fn link_nodes(&self, own: &StackTree, frames: &[FrameIndex], input: &Input<'_>) -> Result<Vec<StackIndex>> {
        let mut linked = Vec::with_capacity(own.nodes.len());
        linked.push(EMPTY_STACK);
        for batch in batches(1..own.nodes.len()) {
            let shared = self.table.read();
            for node in &own.nodes[batch.clone()] {
                let found = match linked[node.callers as usize] {
                    MISSING => None,
                    callers => shared.find_node(callers, frames[node.frame as usize]),
                };
                linked.push(found.unwrap_or(MISSING));
            }
            drop(shared);
            let missing = linked[batch.clone()].iter().filter(|&&index| index == MISSING).count();
            self.grow(missing * NODE_BYTES, input, |shared| {
                for index in batch {
                    let node = own.nodes[index];
                    if linked[index] == MISSING {
                        linked[index] = shared.add_node(linked[node.callers as usize], frames[node.frame as usize])?;
                    }
                }
                Ok(())
            })?;
        }
        Ok(linked)
    }

    /// Lets `add` grow the table by at most `bytes`. If that is 0, it is not called.
    fn grow(&self, bytes: usize, input: &Input<'_>, add: impl FnOnce(&mut StackTable) -> Result<()>) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        let reserved = input.reserve(&self.memory.budget, bytes)?;
        let grown = self.change(add)?;
        self.memory.keep(reserved, grown);
        Ok(())
    }

    /// Lets `add` change the table, and returns by how many bytes that has grown.
    pub(super) fn change(&self, add: impl FnOnce(&mut StackTable) -> Result<()>) -> Result<usize> {
        let mut shared = self.table.write();
        let bytes_before = stack_bytes(&shared.tree);
        add(&mut shared)?;
        Ok(stack_bytes(&shared.tree) - bytes_before)
    }
}
