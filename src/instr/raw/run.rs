//! One dump, checked: the layout of its program and the counts of its run.

use std::ops::Range;
use std::sync::Arc;

use super::context::Context;
use super::counts::{self, Counts, MAX_RAW_COUNT, Pages};
use super::dump::{Dump, Machine};
use super::layout::Layout;
use super::programs::Program;
use super::skeleton::{self, Skeleton};
use super::sums::USUAL_SUMS;
use super::targets::{self, Functions};
use crate::binary::Lightweight;
use crate::codec::Cursor;
use crate::diagnostic::{Fault, Result, Warning};
use crate::instr::contents::RecordSet;
use crate::instr::origin::Source;
use crate::instr::record::{Extras, RecordRef};
use crate::instr::values::{Entry, ValueKind};

pub(super) struct Run<'a> {
    pub layout: Arc<Layout>,
    program: Option<Arc<Program>>,
    counts: Counts<'a>,
    /// Once records are being forgotten: the units of names that are still held, each after its last record.
    last_uses: Option<Vec<(usize, usize)>>,
}

impl<'a> Run<'a> {
    /// Checks the sections of a dump.
    pub fn read<M: Machine>(dump: &Dump<'a>, context: Context<'_>, warnings: &mut Vec<Warning>) -> Result<Self> {
        let (mut layout, mut program) = find_layout::<M>(dump, context, warnings)?;
        let counts = Counts::read::<M>(dump, &layout, if program.is_some() { Pages::Keep } else { Pages::Release })?;
        if counts.bound > MAX_RAW_COUNT {
            let dropped = context.wild.apply(dump, &layout, &counts.counters, warnings)?;
            if !dropped.is_empty() {
                layout = Arc::new(layout.without(&dropped));
                program = None;
            }
        }
        Ok(Self { layout, program, counts, last_uses: None })
    }

    /// Reads the value data that follows the sections of `dump`.
    pub fn read_values<M: Machine>(&mut self, dump: &Dump<'_>, cursor: &mut Cursor<'_>) -> Result<()> {
        let mut values = counts::read_values::<M>(cursor, &self.layout)?;
        resolve_targets::<M>(dump, self.program.as_deref(), &mut values);
        self.counts.set_values(values);
        Ok(())
    }
}

impl RecordSet for Run<'_> {
    fn len(&self) -> usize {
        self.layout.functions.len()
    }

    fn records<'s>(&'s self, range: Range<usize>, scratch: &'s mut Vec<Extras>) -> Vec<RecordRef<'s>> {
        self.counts.records(&self.layout, range, scratch)
    }

    fn total(&self) -> u128 {
        self.counts.total(&self.layout)
    }

    fn add_to_program(&self, source: Source<'_>) -> bool {
        self.program.as_ref().is_some_and(|program| program.sums.add(&self.counts, source))
    }

    fn add_to_units<'s>(
        &'s self,
        range: Range<usize>,
        source: Source<'_>,
        scratch: &'s mut Vec<Extras>,
    ) -> Vec<RecordRef<'s>> {
        self.counts.records(
            &self.layout,
            self.counts.add_to_units(&self.layout, range, source).iter().copied(),
            scratch,
        )
    }

    /// The names of a large dump take as much as its packed records, which can then have their memory.
    fn forget_before(&mut self, end: usize) {
        let Some(layout) = Arc::get_mut(&mut self.layout) else { return };
        let last_uses = self.last_uses.get_or_insert_with(|| {
            let mut last_uses: Vec<_> = (0..layout.names.units()).map(|unit| (0, unit)).collect();
            (0..).zip(&layout.functions).for_each(|(index, function)| last_uses[function.name.unit as usize].0 = index);
            last_uses.sort_unstable_by(|a, b| b.cmp(a));
            last_uses
        });
        while let Some((_, unit)) = last_uses.pop_if(|(last_use, _)| *last_use < end) {
            layout.names.forget(unit);
        }
    }
}

/// The layout of a dump, and its program if that is, or now becomes, a kept one.
fn find_layout<M: Machine>(
    dump: &Dump<'_>,
    context: Context<'_>,
    warnings: &mut Vec<Warning>,
) -> Result<(Arc<Layout>, Option<Arc<Program>>)> {
    // The sums of a program have no place for uniform counters, and GPU programs are small.
    let Some(caches) = context.caches.filter(|_| dump.uniform_counters.is_empty()) else {
        return Ok((Arc::new(read_layout::<M>(dump, context, warnings)?), None));
    };
    let fingerprint = skeleton::fingerprint::<M>(dump);
    let sighting = caches.programs.sight(fingerprint);
    let serves = |program: &&Arc<Program>| {
        program.skeleton.matches::<M>(dump) && !needs_correlation(dump, &program.sums.layout, context)
    };
    if let Some(program) = sighting.candidates.iter().find(serves) {
        return Ok((Arc::clone(&program.sums.layout), Some(Arc::clone(program))));
    }
    let layout = Arc::new(read_layout::<M>(dump, context, warnings)?);
    let sum_bytes = 8 * (dump.counters.rest().len() / dump.counter_size() as usize) + dump.bitmap.len();
    let bytes = Skeleton::bytes_for(dump) + layout.bytes() + USUAL_SUMS * sum_bytes;
    let make = || Program { skeleton: Skeleton::new::<M>(dump), sums: caches.new_sums(&layout, sum_bytes) };
    let program = caches.programs.keep(fingerprint, &sighting, bytes, make);
    Ok((layout, program))
}

/// Whether counts of this run would be lost without the records in its program.
fn needs_correlation(dump: &Dump<'_>, layout: &Layout, context: Context<'_>) -> bool {
    !layout.is_correlated
        && (dump.is_lightweight() || (context.binaries.correlates() && layout.orphans.have_counts(dump)))
}

fn read_layout<M: Machine>(dump: &Dump<'_>, context: Context<'_>, warnings: &mut Vec<Warning>) -> Result<Layout> {
    let converted_counters =
        if M::is_big_endian() || dump.counter_size() == 1 { 8 / dump.counter_size() as usize } else { 0 };
    (context.reserve)(Layout::bytes_for(dump) + converted_counters * dump.counters.rest().len())?;
    let layout = Layout::read::<M>(dump, context.caches.map(|caches| &caches.units))?;
    let is_needed = needs_correlation(dump, &layout, context);
    // Objects that did not run this time have records too, so the program is worth a look even then.
    let may_help = context.binaries.correlates() && !layout.orphans.is_empty();
    if !(is_needed || may_help) {
        return Ok(layout);
    }
    let program = context.binaries.correlate(&Lightweight {
        build_ids: &dump.binary_ids,
        version: dump.version,
        counter_bytes: dump.counters.rest().len() as u64,
        bitmap_bytes: dump.bitmap.len() as u64,
        has_records: !dump.data.is_empty(),
    });
    match program {
        Ok(program) => {
            warnings.extend_from_slice(&program.warnings);
            layout.correlate(dump, &program)
        }
        Err(error) if is_needed || error.fault() == Fault::System => Err(error),
        Err(_) => Ok(layout),
    }
}

fn resolve_targets<M: Machine>(dump: &Dump<'_>, program: Option<&Program>, values: &mut [Entry]) {
    if values.iter().any(|entry| entry.site.is(ValueKind::CallTarget)) {
        match program.and_then(|program| program.skeleton.functions::<M>(dump)) {
            Some((functions, shift)) => functions.resolve(values, shift),
            None => Functions::new::<M>(dump.data.rest(), &dump.fields).resolve(values, 0),
        }
    }
    targets::resolve_vtables::<M>(dump, values);
}
