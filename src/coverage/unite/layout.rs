//! The regions of one body, flattened, and repaired where Clang's mapping would give wrong counts.

use std::ops::Range;

use hashbrown::{HashMap, HashSet};

use crate::coverage::count::Count;
use crate::coverage::instance::Instance;
use crate::coverage::mapping::{Counter, Mapping, Position, Region, RegionKind, Span};
use crate::coverage::segments::{self, Boundary};

/// The most `if constexpr` arms that are repaired in one body. Each costs a pass, and a damaged mapping may have many.
const MOST_REPAIRED_ARMS: usize = 64;

/// A region, and the slot that has its count.
#[derive(Clone, Copy)]
struct SlottedRegion {
    region: Region,
    slot: u32,
}

/// The regions with one span, of which there is nearly always one.
pub(super) struct LayoutRegion {
    pub span: Span,
    pub kind: RegionKind,
    pub counter: Counter,
    /// A range of [`BodyLayout::slots`].
    slots: Range<usize>,
}

/// Which region is the innermost at each point of a body.
pub(super) struct BodyLayout {
    /// The regions, in [`nesting_order`](segments::nesting_order). None is empty.
    pub regions: Vec<LayoutRegion>,
    pub boundaries: Vec<Boundary>,
    slots: Vec<u32>,
}

impl BodyLayout {
    pub fn new(mapping: &Mapping, file_id: u32) -> Self {
        let slots = mapping.regions_in(file_id);
        let mut slotted: Vec<_> =
            slots.map(|slot| SlottedRegion { region: mapping.regions[slot], slot: slot as u32 }).collect();
        drop_empty_regions(&mut slotted);
        repair_constexpr_arms(&mut slotted);
        slotted.sort_by_key(|it| segments::nesting_order(it.region.span, it.region.kind));

        let mut regions = Vec::with_capacity(slotted.len());
        let mut slots = Vec::with_capacity(slotted.len());
        for same_span in slotted.chunk_by(|left, right| left.region.span == right.region.span) {
            let Region { span, kind, counter, .. } = same_span[0].region;
            let first_slot = slots.len();
            slots.extend(same_span.iter().filter(|it| it.region.kind == kind).map(|it| it.slot));
            regions.push(LayoutRegion { span, kind, counter, slots: first_slot..slots.len() });
        }
        let outlines: Vec<_> = regions.iter().map(|region| (region.span, region.kind)).collect();
        Self { boundaries: segments::flatten(&outlines), regions, slots }
    }

    /// The count of the region with this index in one instance.
    pub fn count(&self, region: usize, instance: Instance<'_>) -> Count {
        let slots = &self.slots[self.regions[region].slots.clone()];
        slots.iter().map(|&slot| instance.count_at(slot as usize)).fold(Count::ZERO, Count::max)
    }
}

/// From the start of the first code of a body to the end of its last.
pub(super) fn extent(mapping: &Mapping, file_id: u32) -> Option<Span> {
    let regions = mapping.regions[mapping.regions_in(file_id)].iter();
    let spans = regions.filter(|region| region.kind.holds_code()).map(|region| region.span);
    spans.reduce(|all, span| Span { start: all.start.min(span.start), end: all.end.max(span.end) })
}

/// Removes the regions of no width, which Clang writes around macros and which cover no code.
///
/// Two kinds get a width of one column instead. One skips an empty line. The other is all that Clang writes for a
/// statement that is a macro of a system header, and starts where the gap before the statement ends.
fn drop_empty_regions(slotted: &mut Vec<SlottedRegion>) {
    if !slotted.iter().any(|it| it.region.span.is_empty()) {
        return;
    }
    let wide = || slotted.iter().map(|it| it.region).filter(|region| !region.span.is_empty());
    let starts: HashSet<_> = wide().map(|region| region.span.start).collect();
    let gaps = wide().filter(|region| region.kind == RegionKind::Gap && !starts.contains(&region.span.end));
    let gap_ends: HashSet<_> = gaps.map(|gap| (gap.span.end, gap.counter)).collect();
    slotted.retain_mut(|SlottedRegion { region, .. }| {
        let is_statement = region.kind == RegionKind::Code && gap_ends.contains(&(region.span.start, region.counter));
        let is_empty_line = region.kind == RegionKind::Skipped && region.span.start.column == 1;
        if region.span.is_empty() && (is_statement || is_empty_line) {
            region.span.end.column = region.span.end.column.saturating_add(1);
        }
        !region.span.is_empty()
    });
}

/// After an arm of `if constexpr` that returns, Clang writes a gap but no region for the code that follows. That code
/// would get the count from before the `if`, so this adds the region.
fn repair_constexpr_arms(slotted: &mut Vec<SlottedRegion>) {
    let has_kind = |kind| slotted.iter().any(|it| it.region.kind == kind);
    if !has_kind(RegionKind::Skipped) || !has_kind(RegionKind::Gap) {
        return;
    }
    let ends = RegionEnds::new(slotted);
    let gaps = (0..slotted.len()).filter(|&index| slotted[index].region.kind == RegionKind::Gap);
    let exits = gaps.filter_map(|gap| Some((gap, ends.exit_of_arm(slotted, gap)?)));
    for (gap, exit) in exits.take(MOST_REPAIRED_ARMS).collect::<Vec<_>>() {
        let gap_span = slotted[gap].region.span;
        let exit = slotted[exit];
        let around =
            slotted.iter().filter(|it| it.region.kind == RegionKind::Code && it.region.span.contains(gap_span));
        let Some(outer) = around.map(|it| it.region).max_by_key(|region| region.span.start) else { continue };
        let rest = Span { start: gap_span.end, end: outer.span.end };
        // A region with another counter, such as that of the next `case`, shows that Clang has followed the flow.
        let starts_anew = |it: &SlottedRegion| it.region.span.start == rest.start && it.region.counter != outer.counter;
        if slotted.iter().any(|it| it.region.kind.holds_code() && starts_anew(it)) {
            continue;
        }
        // Counters of the profile are right as they are. Clang derived the others from the count before the `if`.
        let never_exits = exit.region.counter == Counter::Zero;
        for inner in slotted.iter_mut().filter(|it| rest.contains(it.region.span)) {
            let is_derived = matches!(inner.region.counter, Counter::Expression(_));
            if inner.region.counter == outer.counter || (never_exits && is_derived) {
                inner.slot = exit.slot;
            }
        }
        if !rest.is_empty() {
            slotted.push(SlottedRegion { region: Region { span: rest, ..outer }, slot: exit.slot });
        }
    }
}

/// The regions of a body, by where they end.
struct RegionEnds {
    /// The indices of the regions of code that end at each place.
    code_by_end: HashMap<Position, Vec<usize>>,
    /// The start of the skipped region that ends at each place.
    skipped_by_end: HashMap<Position, Position>,
}

impl RegionEnds {
    fn new(slotted: &[SlottedRegion]) -> Self {
        let mut ends = Self { code_by_end: HashMap::new(), skipped_by_end: HashMap::new() };
        for (index, SlottedRegion { region, .. }) in slotted.iter().enumerate() {
            if region.kind.holds_code() {
                ends.code_by_end.entry(region.span.end).or_default().push(index);
            } else if region.kind == RegionKind::Skipped {
                ends.skipped_by_end.insert(region.span.end, region.span.start);
            }
        }
        ends
    }

    /// If `gap` follows an `if constexpr`, the index of the region that counts how often control left that statement.
    fn exit_of_arm(&self, slotted: &[SlottedRegion], gap: usize) -> Option<usize> {
        let Region { span, counter, .. } = slotted[gap].region;
        // The gap starts after the semicolon of an arm that has no braces.
        let before_semicolon = Position { column: span.start.column.saturating_sub(1), ..span.start };
        let mut ending: Vec<usize> = Vec::new();
        for end in [span.start, before_semicolon] {
            let before_discarded_arm = self.skipped_by_end.get(&end);
            for end in [Some(&end), before_discarded_arm].into_iter().flatten() {
                ending.extend(self.code_by_end.get(end).into_iter().flatten());
            }
        }
        // Clang skips `if constexpr (...)` up to the arm that it keeps. Comments and `#if` are skipped in whole lines.
        let is_arm = |index: usize| self.skipped_by_end.contains_key(&slotted[index].region.span.start);
        if !ending.iter().any(|&index| is_arm(index)) {
            return None;
        }
        // Clang forgets the gap's count once another statement follows the `return`. That statement has the count.
        let last_in_arm = ending.into_iter().max_by_key(|&index| slotted[index].region.span.start)?;
        Some(if counter != Counter::Zero || is_arm(last_in_arm) { gap } else { last_in_arm })
    }
}
