//! Counting samples by program and address, as LLVM's `PerfScriptReader::computeCounterFromLBR` does for branches.

use std::ops::Range;

use super::context::GrowingReservation;
use super::counts::{AddressCounts, EXTERNAL, OffsetPair, increase};
use super::matching::MatchedProgram;
use super::processes::{Mapping, VisibleMappings};
use crate::binary::sampled::{CodeOffset, SampledCode};
use crate::diagnostic::Result;
use crate::system::{MAPPED_TOGETHER, release_pages};

/// The kinds of sample, from the most to the least useful. Their counts are not comparable, so only the best kind in
/// each recording is used.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SampleKind {
    /// The last branches that were taken, from hardware such as Intel's LBR.
    Branches,
    /// The address at which a timer, or a counter of cycles or instructions, interrupted the program.
    TimedAddress,
    /// The address of any other event, such as a page fault.
    OtherAddress,
}

/// The samples of one kind.
#[derive(Default)]
pub(super) struct CountedSamples {
    /// How many of them touch a matched program.
    pub taken: u64,
    /// One for each matched program.
    pub programs: Vec<ProgramSamples>,
}

#[derive(Default)]
pub(super) struct ProgramSamples {
    pub counts: AddressCounts<u64>,
    /// The ranges or addresses that lie in the program's code, with those that are invalid.
    pub seen: u64,
}

/// Counts some of the samples of a recording, on one thread.
pub(super) struct SampleCounter<'a> {
    programs: &'a [MatchedProgram],
    /// The samples of each [`SampleKind`].
    pub kinds: [CountedSamples; 3],
    /// How many samples there were, of any kind and in any program.
    pub samples: u64,
    pub has_call_stacks: bool,
    /// The indices of the programs that the current sample is known to touch.
    touched: Vec<usize>,
    pub memory: GrowingReservation<'a>,
}

/// Where an address of a process is, as seen from one program.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Resolved {
    /// It is the start of the instruction at this offset.
    Instruction(CodeOffset),
    /// It is in the program's code, but in the middle of an instruction.
    Misaligned,
    Outside,
}

/// Resolves the addresses of one sample for one program.
struct AddressResolver<'a> {
    program: usize,
    code: &'a SampledCode,
    mappings: VisibleMappings<'a>,
    /// The start, the length and the code offset of the mapping that was hit last. Nearly every address hits it again.
    latest: (u64, u64, CodeOffset),
    /// The programs that the sample touches. The resolver adds any other program that an address lies in.
    touched: &'a mut Vec<usize>,
}

impl<'a> SampleCounter<'a> {
    pub fn new(programs: &'a [MatchedProgram], memory: GrowingReservation<'a>) -> Self {
        let new_kind = |_| CountedSamples { taken: 0, programs: programs.iter().map(|_| Default::default()).collect() };
        Self {
            programs,
            kinds: std::array::from_fn(new_kind),
            samples: 0,
            has_call_stacks: false,
            touched: Vec::new(),
            memory,
        }
    }

    /// Releases the pages of a part of the file that has been counted, and charges the tables to the memory limit.
    pub fn finish_part(&mut self, file: &[u8], stretch: Range<usize>) -> Result<()> {
        // The kernel maps neighbouring pages along with the one that is read, so those past the end are released too.
        release_pages(&file[stretch.start..file.len().min(stretch.end + MAPPED_TOGETHER)]);
        self.charge()
    }

    pub fn charge(&mut self) -> Result<()> {
        let tables = self.kinds.iter().flat_map(|kind| &kind.programs);
        self.memory.cover(tables.map(|samples| samples.counts.held_bytes()).sum())
    }

    /// Counts a sample `repeats` times. `branches` are the source and target of each branch, the newest first.
    pub fn add_branches(
        &mut self,
        mappings: VisibleMappings<'_>,
        branches: impl Iterator<Item = (u64, u64)> + Clone,
        repeats: u64,
    ) {
        increase(&mut self.samples, repeats);
        let mut addresses = branches.clone().flat_map(|(source, target)| [source, target]);
        self.touched.clear();
        self.touched.extend(addresses.find_map(|address| Some(mappings.containing(address)?.code?.0)));

        let counted = &mut self.kinds[SampleKind::Branches as usize];
        let mut is_taken = false;
        let mut done = 0;
        while let Some(&program) = self.touched.get(done) {
            let code = &self.programs[program].code;
            let resolver = AddressResolver { program, code, mappings, latest: (0, 0, 0), touched: &mut self.touched };
            is_taken |= counted.programs[program].add_branches(resolver, branches.clone(), repeats);
            done += 1;
        }
        if is_taken {
            increase(&mut counted.taken, repeats);
        }
    }

    /// Counts a sample that is only the address at which a process was.
    pub fn add_address(&mut self, mappings: VisibleMappings<'_>, kind: SampleKind, address: u64, repeats: u64) {
        match mappings.containing(address) {
            Some(&Mapping { start, code: Some((program, offset)), .. }) => {
                self.add_offset(program, kind, offset + (address - start) as CodeOffset, repeats);
            }
            _ => self.add_unplaced(repeats),
        }
    }

    /// Like [`Self::add_address`], for a sample that gives its offset in the file of the program with this index.
    pub fn add_file_offset(&mut self, program: usize, kind: SampleKind, file_offset: u64, repeats: u64) {
        let segments = &self.programs[program].code.layout.segments;
        match segments.iter().find(|segment| segment.in_file.contains(&file_offset)) {
            Some(segment) => {
                let offset = segment.start + (file_offset - segment.in_file.start) as CodeOffset;
                self.add_offset(program, kind, offset, repeats);
            }
            None => self.add_unplaced(repeats),
        }
    }

    /// Counts a sample that is in none of the programs.
    pub fn add_unplaced(&mut self, repeats: u64) {
        increase(&mut self.samples, repeats);
    }

    fn add_offset(&mut self, program: usize, kind: SampleKind, offset: CodeOffset, repeats: u64) {
        increase(&mut self.samples, repeats);
        let resolved = classify(&self.programs[program].code, offset);
        if resolved == Resolved::Outside {
            return;
        }
        let counted = &mut self.kinds[kind as usize];
        increase(&mut counted.taken, repeats);
        let samples = &mut counted.programs[program];
        increase(&mut samples.seen, repeats);
        if resolved != Resolved::Misaligned {
            increase(samples.counts.addresses.entry(offset).or_default(), repeats);
        }
    }

    /// Adds what another thread has counted of the same recording.
    pub fn absorb(&mut self, other: &Self) {
        increase(&mut self.samples, other.samples);
        self.has_call_stacks |= other.has_call_stacks;
        for (counted, other) in self.kinds.iter_mut().zip(&other.kinds) {
            increase(&mut counted.taken, other.taken);
            for (samples, other) in counted.programs.iter_mut().zip(&other.programs) {
                increase(&mut samples.seen, other.seen);
                samples.counts.add_all(&other.counts, increase);
            }
        }
    }
}

impl ProgramSamples {
    /// Counts the ranges and calls of a sample that lie in this program. Returns whether the sample touches it at all.
    ///
    /// The code from the target of one branch to the source of the next ran without a jump, and is counted as a range.
    #[inline]
    fn add_branches(
        &mut self,
        mut resolver: AddressResolver<'_>,
        branches: impl Iterator<Item = (u64, u64)>,
        repeats: u64,
    ) -> bool {
        let mut is_touched = false;
        let mut ranges = 0;
        // The source of the branch that was taken next.
        let mut range_end = EXTERNAL;
        for (age, (source, target)) in branches.enumerate() {
            let source = match resolver.resolve(source) {
                Resolved::Instruction(offset) => offset,
                Resolved::Misaligned | Resolved::Outside => EXTERNAL,
            };
            let target = resolver.resolve(target);
            // Nothing says how far the code ran after the newest branch.
            ranges += u64::from(age > 0 && target != Resolved::Outside);
            is_touched |= source != EXTERNAL || target != Resolved::Outside;
            if let Resolved::Instruction(target) = target {
                if range_end != EXTERNAL {
                    self.add_range(resolver.code, target, range_end, repeats);
                }
                if resolver.code.is_entry(target) {
                    increase(self.counts.calls.entry(OffsetPair::new(source, target)).or_default(), repeats);
                }
            } else if source == EXTERNAL {
                // A branch that lies wholly outside the program, such as one in an interrupt, does not end the range.
                continue;
            }
            range_end = source;
        }
        increase(&mut self.seen, repeats.saturating_mul(ranges));
        is_touched
    }

    /// Counts a range unless it cannot have run. Some processors repeat or lose branch records, which gives such ranges.
    #[inline(always)]
    fn add_range(&mut self, code: &SampledCode, start: CodeOffset, end: CodeOffset, repeats: u64) {
        let range = OffsetPair::new(start, end);
        if let Some(count) = self.counts.ranges.get_mut(&range) {
            increase(count, repeats);
        } else if code.instructions.falls_through(start, end) {
            self.counts.ranges.insert(range, repeats);
        }
    }
}

impl AddressResolver<'_> {
    #[inline(always)]
    fn resolve(&mut self, address: u64) -> Resolved {
        if address.wrapping_sub(self.latest.0) >= self.latest.1 {
            let Some(&Mapping { start, end, code: Some((program, offset)), .. }) = self.mappings.containing(address)
            else {
                return Resolved::Outside;
            };
            if program != self.program {
                if !self.touched.contains(&program) {
                    self.touched.push(program);
                }
                return Resolved::Outside;
            }
            self.latest = (start, end - start, offset);
        }
        let (start, _, offset) = self.latest;
        classify(self.code, offset + (address - start) as CodeOffset)
    }
}

#[inline(always)]
fn classify(code: &SampledCode, offset: CodeOffset) -> Resolved {
    if code.instructions.starts_at(offset) {
        Resolved::Instruction(offset)
    } else if code.instructions.covers(offset) {
        Resolved::Misaligned
    } else {
        Resolved::Outside
    }
}
