//! Holding an input that is being read, within the budget. Its sites are packed at once, and may go to disk.

use std::sync::Arc;

use hashbrown::HashSet;

use super::cost::{RECORD_BYTES, call_bytes, cover, stack_bytes};
use super::records::RecordUnion;
use super::renames::FunctionRenames;
use crate::diagnostic::Result;
use crate::memprof::access::AccessFact;
use crate::memprof::mem_info::MemInfo;
use crate::memprof::packed::SiteLog;
use crate::memprof::records::{HeapCall, HeapRecord, HeapRecords, RecordOrder};
use crate::memprof::sink::HeapSink;
use crate::memprof::stacks::{Frame, FrameIndex, StackIndex, StackTable};
use crate::profile::Input;
use crate::profile::store::Backing;
use crate::system::{Budget, Priority, Reservation};

/// What a context takes in a set that may be growing.
const CONTEXT_KEY_BYTES: usize = 60;

pub(super) struct HeapBuilder<'a> {
    input: &'a Input<'a>,
    budget: &'a Budget,
    renames: &'a FunctionRenames,
    stacks: StackTable,
    records: RecordUnion,
    /// The record that is being read, and what it takes.
    current: Option<HeapRecord>,
    current_bytes: usize,
    sites: SiteLog,
    /// Each distinct function and stack of a site, if contexts are summed.
    contexts: Option<HashSet<(u64, StackIndex)>>,
    /// The memory of the reader's own tables, and of `contexts`.
    scratch_bytes: usize,
    /// The reservation for the stacks and for `scratch_bytes`.
    stack_memory: Reservation,
    record_memory: Reservation,
}

/// An input that has been read whole. Its records and sites refer to its own stacks.
pub(super) struct BuiltHeap {
    pub stacks: StackTable,
    pub stack_memory: Reservation,
    pub records: HeapRecords,
    pub record_memory: Reservation,
    pub sites: SiteLog,
    /// How many summed contexts it could start.
    pub contexts: usize,
}

impl<'a> HeapBuilder<'a> {
    pub fn new(
        input: &'a Input<'a>,
        backing: &'a Arc<Backing>,
        renames: &'a FunctionRenames,
        sums_contexts: bool,
    ) -> Self {
        let budget = &backing.resources.budget;
        Self {
            input,
            budget,
            renames,
            stacks: StackTable::default(),
            records: RecordUnion::default(),
            current: None,
            current_bytes: 0,
            sites: SiteLog::new(backing),
            contexts: sums_contexts.then(HashSet::new),
            scratch_bytes: 0,
            stack_memory: budget.nothing(Priority::Work),
            record_memory: budget.nothing(Priority::Work),
        }
    }

    pub fn finish(mut self) -> Result<BuiltHeap> {
        self.sites.finish()?;
        self.stack_memory.shrink_to(stack_bytes(&self.stacks.tree));
        self.record_memory.shrink_to(self.records.bytes());
        Ok(BuiltHeap {
            stacks: self.stacks,
            stack_memory: self.stack_memory,
            records: self.records.into_records(),
            record_memory: self.record_memory,
            sites: self.sites,
            contexts: self.contexts.map_or(0, |contexts| contexts.len()),
        })
    }

    #[inline]
    fn cover_stacks(&mut self) -> Result<()> {
        cover(self.input, self.budget, &mut self.stack_memory, stack_bytes(&self.stacks.tree) + self.scratch_bytes)
    }

    #[inline]
    fn cover_records(&mut self) -> Result<()> {
        cover(self.input, self.budget, &mut self.record_memory, self.records.bytes() + self.current_bytes)
    }

    fn end_record(&mut self) {
        if let Some(record) = self.current.take() {
            self.records.add_record(record);
        }
        self.current_bytes = 0;
    }
}

impl HeapSink for HeapBuilder<'_> {
    fn hold(&mut self, bytes: usize) -> Result<()> {
        self.scratch_bytes += bytes;
        self.cover_stacks()
    }

    fn frame(&mut self, frame: Frame) -> Result<FrameIndex> {
        self.cover_stacks()?;
        self.stacks.add_frame(Frame { function: self.renames.apply(frame.function), ..frame })
    }

    fn node(&mut self, callers: StackIndex, frame: FrameIndex) -> Result<StackIndex> {
        self.cover_stacks()?;
        self.stacks.add_node(callers, frame)
    }

    fn record(&mut self, function: u64) -> Result<()> {
        self.end_record();
        self.current = Some(HeapRecord::new(self.renames.apply(function)));
        self.current_bytes = RECORD_BYTES;
        self.cover_records()
    }

    fn site(&mut self, stack: StackIndex, info: &MemInfo) -> Result<()> {
        let Some(record) = &mut self.current else { return Ok(()) };
        record.sites += 1;
        let function = record.function;
        if self.contexts.as_mut().is_some_and(|contexts| contexts.insert((function, stack))) {
            self.hold(CONTEXT_KEY_BYTES)?;
        }
        self.sites.push(function, stack, info)
    }

    fn call(&mut self, mut call: HeapCall) -> Result<()> {
        let Some(record) = &mut self.current else { return Ok(()) };
        for callee in &mut call.callees {
            *callee = self.renames.apply(*callee);
        }
        self.current_bytes += call_bytes(&call);
        record.calls.push(call);
        self.cover_records()
    }

    fn access(&mut self, fact: AccessFact) -> Result<()> {
        self.records.records.accesses.add(fact);
        self.cover_records()
    }

    fn end_profile(&mut self, order: RecordOrder) -> Result<()> {
        self.end_record();
        self.records.end_profile(order);
        Ok(())
    }
}
