//! One dump, checked: the layout of its program and the counts of its run.

use std::sync::Arc;

use super::context::{ProgramSize, ReadContext};
use super::counts::{CounterPages, MAX_RAW_COUNT, RunCounts};
use super::dump::{Dump, Machine};
use super::known::KnownProgram;
use super::layout::{DROPPED, DumpLayout};
use super::targets::{CallTargets, Vtables};
use super::unit::UnitRecall;
use super::{counts, known, targets};
use crate::binary::Lightweight;
use crate::codec::Cursor;
use crate::diagnostic::{Fault, Result, Warning};
use crate::instr::values::ValueKind;

pub(in crate::instr) struct CheckedDump<'a> {
    pub layout: Arc<DumpLayout>,
    /// The remembered program that has this very layout, if there is one.
    pub program: Option<Arc<KnownProgram>>,
    pub counts: RunCounts<'a>,
    /// Once records are being forgotten: the units of names that are still held, each after its last record.
    last_uses: Option<Vec<(usize, usize)>>,
}

impl<'a> CheckedDump<'a> {
    /// Checks the sections of a dump. It gives nothing if the dump is too large to be held, and must be streamed.
    pub(super) fn read<M: Machine>(
        dump: &Dump<'a>,
        value_bytes: usize,
        context: ReadContext<'_>,
        warnings: &mut Vec<Warning>,
    ) -> Result<Option<Self>> {
        // A dump that needs its program is never streamed, since the program's records are in memory already.
        let must_hold = dump.is_lightweight() || context.binaries.correlates();
        let is_converted = M::is_big_endian() || dump.counter_size() == 1;
        // Values are held as entries, and then once more for each record.
        let count_bytes = 3 * value_bytes + if is_converted { dump.widened_counter_bytes() } else { 0 };
        if let Some(room) = context.room
            && !must_hold
            && !room.allows(count_bytes.max(dump.stored_bytes()))
        {
            return Ok(None);
        }
        let hold = |bytes| match context.room {
            Some(room) if must_hold => room.hold(bytes).map(|()| true),
            Some(room) => room.try_hold(bytes),
            None => Ok(true),
        };

        // The sums of a program have no place for uniform counters, and GPU programs are small.
        let recall = context.recall.filter(|_| dump.uniform_counters.is_empty());
        let candidates = recall.map(|recall| recall.programs(known::fingerprint::<M>(dump)));
        let serves = |program: &&Arc<KnownProgram>| {
            program.matches::<M>(dump) && !needs_correlation(dump, &program.layout, context)
        };
        let mut program = candidates.iter().flat_map(|candidates| &candidates.programs).find(serves).cloned();
        if !hold(count_bytes + if program.is_some() { 0 } else { DumpLayout::bytes_for(dump) })? {
            return Ok(None);
        }
        let mut layout = match &program {
            Some(program) => Arc::clone(&program.layout),
            None => Arc::new(read_layout::<M>(dump, context, warnings)?),
        };
        if let (None, Some(recall), Some(candidates)) = (&program, recall, &candidates) {
            let known = KnownProgram::bytes_for(dump) + layout.bytes();
            let size = ProgramSize { known, counts: dump.widened_counter_bytes() + dump.bitmap.len() };
            program = recall.offer(candidates, size, &|| KnownProgram::new::<M>(dump, Arc::clone(&layout)));
        }

        let counts = RunCounts::read::<M>(
            dump,
            &layout,
            if program.is_some() { CounterPages::Keep } else { CounterPages::Release },
        )?;
        if counts.bound > MAX_RAW_COUNT {
            let dropped = context.wild.apply(dump, &layout, &counts.counters, warnings)?;
            if !dropped.is_empty() {
                layout = Arc::new(layout.without(&dropped));
                program = None;
            }
        }
        Ok(Some(Self { layout, program, counts, last_uses: None }))
    }

    /// Reads the value data that follows the sections of `dump`.
    pub(super) fn read_values<M: Machine>(&mut self, dump: &Dump<'_>, cursor: &mut Cursor<'_>) -> Result<()> {
        let mut values = Vec::new();
        for &(function, sites) in &self.layout.with_sites {
            let before = values.len();
            counts::read_value_block::<M>(cursor, function, sites, &mut values)?;
            if function == DROPPED {
                values.truncate(before);
            }
        }
        if values.iter().any(|entry| entry.site.is(ValueKind::CallTarget)) {
            match self.program.as_ref().and_then(|program| program.call_targets::<M>(dump)) {
                Some((targets, shift)) => targets.resolve(&mut values, shift),
                None => CallTargets::new(targets::addresses::<M>(dump.data.rest(), &dump.fields).collect())
                    .resolve(&mut values, 0),
            }
        }
        if values.iter().any(|entry| entry.site.is(ValueKind::Vtable)) {
            Vtables::new::<M>(dump).resolve(&mut values);
        }
        self.counts.set_values(values);
        Ok(())
    }

    /// Frees the names of the records before `end`, which are not going to be asked for again. The names of a large
    /// dump take as much as its packed records, which can then have their memory.
    pub fn forget_before(&mut self, end: usize) {
        let Some(layout) = Arc::get_mut(&mut self.layout) else { return };
        let last_uses = self.last_uses.get_or_insert_with(|| {
            let mut last_uses: Vec<_> = (0..layout.names.units()).map(|unit| (0, unit)).collect();
            for (index, function) in layout.functions.iter().enumerate() {
                last_uses[function.name.unit as usize].0 = index;
            }
            last_uses.sort_unstable_by(|a, b| b.cmp(a));
            last_uses
        });
        while let Some((_, unit)) = last_uses.pop_if(|(last_use, _)| *last_use < end) {
            layout.names.forget(unit);
        }
    }
}

/// Whether counts of this run would be lost without the records in its program.
fn needs_correlation(dump: &Dump<'_>, layout: &DumpLayout, context: ReadContext<'_>) -> bool {
    !layout.is_correlated
        && (dump.is_lightweight() || (context.binaries.correlates() && layout.orphans.have_counts(dump)))
}

fn read_layout<M: Machine>(
    dump: &Dump<'_>,
    context: ReadContext<'_>,
    warnings: &mut Vec<Warning>,
) -> Result<DumpLayout> {
    let layout = DumpLayout::read::<M>(dump, context.recall.map(|recall| recall as &dyn UnitRecall))?;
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
