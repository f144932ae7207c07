//! From the counts of a program's addresses to its sample profile, as in LLVM's `ProfileGenerator`.

use std::ops::RangeInclusive;

use hashbrown::{HashMap, HashSet};

use super::counts::{AddressCounts, EXTERNAL, increase};
use super::discriminator;
use super::profile_builder::{BodyIndex, ProfileBuilder};
use crate::binary::canonical_name;
use crate::binary::sampled::{
    CodeOffset, InlineFrame, LineTables, PlacedProbe, ProbeTable, SampledCode, SourceMap, SourcePoint,
};
use crate::diagnostic::Result;
use crate::profile::Unrounded;
use crate::sample::{Name, Position};
use crate::system::{Budget, Reservation};

/// The probe of a function's first block, whose count is its head count.
const ENTRY_PROBE: u32 = 1;

/// About what symbolizing takes for each range or call, and for each byte of the functions that ran.
const BYTES_PER_PLACE: usize = 128;
const BYTES_PER_CODE_BYTE: usize = 48;

/// A program's functions, and how much of what ran they account for.
pub(super) struct Symbolized {
    pub functions: ProfileBuilder,
    /// The sum of the counts of all instructions.
    pub executed: u128,
    /// The part of it that is in code without debug info or pseudo-probes.
    pub unplaced: u128,
    pub memory: Reservation,
}

/// A count for each instruction from one offset to another.
type Span = (RangeInclusive<CodeOffset>, Unrounded);

/// A branch to the entry of a function.
struct CountedCall {
    source: CodeOffset,
    target: CodeOffset,
    count: u64,
}

pub(super) fn symbolize(code: &SampledCode, counts: &AddressCounts<Unrounded>, budget: &Budget) -> Result<Symbolized> {
    let mut spans = counted_spans(code, counts);
    let mut sampled = functions_at(code, spans.iter().map(|(span, _)| *span.start()));
    let counted = spans.len();
    spans.extend(zero_spans(code, &sampled));
    let code_bytes: usize = spans[counted..].iter().map(|(span, _)| (span.end() - span.start()) as usize).sum();
    let places = spans.len() + counts.calls.len();
    let memory =
        budget.reserve("symbolizing this program", BYTES_PER_PLACE * places + BYTES_PER_CODE_BYTE * code_bytes)?;
    let instructions = instruction_counts(code, &spans);
    drop(spans);
    let calls = counts.calls.iter();
    let calls = calls.map(|(call, count)| CountedCall { source: call.from(), target: call.to(), count: count.round() });
    let mut calls: Vec<_> = calls.collect();
    calls.sort_unstable_by_key(|call| (call.source, call.target));

    let executed = instructions.iter().map(|&(_, count)| u128::from(count)).sum();
    let mut result = Symbolized { functions: ProfileBuilder::default(), executed, unplaced: executed, memory };
    match &code.source_map {
        SourceMap::Lines(tables) => result.add_by_lines(code, tables, &instructions, &calls)?,
        SourceMap::Probes(probes) => {
            sampled.extend(functions_at(code, calls.iter().flat_map(|call| [call.source, call.target])));
            result.add_by_probes(code, probes, &instructions, &calls, &sampled)?;
        }
    }
    Ok(result)
}

/// The sum of the totals that the functions would have, without the work of finding their lines.
pub(super) fn total(code: &SampledCode, counts: &AddressCounts<Unrounded>) -> u128 {
    let mut total = 0;
    for (offset, count) in instruction_counts(code, &counted_spans(code, counts)) {
        let factor = match &code.source_map {
            SourceMap::Lines(_) if code.functions.containing(offset).is_none() => 0,
            SourceMap::Lines(_) => code.instructions.length(offset) as usize,
            SourceMap::Probes(probes) => probes.within(offset..offset + 1).len(),
        };
        total += u128::from(count) * factor as u128;
    }
    total
}

fn counted_spans(code: &SampledCode, counts: &AddressCounts<Unrounded>) -> Vec<Span> {
    let mut spans: Vec<_> = counts.ranges.iter().map(|(range, &count)| (range.from()..=range.to(), count)).collect();
    let mut addresses: Vec<_> = counts.addresses.iter().map(|(&offset, &count)| (offset, count)).collect();
    if let SourceMap::Lines(_) = code.source_map {
        spans.extend(addresses.into_iter().map(|(offset, count)| (offset..=offset, count)));
        return spans;
    }
    // Few samples hit the very instruction that has a probe. So each basic block gets the largest count of its
    // instructions, as a line does.
    addresses.sort_unstable();
    let mut blocks: Vec<Span> = Vec::new();
    for (offset, count) in addresses {
        match blocks.last_mut() {
            Some((block, largest)) if block.contains(&offset) => *largest = count.max(*largest),
            _ => blocks.push((code.instructions.block_of(offset), count)),
        }
    }
    spans.extend(blocks);
    spans
}

/// The names of the functions that hold these offsets.
fn functions_at(code: &SampledCode, offsets: impl Iterator<Item = CodeOffset>) -> HashSet<&[u8]> {
    offsets.filter_map(|offset| code.functions.containing(offset)).map(|function| &*function.name).collect()
}

/// Spans with the count 0 over all the code of the functions that ran. A count of 0 tells the compiler that a line is
/// cold, while a missing count means that nothing is known.
fn zero_spans(code: &SampledCode, names: &HashSet<&[u8]>) -> Vec<Span> {
    let ranges = code.functions.all().iter().filter(|range| names.contains(&*range.name));
    ranges.map(|range| (range.offsets.start..=range.offsets.end - 1, Unrounded::default())).collect()
}

/// Each instruction that any span holds, in order, with the sum of those spans' counts.
fn instruction_counts(code: &SampledCode, spans: &[Span]) -> Vec<(CodeOffset, u64)> {
    let mut edges = Vec::with_capacity(2 * spans.len());
    for (span, count) in spans {
        edges.push((*span.start(), 1, count));
        edges.push((*span.end() + 1, -1, count));
    }
    edges.sort_unstable_by_key(|&(offset, ..)| offset);

    let mut instructions = Vec::new();
    // The whole and the fractional parts are summed separately, so that neither sum can overflow.
    let mut open_spans = 0;
    let mut whole = 0;
    let mut fraction = 0;
    for (&(start, sign, count), &(end, ..)) in edges.iter().zip(edges.iter().skip(1)) {
        open_spans += i128::from(sign);
        whole += i128::from(sign) * i128::from(count.whole());
        fraction += i128::from(sign) * i128::from(count.fraction());
        if open_spans > 0 && start < end {
            let whole = u64::try_from(whole + (fraction >> 64)).unwrap_or(u64::MAX);
            let count = Unrounded::new(whole, fraction as u64).round();
            instructions.extend(code.instructions.within(start..end).map(|offset| (offset, count)));
        }
    }
    instructions
}

impl Symbolized {
    fn add_by_lines(
        &mut self,
        code: &SampledCode,
        tables: &LineTables,
        instructions: &[(CodeOffset, u64)],
        calls: &[CountedCall],
    ) -> Result<()> {
        let mut offsets: Vec<_> = instructions.iter().map(|&(offset, _)| offset).collect();
        offsets.extend(calls.iter().map(|call| call.source).filter(|&source| source != EXTERNAL));
        offsets.sort();
        offsets.dedup();
        // Flow-sensitive discriminators have a layout of their own, which the compiler takes apart.
        let position_of = |point: SourcePoint| {
            let discriminator =
                if code.is_flow_sensitive { point.discriminator } else { discriminator::base(point.discriminator) };
            Position::new(point.offset, discriminator)
        };
        for unit in tables.locate(&offsets, &code.functions, &code.layout)? {
            let mut bodies = FrameBodies::new(&unit.frames, |call| Some(position_of(call)));
            for &(offset, point) in &unit.points {
                let index = bodies.body_of(point.frame, &mut self.functions)?;
                let body = self.functions.get(index);
                if let Ok(found) = instructions.binary_search_by_key(&offset, |&(offset, _)| offset) {
                    let count = instructions[found].1;
                    self.unplaced = self.unplaced.saturating_sub(count.into());
                    // As in llvm-profgen, a total counts executed bytes, not instructions. The compiler's thresholds
                    // assume that.
                    increase(&mut body.own_total, count.saturating_mul(code.instructions.length(offset).into()));
                    let factor =
                        if code.is_flow_sensitive { 1 } else { discriminator::duplication_factor(point.discriminator) };
                    let line = body.line(position_of(point));
                    line.count = line.count.max(count.saturating_mul(factor.into()));
                }
                for call in calls_from(calls, offset) {
                    let callee = Name::Text(callee_name(code, call).to_vec());
                    body.line(position_of(point)).targets.push((callee, call.count));
                }
            }
        }
        for call in calls {
            let callee = self.functions.body(None, &callee_name(code, call).into(), 0)?;
            increase(&mut self.functions.get(callee).head, call.count);
        }
        Ok(())
    }

    fn add_by_probes(
        &mut self,
        code: &SampledCode,
        table: &ProbeTable,
        instructions: &[(CodeOffset, u64)],
        calls: &[CountedCall],
        sampled: &HashSet<&[u8]>,
    ) -> Result<()> {
        // A stray probe alone would make a profile in which all other blocks of its function look cold.
        let is_counted = |probe: &&PlacedProbe| !probe.is_stray || sampled.contains(&**table.function_of(probe));
        let probes_at = |offset: CodeOffset| table.within(offset..offset.saturating_add(1)).iter().filter(is_counted);
        // A call whose probe was lost has the number 0. Its inlinee then stands as a function of its own.
        let mut bodies =
            FrameBodies::new(&table.frames, |call| (call.offset != 0).then(|| Position::new(call.offset, 0)));
        let first_probe_of =
            |offset| table.within(code.functions.containing(offset)?.offsets.clone()).iter().find(is_counted);
        for &(offset, count) in instructions {
            if count != 0 && first_probe_of(offset).is_some() {
                self.unplaced -= u128::from(count);
            }
            for probe in probes_at(offset) {
                let index = bodies.body_of(probe.point.frame, &mut self.functions)?;
                let body = self.functions.get(index);
                // The copies of a block each have its probe, so their counts add up.
                increase(&mut body.line(Position::new(probe.point.offset, probe.point.discriminator)).count, count);
                increase(&mut body.own_total, count);
                if probe.point.offset == ENTRY_PROBE {
                    increase(&mut body.head, count);
                }
            }
        }
        for call in calls {
            let Some(probe) = probes_at(call.source).find(|probe| probe.is_call) else { continue };
            // Probes know the callee by its name in the source, which a coroutine's parts and an alias do not have.
            let callee = first_probe_of(call.target)
                .filter(|probe| !probe.is_stray)
                .map(|probe| canonical_name(table.function_of(probe)));
            let callee = Name::Text(callee.unwrap_or_else(|| callee_name(code, call)).to_vec());
            let index = bodies.body_of(probe.point.frame, &mut self.functions)?;
            self.functions.get(index).line(Position::new(probe.point.offset, 0)).targets.push((callee, call.count));
        }
        Ok(())
    }
}

fn calls_from(calls: &[CountedCall], source: CodeOffset) -> impl Iterator<Item = &CountedCall> {
    calls[calls.partition_point(|call| call.source < source)..].iter().take_while(move |call| call.source == source)
}

fn callee_name<'a>(code: &'a SampledCode, call: &CountedCall) -> &'a [u8] {
    code.functions.containing(call.target).map_or(&[], |function| canonical_name(&function.name))
}

/// The body in the profile that each frame of a list stands for. Only the frames that are asked for get one.
struct FrameBodies<'a, PositionOf> {
    frames: &'a [InlineFrame],
    /// Where a call is in its caller, if that is known.
    position_of: PositionOf,
    bodies: HashMap<u32, BodyIndex>,
}

impl<'a, PositionOf: Fn(SourcePoint) -> Option<Position>> FrameBodies<'a, PositionOf> {
    fn new(frames: &'a [InlineFrame], position_of: PositionOf) -> Self {
        Self { frames, position_of, bodies: HashMap::new() }
    }

    fn body_of(&mut self, frame: u32, builder: &mut ProfileBuilder) -> Result<BodyIndex> {
        if let Some(&body) = self.bodies.get(&frame) {
            return Ok(body);
        }
        // The frame and those of its callers that have no body yet, innermost first.
        let mut chain = vec![frame];
        while let Some((caller, _)) = self.call_of(chain[chain.len() - 1])
            && !self.bodies.contains_key(&caller)
        {
            chain.push(caller);
        }
        for &link in chain.iter().rev() {
            let InlineFrame { name, checksum, .. } = &self.frames[link as usize];
            let call = self.call_of(link).map(|(caller, position)| (self.bodies[&caller], position));
            self.bodies.insert(link, builder.body(call, name, *checksum)?);
        }
        Ok(self.bodies[&frame])
    }

    fn call_of(&self, frame: u32) -> Option<(u32, Position)> {
        let call = self.frames[frame as usize].call?;
        Some((call.frame, (self.position_of)(call)?))
    }
}
