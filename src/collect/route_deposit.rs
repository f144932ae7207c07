//! Adding a batch's files to one route. It works on a copy of the route, so that several can be worked on at once.

use std::collections::BTreeMap;

use super::calendar::{Calendar, Moment};
use super::fold::{BatchSource, Folded, fold};
use super::ledger::FileLedger;
use super::plan::TimeSlot;
use super::programs::ProgramWatch;
use super::shape_lists::{self, MergedInputs};
use super::state::manifest::{Period, Route, StoredFile, StoredSegment};
use super::state::shapes::{Appearance, HourCount};
use super::state::{Damage, Drafts};
use super::store::RouteStore;
use super::window::union;
use super::{isolate, screen, sum};
use crate::diagnostic::{Error, ErrorKind, Result, Warning};
use crate::fleet::{Options, Profile};
use crate::ingest::Ingest;
use crate::profile::{Release, Variant};

/// What all routes of a batch share.
#[derive(Clone, Copy)]
pub(super) struct DepositContext<'a> {
    pub store: &'a RouteStore,
    pub options: &'a Options,
    pub calendar: &'a Calendar,
    pub drafts: &'a Drafts,
}

/// A route as it will be once the batch is committed.
#[derive(Default)]
pub(super) struct RouteDeposit {
    pub route: Route,
    pub ledger: FileLedger,
    /// The files whose period is past the retention, so that they reach no output.
    pub expired: Vec<usize>,
    /// The files of its segments that compaction found damaged.
    pub damage: Vec<Damage>,
    pub warnings: Vec<Warning>,
    /// The failures of compaction, which hold up no file.
    pub failures: Vec<Error>,
    /// The check for unrelated programs, which runs only in a state without routes.
    pub programs: Option<ProgramWatch>,
}

/// Some sources of one time slot, merged.
#[derive(Default)]
struct MergedSources {
    ledger: FileLedger,
    /// Their sum, or `None` if every input was left out.
    segment: Option<StoredSegment>,
    /// The list of their shapes, or `None` if they have no shapes that could conflict.
    shapes: Option<StoredFile>,
    /// The date of the latest sound file.
    latest: Moment,
    release: Option<Release>,
    has_binary_inputs: bool,
}

/// The sources of one merge, in its order.
struct SlotInputs<'a> {
    sources: &'a [BatchSource],
    ingest: Ingest,
    hour: HourCount,
    context: DepositContext<'a>,
}

impl MergedInputs for SlotInputs<'_> {
    fn hour(&self) -> HourCount {
        self.hour
    }

    fn origin(&self, order: u64) -> (Appearance, Option<usize>) {
        // The arrival number has the index in the batch in its low bits, and the number of the batch above them.
        const PLACE_BITS: u32 = 20;
        let index = self.ingest.operand_at(order, self.sources.len());
        let time = self.context.calendar.time_of(self.sources[index].modified);
        let arrival = self.context.store.manifest().generation << PLACE_BITS | index.min((1 << PLACE_BITS) - 1) as u64;
        (Appearance { time, arrival }, Some(index))
    }

    fn name(&self, index: usize) -> String {
        self.sources[index].name()
    }
}

impl RouteDeposit {
    pub fn add_all(&mut self, slots: &BTreeMap<TimeSlot, Vec<BatchSource>>, context: DepositContext<'_>) -> Result<()> {
        let mut panicked = FileLedger::default();
        for (slot, sources) in slots {
            isolate::in_parts(sources, &mut panicked, &mut |sources| {
                let merged = self.merge(slot, sources.to_vec(), context)?;
                self.append(slot, sources, merged, context);
                Ok(())
            })?;
        }
        self.ledger.absorb(panicked);
        Ok(())
    }

    /// Whether a file or a compaction has failed for lack of memory.
    pub fn lacked_memory(&self) -> bool {
        let postponed = self.ledger.fates.values().filter_map(|fate| fate.postponed.as_ref());
        postponed.chain(&self.failures).any(|error| error.kind() == ErrorKind::OutOfMemory)
    }

    /// Merges the sources of one slot into drafts. It changes no count of the route, so a failure needs no undoing.
    fn merge(
        &mut self,
        slot: &TimeSlot,
        mut sources: Vec<BatchSource>,
        context: DepositContext<'_>,
    ) -> Result<MergedSources> {
        let DepositContext { store, calendar, drafts, .. } = context;
        let options = Options { measure_shares: true, ..screen::without_denial(context.options) };
        let (known, is_in_output) = self.required_variant(slot, context);
        let mut refused = FileLedger::default();
        if screen::is_needed(context.options) {
            let result = if is_in_output { store.sum(&self.route, calendar)?.profile } else { None };
            sources = screen::screen(context.options, result, known, sources, drafts, &mut refused)?;
        }
        if sources.is_empty() {
            return Ok(MergedSources { ledger: refused, ..MergedSources::default() });
        }
        let Folded { sum, mut ledger, mut variant, examples } = fold(&options, None, known, &sources)?;
        let mut by_shape = sum.finish_by_shape()?;
        if let Some(programs) = &mut self.programs {
            programs.compare(&options, &examples, &sources, &by_shape[0], &self.route)?;
        }
        // Files are merged in the order of their names. If shapes conflict, they are merged again in the order of their
        // dates, which decides which shape appeared later.
        if by_shape.len() > 1 && !sources.is_sorted_by_key(|source| source.modified) {
            sources.sort_by_key(|source| source.modified);
            by_shape.clear();
            let again = fold(&options, None, union(known, variant), &sources)?;
            by_shape = again.sum.finish_by_shape()?;
            ledger = again.ledger;
            variant = again.variant;
        }
        let mut segment = None;
        if ledger.report.merged + ledger.report.empty > 0 {
            segment = Some(sum::store(&by_shape, variant, drafts, &mut ledger.report.warnings)?);
        }
        let sound = sources.iter().filter(|source| ledger.is_sound(source.file));
        let latest = sound.map(|source| calendar.time_of(source.modified)).max().unwrap_or_default();
        let hour = HourCount { latest: latest.seconds(), inputs: ledger.report.merged };
        let inputs = SlotInputs { sources: &sources, ingest: options.ingest(), hour, context };
        let shapes = shape_lists::of_merge(&by_shape, &inputs, &store.budget, drafts)?;
        let release = by_shape.iter().filter(|_| variant.is_some()).map(Profile::oldest_release).max();
        let has_binary_inputs = release.is_some() && by_shape[0].default_release().is_some();
        ledger.absorb(refused);
        Ok(MergedSources { ledger, segment, shapes, latest, release, has_binary_inputs })
    }

    /// The variant that the files of a slot must be compatible with, and whether the output will hold them.
    ///
    /// Only the periods that they will be added to matter. So a route accepts another kind of profile once the old kind
    /// has left the window.
    fn required_variant(&self, slot: &TimeSlot, context: DepositContext<'_>) -> (Option<Variant>, bool) {
        let of_period = self.route.period(slot.period).and_then(Period::variant);
        if !context.calendar.includes(slot.start) {
            return (of_period, false);
        }
        (union(of_period, context.store.window(&self.route, context.calendar).variant), true)
    }

    fn append(&mut self, slot: &TimeSlot, sources: &[BatchSource], merged: MergedSources, context: DepositContext<'_>) {
        let DepositContext { store, calendar, drafts, .. } = context;
        let MergedSources { ledger, segment, shapes, latest, release, has_binary_inputs } = merged;
        if let Some(segment) = segment {
            self.route.count_builds(&ledger.report.build_ids, calendar.now);
            let period = self.route.period_mut(slot.period);
            period.latest = period.latest.max(latest);
            period.count_inputs(&ledger.report);
            period.has_binary_inputs |= has_binary_inputs;
            period.release = period.release.max(release.map(Release::major));
            period.shapes.extend(shapes);
            period.segments.push(segment);
            if calendar.has_expired(period.latest) {
                self.expired.extend(sources.iter().map(|source| source.file));
            }
            let compact = || {
                self.damage.extend(store.segments.compact(period, drafts, &mut self.warnings)?);
                shape_lists::compact(period, drafts)
            };
            match isolate::without_panic(compact) {
                Ok(damage) => self.damage.extend(damage),
                Err(error) => self.failures.push(error.context("cannot join segments")),
            }
        }
        self.ledger.absorb(ledger);
    }
}
