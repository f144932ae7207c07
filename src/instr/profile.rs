//! The result of a merge.

use hashbrown::{HashMap, HashSet};

use super::indexed::{Summary, SummaryBuilder};
use super::kind::Kind;
use super::record::{Record, RecordRef};
use super::sections::Sections;
use super::selection::{Format, Keep, Selection, WriteOptions};
use super::store::{Cells, Name, Unpacker, cell_of};
use super::target::{self, Target, since};
use super::traces::Trace;
use super::{indexed, text};
use crate::codec::name_hash;
use crate::codec::summary::CUTOFFS;
use crate::diagnostic::{Deny, Remedy, Result, Warning, WarningKind, Warnings};
use crate::memprof;
use crate::profile::{Release, Shape};
use crate::system::{Output, Written};

/// A merged instrumentation profile, from [`Merger::finish`](super::Merger::finish).
///
/// What does not fit within the merge's memory limit is in temporary files, for as long as the profile lives.
pub struct Profile {
    pub(super) cells: Cells,
    pub(super) sections: Sections,
    pub(super) has_uniformity: bool,
    pub(super) warnings: Vec<Warning>,
    /// The newest version among the raw inputs.
    pub(super) raw_version: Option<u32>,
    /// The oldest release that writes the encodings of all inputs.
    pub(super) oldest_input: Option<Release>,
}

impl Profile {
    /// What the merge survived: conflicts, overflows and the like, in input order.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// How the programs were instrumented.
    pub fn kind(&self) -> Kind {
        self.sections.kind
    }

    /// A copy of every record, in an order that depends only on the inputs.
    ///
    /// # Panics
    ///
    /// If the system fails to read a temporary file back. [`Self::try_records`] returns that as an error.
    pub fn records(&self) -> impl Iterator<Item = Record> {
        self.try_records().map(|record| record.unwrap_or_else(|error| panic!("{error}")))
    }

    /// The same, for a profile that may be larger than its memory limit.
    pub fn try_records(&self) -> impl Iterator<Item = Result<Record>> {
        self.cells.occupied().into_iter().flat_map(|cell| {
            let (records, error) =
                self.records_in(cell, |_| true).map_or_else(|error| (Vec::new(), Some(error)), |all| (all, None));
            records.into_iter().map(Ok).chain(error.map(Err))
        })
    }

    /// The records of a function, one for each structural hash; none if it is not in the profile.
    ///
    /// ```
    /// # let mut merger = profweld::instr::Merger::new(Default::default());
    /// # merger.add_bytes("run", b"main\n7\n2\n10\n4\n", 1)?;
    /// # let profile = merger.finish()?;
    /// assert_eq!(profile.lookup("main")?[0].counters, [10, 4]);
    /// assert!(profile.lookup("other")?.is_empty());
    /// # Ok::<(), profweld::Error>(())
    /// ```
    pub fn lookup(&self, name: impl AsRef<[u8]>) -> Result<Vec<Record>> {
        let hash = name_hash(name.as_ref());
        let name = name.as_ref();
        self.records_in(cell_of(hash), |other| other.hash() == hash && other.text() == name)
    }

    fn records_in(&self, cell: usize, wanted: impl Fn(&Name<'_>) -> bool) -> Result<Vec<Record>> {
        let mut buffer = Vec::new();
        let mut unpacker = Unpacker::default();
        let mut names: Vec<_> = self.cells.load([cell].into_iter(), &mut buffer)?.names().filter(wanted).collect();
        names.sort_unstable_by_key(|name| (name.hash(), name.text()));
        Ok(names.iter().flat_map(Name::records).map(|record| unpacker.unpack(record).to_record()).collect())
    }

    /// The summary that an indexed profile would store. Records from after inlining have one of their own, and are
    /// left out.
    ///
    /// ```
    /// # let mut merger = profweld::instr::Merger::new(Default::default());
    /// # merger.add_bytes("run", b"main\n7\n2\n10\n4\n", 1)?;
    /// # let profile = merger.finish()?;
    /// let summary = profile.summary()?;
    /// assert_eq!((summary.functions, summary.total, summary.max), (1, 14, 10));
    /// # Ok::<(), profweld::Error>(())
    /// ```
    pub fn summary(&self) -> Result<Summary> {
        self.summary_of(&CUTOFFS, |record| !record.is_context_sensitive())
    }

    pub(super) fn summary_of(&self, cutoffs: &[u64], counts: impl Fn(&RecordRef<'_>) -> bool) -> Result<Summary> {
        let mut builder = SummaryBuilder::default();
        let bytes = self.cells.memory().spilling_share(crate::system::Share::NAMES);
        self.for_each_record(|record| {
            if counts(record) {
                builder.add(record);
                builder.histogram.bound(bytes);
            }
        })?;
        if let Some(wanted) = builder.histogram.wanted_bins(cutoffs) {
            let mut exact = Vec::new();
            let is_counted = |record: &RecordRef<'_>| counts(record) && !record.is_pseudo();
            self.for_each_record(|record| {
                exact.extend(record.counts().filter(|&count| wanted.hold(count) && is_counted(record)))
            })?;
            builder.histogram.refine(exact);
        }
        Ok(builder.finish(cutoffs))
    }

    /// The build ids of the programs, sorted.
    pub fn binary_ids(&self) -> impl Iterator<Item = &[u8]> {
        self.sections.binary_ids.iter().map(Vec::as_slice)
    }

    /// The sample of temporal traces.
    pub fn traces(&self) -> &[Trace] {
        &self.sections.traces.traces
    }

    /// How many runs that sample was drawn from.
    pub fn traces_seen(&self) -> u64 {
        self.sections.traces.stream_size
    }

    /// The names of vtables, sorted.
    pub fn vtable_names(&self) -> impl Iterator<Item = &[u8]> {
        self.sections.vtable_names.iter().map(Vec::as_slice)
    }

    /// A copy of the heap data, if there is any.
    pub fn heap(&self) -> Option<memprof::Profile> {
        self.sections.memprof.profile()
    }

    /// Writes the profile. Its warnings say what the output could not hold.
    pub fn write(&self, output: Output<'_>, options: &WriteOptions) -> Result<Written> {
        let target = self.target(options);
        let selection = self.selection(options, None);
        let filtered = selection.filtered()?;
        let mut written = match options.format {
            Format::Indexed => indexed::write(&selection, target, output),
            Format::Text => text::write(&selection, target, output),
        }?;
        written.filtered = filtered;
        if !target.is_text {
            written.warnings.extend(self.indexed_warnings(options, target));
        }
        Ok(written)
    }

    /// The size of the output if it held only the names that `keep` chooses.
    pub(super) fn size_with(&self, options: &WriteOptions, keep: Keep<'_>) -> Result<u64> {
        let target = self.target(options);
        let selection = self.selection(options, Some(keep));
        match options.format {
            Format::Indexed => indexed::size(&selection, target),
            Format::Text => {
                text::write(&selection, target, Output::stream(std::io::sink())).map(|written| written.size)
            }
        }
    }

    fn target(&self, options: &WriteOptions) -> Target {
        let release = options.release.unwrap_or(if self.has_uniformity { Release::NEWEST } else { Release::DEFAULT });
        Target::new(release, options.previous_version, options.format == Format::Text)
    }

    fn selection<'a>(&'a self, options: &'a WriteOptions, keep: Option<Keep<'a>>) -> Selection<'a> {
        Selection { cells: &self.cells, sections: &self.sections, options, keep }
    }

    fn indexed_warnings(&self, options: &WriteOptions, target: Target) -> impl Iterator<Item = Warning> {
        let producers = self.raw_version.and_then(target::raw_releases).filter(|_| options.release.is_none());
        let too_new = producers
            .filter(|releases| target::indexed_version(*releases.end()) < target.version && *releases.end() < 22);
        let too_new = too_new.map(|releases| {
            let newest = releases.end();
            let finding = format!(
                "the raw profiles come from LLVM {newest} or older, which cannot read this output for LLVM {}",
                target.release
            );
            Warning::new(WarningKind::Compatibility, finding).with_remedy(Remedy::ChooseRelease)
        });
        let names_lost =
            options.keep_vtable_names && target.version < since::VTABLE_NAMES && !self.sections.vtable_names.is_empty();
        let names_lost =
            names_lost.then(|| format!("dropped vtable names, which indexed version {} cannot hold", target.version));
        too_new.into_iter().chain(names_lost.map(|finding| Warning::new(WarningKind::DataDropped, finding)))
    }

    /// Calls `visit` with every record, in no fixed order.
    pub(crate) fn for_each_record(&self, mut visit: impl FnMut(&RecordRef<'_>)) -> Result<()> {
        let mut unpacker = Unpacker::default();
        self.cells.for_each_name(|name| name.records().for_each(|record| visit(&unpacker.unpack(record))))
    }

    /// The same for each name of which some record passes `test`. Records that hold only zeros are not tested.
    pub(crate) fn for_each_record_of_names_that(
        &self,
        test: impl Fn(&RecordRef<'_>) -> bool,
        mut visit: impl FnMut(&RecordRef<'_>),
    ) -> Result<()> {
        let mut unpacker = Unpacker::default();
        self.cells.for_each_name(|name| {
            let mut candidates = name.records().filter(|record| !record.is_idle() || record.has_extras());
            if candidates.any(|record| test(&unpacker.unpack(record))) {
                name.records().for_each(|record| visit(&unpacker.unpack(record)));
            }
        })
    }

    pub(crate) fn for_each_shape(&self, mut visit: impl FnMut(Shape)) -> Result<()> {
        self.for_each_record(|record| visit(record.shape()))
    }

    pub(crate) fn unless_denied(self, deny: Deny) -> Result<Self> {
        deny.check(&self.warnings).map(|()| self)
    }

    /// The name hashes of the functions that have a count at its ceiling.
    pub(crate) fn overflowed_functions(&self) -> HashSet<u64> {
        let overflows = self.warnings.iter().filter(|warning| warning.kind() == WarningKind::Overflow);
        overflows.filter_map(Warning::function).map(|name| name_hash(name.as_bytes())).collect()
    }

    /// Sums are made in any order, so the input at which one overflowed is a matter of chance. This takes the blame from
    /// the `traced` warnings of a merge in input order, and blames no input where there are none.
    pub(crate) fn blame_overflows(&mut self, traced: &[Warning]) {
        let is_overflow = |warning: &Warning| warning.kind() == WarningKind::Overflow && warning.function().is_some();
        let traced: HashMap<_, _> =
            traced.iter().filter(|warning| is_overflow(warning)).map(|warning| (warning.function(), warning)).collect();
        let mut warnings = Warnings::default();
        warnings.extend(self.warnings.iter().map(|warning| match traced.get(&warning.function()) {
            _ if !is_overflow(warning) => warning.clone(),
            Some(&traced) => traced.clone(),
            None => warning.clone().without_file().at_order(u64::MAX).repeated(1),
        }));
        self.warnings = warnings.into_vec();
    }
}

impl std::fmt::Debug for Profile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Profile").field("kind", &self.kind()).field("warnings", &self.warnings).finish_non_exhaustive()
    }
}
