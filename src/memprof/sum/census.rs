//! Finding out how much memory a merge would need, once it has run out.
//!
//! What has been read by then says little, because any later input may bring more of the program. So the merge goes on
//! through its inputs and only estimates how many distinct things they hold, which takes a few kilobytes. The limit
//! that it then names is enough for all of them.

use std::sync::Arc;

use hashbrown::HashMap;
use xxhash_rust::xxh3::xxh3_64;
use zerocopy::IntoBytes;

use super::cost::{
    ADDRESS_BYTES, ADDRESS_STACK_BYTES, CALL_BYTES, CALLEE_BYTES, FRAME_BYTES, NODE_BYTES, RECORD_BYTES,
    SUMMED_CONTEXT_BYTES, cover,
};
use super::process::ProcessMap;
use super::raw_records::{RAW_SITE_BYTES, SYMBOLIZING_BYTES};
use super::symbols::EXPECTED_FRAMES;
use crate::binary::{Binaries, Profiled};
use crate::diagnostic::Result;
use crate::memprof::access::{AccessFact, AccessSubject, location_bytes};
use crate::memprof::mem_info::MemInfo;
use crate::memprof::read::raw::{RAW_CONTEXT_BYTES, segments_of, visit_stacks};
use crate::memprof::records::{HeapCall, RecordOrder};
use crate::memprof::sink::HeapSink;
use crate::memprof::stacks::{Frame, FrameIndex, StackIndex};
use crate::profile::Input;
use crate::system::{Budget, Priority, Reservation};

/// With so many samples, an estimate is within a few percent.
const MOST_SAMPLES: usize = 4096;

/// What the inputs that could not be added would have taken.
#[derive(Default)]
pub(super) struct MemoryCensus {
    distinct: DistinctBytes,
    /// The memory of the debug info of each build id.
    programs: HashMap<Vec<u8>, usize>,
    /// The most that one input takes while it is read.
    largest_input: usize,
    /// A generous bound for the inputs that could not even be counted.
    uncounted: usize,
}

/// Counts one input.
pub(super) struct InputCensus<'a> {
    input: &'a Input<'a>,
    budget: &'a Budget,
    sums_contexts: bool,
    distinct: DistinctBytes,
    programs: Vec<Arc<Profiled>>,
    function: u64,
    /// What the input takes only while it is read.
    scratch_bytes: usize,
    /// The reservation for the part of that memory which the reader needs even to count the input.
    scratch: Reservation,
}

/// Estimates the size of the distinct things in a stream, from those whose hashes start with `zeros` zero bits.
///
/// The sample depends only on which things there are, so the estimate is the same in any order and on any thread.
#[derive(Default)]
struct DistinctBytes {
    samples: HashMap<u64, usize>,
    zeros: u32,
}

/// The kind of a counted thing, which is hashed with it so that things of different kinds do not collide.
#[derive(Clone, Copy)]
enum CountedThing {
    Frame,
    Node,
    Record,
    Call,
    Callee,
    Context,
    Address,
    AddressStack,
    Access,
    Location,
}

impl DistinctBytes {
    #[inline]
    fn add(&mut self, hash: u64, bytes: usize) {
        if hash.leading_zeros() >= self.zeros {
            self.samples.insert(hash, bytes);
            while self.samples.len() > MOST_SAMPLES {
                self.thin_to(self.zeros + 1);
            }
        }
    }

    fn thin_to(&mut self, zeros: u32) {
        self.zeros = self.zeros.max(zeros);
        self.samples.retain(|hash, _| hash.leading_zeros() >= zeros);
    }

    fn absorb(&mut self, other: Self) {
        self.thin_to(other.zeros);
        for (hash, bytes) in other.samples {
            self.add(hash, bytes);
        }
    }

    fn estimate(&self) -> usize {
        self.samples.values().sum::<usize>().saturating_mul(2usize.saturating_pow(self.zeros))
    }
}

impl MemoryCensus {
    pub fn add(&mut self, input: InputCensus<'_>) {
        self.largest_input = self.largest_input.max(input.distinct.estimate() + input.scratch_bytes);
        self.distinct.absorb(input.distinct);
        self.programs.extend(input.programs.iter().map(|program| (program.build_id.clone(), program.memory)));
    }

    /// Notes an input whose reader had no room even for its own tables.
    pub fn add_uncounted(&mut self, input: InputCensus<'_>) {
        // A reader holds a few bytes for each frame and stack, and the tables of a sum up to this many times as much.
        const GROWTH: usize = 8;
        let bytes = input.scratch_bytes.saturating_mul(GROWTH).max(2 * input.input.bytes.len());
        self.uncounted = self.uncounted.saturating_add(bytes);
    }

    /// What the whole merge needs, if its tables had `taken` so much when they were given up.
    pub fn needed_bytes(&self, taken: usize) -> usize {
        let tables = taken.saturating_add(self.distinct.estimate()).saturating_add(self.uncounted);
        // Inputs are read beside the tables. Later the writer works there.
        tables.saturating_add(self.largest_input.max(tables / 2)).saturating_add(self.programs.values().sum())
    }
}

impl<'a> InputCensus<'a> {
    pub fn new(input: &'a Input<'a>, budget: &'a Budget, sums_contexts: bool) -> Self {
        Self {
            input,
            budget,
            sums_contexts,
            distinct: DistinctBytes::default(),
            programs: Vec::new(),
            function: 0,
            scratch_bytes: 0,
            scratch: budget.nothing(Priority::Work),
        }
    }

    /// Counts a raw profile by its addresses, since its program may be what does not fit.
    pub fn count_raw(&mut self, binaries: &Binaries) -> Result<()> {
        const PER_FRAME: usize = FRAME_BYTES + NODE_BYTES + CALL_BYTES + RECORD_BYTES / 2;
        let process = ProcessMap::new(segments_of(self.input.bytes)?, binaries)?;
        let sum_bytes = if self.sums_contexts { EXPECTED_FRAMES * SUMMED_CONTEXT_BYTES } else { 0 };
        let mut read_stacks = DistinctBytes::default();
        let mut places = Vec::new();
        visit_stacks(self.input.bytes, |addresses| {
            let mut stack = 0;
            let places = process.places(addresses, &mut places);
            for &place in places.iter().rev() {
                self.count(CountedThing::Address, [place, 0], ADDRESS_BYTES + EXPECTED_FRAMES * PER_FRAME);
                stack = self.count(CountedThing::Node, [stack, place], EXPECTED_FRAMES * NODE_BYTES);
            }
            self.count(CountedThing::AddressStack, [stack, 0], ADDRESS_STACK_BYTES + 4 * places.len() + sum_bytes);
            let in_file = MemInfo::SIZE + size_of_val(addresses);
            let while_read = RAW_CONTEXT_BYTES + SYMBOLIZING_BYTES + EXPECTED_FRAMES * RAW_SITE_BYTES;
            read_stacks.add(xxh3_64(addresses.as_bytes()), in_file + while_read);
        })?;
        self.scratch_bytes = read_stacks.estimate();
        self.programs = process.programs;
        Ok(())
    }

    /// Returns the hash that stands for the thing.
    #[inline]
    fn count(&mut self, thing: CountedThing, [first, second]: [u64; 2], bytes: usize) -> u64 {
        let hash = xxh3_64([thing as u64, first, second].as_bytes());
        self.distinct.add(hash, bytes);
        hash
    }
}

/// The census gives out hashes in place of indices, so that equal stacks of different inputs count once.
impl HeapSink for InputCensus<'_> {
    fn hold(&mut self, bytes: usize) -> Result<()> {
        self.scratch_bytes += bytes;
        cover(self.input, self.budget, &mut self.scratch, self.scratch_bytes)
    }

    fn frame(&mut self, frame: Frame) -> Result<FrameIndex> {
        Ok(self.count(CountedThing::Frame, [xxh3_64(&frame.to_bytes()), 0], FRAME_BYTES) as FrameIndex)
    }

    fn node(&mut self, callers: StackIndex, frame: FrameIndex) -> Result<StackIndex> {
        Ok(self.count(CountedThing::Node, [callers.into(), frame.into()], NODE_BYTES) as StackIndex)
    }

    fn record(&mut self, function: u64) -> Result<()> {
        self.function = function;
        self.count(CountedThing::Record, [function, 0], RECORD_BYTES);
        Ok(())
    }

    fn site(&mut self, stack: StackIndex, _: &MemInfo) -> Result<()> {
        if self.sums_contexts {
            self.count(CountedThing::Context, [self.function, stack.into()], SUMMED_CONTEXT_BYTES);
        }
        Ok(())
    }

    fn call(&mut self, call: HeapCall) -> Result<()> {
        let hash = self.count(CountedThing::Call, [self.function, call.stack.into()], CALL_BYTES);
        for callee in call.callees {
            self.count(CountedThing::Callee, [hash, callee], CALLEE_BYTES);
        }
        Ok(())
    }

    fn access(&mut self, fact: AccessFact) -> Result<()> {
        let (subject, uses) = match &fact {
            AccessFact::Used(subject, uses) => (subject, Some(uses)),
            AccessFact::Cold(subject) => (subject, None),
        };
        let identity = match subject {
            AccessSubject::Symbol(name) => xxh3_64(name),
            AccessSubject::Literal(hash) => *hash,
        };
        self.count(CountedThing::Access, [identity, uses.is_some().into()], subject.bytes());
        for location in uses.iter().flat_map(|uses| &uses.locations) {
            let place = xxh3_64(&location.0).wrapping_add(location.1.into());
            self.count(CountedThing::Location, [identity, place], location_bytes(std::slice::from_ref(location)));
        }
        Ok(())
    }

    fn end_profile(&mut self, _: RecordOrder) -> Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_inputs_share_counts_once_in_any_order() {
        let counted = |things: std::ops::Range<u64>| {
            let mut distinct = DistinctBytes::default();
            things.for_each(|thing| distinct.add(xxh3_64(thing.as_bytes()), 10));
            distinct
        };
        let mut forward = counted(0..60_000);
        forward.absorb(counted(59_000..100_000));
        let mut backward = counted(99_000..100_000);
        backward.absorb(counted(0..99_500));
        assert_eq!(forward.estimate(), backward.estimate());
        assert!((950_000..1_050_000).contains(&forward.estimate()), "{}", forward.estimate());
    }
}
