//! The result of a merge.

use hashbrown::HashSet;

use super::header::IndexedHeader;
use super::kind::Kind;
use super::packed::passes::{LoadedRecords, for_each_name};
use super::packed::record::{NamedRecords, Unpacker, cell_of};
use super::provenance::InputVersions;
use super::record::{Record, RecordRef};
use super::sections::ExtraSections;
use super::summary::{Summary, SummaryBuilder};
use super::target::{self, WriteTarget, first_version};
use super::traces::Trace;
use super::write::selection::{Format, Keep, OutputSelection, WriteOptions};
use super::write::{indexed, text};
use crate::codec::name_hash;
use crate::codec::summary::CUTOFFS;
use crate::diagnostic::{Deny, Remedy, Result, Warning, WarningKind};
use crate::edit::Fitted;
use crate::memprof;
use crate::profile::store::{Cells, LoadBuffer};
use crate::profile::{FileFormat, Release, Shape, ShapeInputs, refuse_to_erase, since};
use crate::system::{Output, Written};

/// A merged instrumentation profile, from [`Merger::finish`](super::Merger::finish).
///
/// What does not fit within the merge's memory limit is in temporary files, for as long as the profile lives.
pub struct Profile {
    pub(super) cells: Cells,
    pub(super) sections: ExtraSections,
    pub(super) has_uniformity: bool,
    pub(crate) warnings: Vec<Warning>,
    /// The name hashes of the functions that have a count at its ceiling.
    pub(super) overflowed: HashSet<u64>,
    pub(super) versions: InputVersions,
    pub(super) oldest_release: Release,
    /// The value of [`MergeRules::exact`](crate::MergeRules::exact) in its merge.
    pub(super) is_exact: bool,
    /// Whether every input was empty, as against a profile that edits have emptied.
    pub(super) has_no_data: bool,
    /// What `--for-program` did, if the profile has been fitted to a build.
    pub(crate) fitted: Option<Fitted>,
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

    /// The oldest LLVM release that could have made every input and can hold all of the result.
    ///
    /// Later releases read its output too, so it suits [`WriteOptions::release`] when the compiler is not known.
    pub fn oldest_release(&self) -> Release {
        self.oldest_release
    }

    /// The release that an indexed output is for unless [`WriteOptions::release`] names one, if the inputs decide that.
    ///
    /// They do if any was a raw or an indexed profile, so that the compiler that made them reads the result.
    pub fn default_release(&self) -> Option<Release> {
        (self.is_exact && self.versions.binary.is_some()).then_some(self.oldest_release)
    }

    /// A copy of every record, in an order that depends only on the inputs. Reading a temporary file back can fail.
    pub fn records(&self) -> impl Iterator<Item = Result<Record>> {
        self.cells.occupied().into_iter().flat_map(|cell| match self.records_in(cell, |_| true) {
            Ok(records) => records.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error)],
        })
    }

    /// The same as [`Self::records`].
    pub fn try_records(&self) -> impl Iterator<Item = Result<Record>> {
        self.records()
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

    fn records_in(&self, cell: usize, wanted: impl Fn(&NamedRecords<'_>) -> bool) -> Result<Vec<Record>> {
        let mut buffer = LoadBuffer::default();
        let mut unpacker = Unpacker::default();
        let mut names: Vec<_> = self.cells.load([cell], &mut buffer)?.names().filter(wanted).collect();
        names.sort_unstable_by_key(|name| (name.hash(), name.text()));
        Ok(names.iter().flat_map(NamedRecords::records).map(|record| unpacker.unpack(record).to_record()).collect())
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
        let bytes = self.cells.budget().largest_buffer() / 2;
        self.for_each_record(|record| {
            if counts(record) {
                builder.add(record);
                builder.histogram.limit_memory(bytes);
            }
        })?;
        if let Some(wanted) = builder.histogram.wanted_bins(cutoffs) {
            let mut exact = Vec::new();
            let is_counted = |record: &RecordRef<'_>| counts(record) && !record.is_pseudo();
            self.for_each_record(|record| {
                exact.extend(record.counts().filter(|&count| wanted.contains(count) && is_counted(record)))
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

    pub(crate) fn has_heap(&self) -> bool {
        self.sections.heap.is_some()
    }

    /// A copy of the heap data, if there is any. Reading a temporary file back can fail.
    pub fn heap(&self) -> Result<Option<memprof::Profile>> {
        self.sections.heap.as_ref().map(memprof::Profile::copy_of).transpose()
    }

    /// Writes the profile. Its warnings say what the output could not hold.
    pub fn write(&self, output: Output<'_>, options: &WriteOptions) -> Result<Written> {
        if self.has_no_data && self.is_exact {
            refuse_to_erase(&output, indexed_holds_counts)?;
        }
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

    fn target(&self, options: &WriteOptions) -> WriteTarget {
        let mut of_inputs =
            self.default_release().filter(|_| options.format == Format::Indexed && !options.is_lossless);
        if self.kind().contains(Kind::MEMPROF) {
            of_inputs = of_inputs.map(|release| release.max(Release::at_least(options.memprof.first_release())));
        }
        let usual = if self.has_uniformity { Release::NEWEST } else { Release::DEFAULT };
        let release = options.release.or(of_inputs).unwrap_or(usual);
        WriteTarget::new(release, options.previous_version, options.format == Format::Text)
    }

    fn selection<'a>(&'a self, options: &'a WriteOptions, keep: Option<Keep<'a>>) -> OutputSelection<'a> {
        OutputSelection { cells: &self.cells, sections: &self.sections, options, keep }
    }

    fn indexed_warnings(&self, options: &WriteOptions, target: WriteTarget) -> impl Iterator<Item = Warning> {
        let is_default =
            !options.is_lossless && options.release.is_none_or(|release| Some(release) == self.default_release());
        let producers = self.versions.newest_raw.and_then(target::raw_releases).filter(|_| is_default);
        let too_new = producers.filter(|releases| {
            since::indexed_version(*releases.end()) < target.version && *releases.end() < since::SHORT_HASHES
        });
        let too_new = too_new.map(|releases| {
            let newest = releases.end();
            let finding = format!(
                "the raw profiles come from LLVM {newest} or older, which cannot read this output for LLVM {}",
                target.release
            );
            Warning::new(WarningKind::Compatibility, finding).with_remedy(Remedy::ChooseRelease)
        });
        let names_lost = options.keep_vtable_names
            && target.version < first_version::VTABLE_NAMES
            && !self.sections.vtable_names.is_empty();
        let names_lost =
            names_lost.then(|| format!("dropped vtable names, which indexed version {} cannot hold", target.version));
        too_new.into_iter().chain(names_lost.map(|finding| Warning::new(WarningKind::DataDropped, finding)))
    }

    /// Calls `visit` with every record, in no fixed order.
    pub(crate) fn for_each_record(&self, mut visit: impl FnMut(&RecordRef<'_>)) -> Result<()> {
        let mut unpacker = Unpacker::default();
        for_each_name(&self.cells, |name| name.records().for_each(|record| visit(&unpacker.unpack(record))))
    }

    /// The same for each name of which some record passes `test`. Records that hold only zeros are not tested.
    pub(crate) fn for_each_record_of_names_that(
        &self,
        test: impl Fn(&RecordRef<'_>) -> bool,
        mut visit: impl FnMut(&RecordRef<'_>),
    ) -> Result<()> {
        let mut unpacker = Unpacker::default();
        for_each_name(&self.cells, |name| {
            let mut candidates = name.records().filter(|record| !record.is_idle() || record.has_extras());
            if candidates.any(|record| test(&unpacker.unpack(record))) {
                name.records().for_each(|record| visit(&unpacker.unpack(record)));
            }
        })
    }

    /// Calls `visit` with the shape of every record, and with how many records of the inputs were added up in it.
    pub(crate) fn for_each_shape(&self, mut visit: impl FnMut(Shape, ShapeInputs)) -> Result<()> {
        let mut unpacker = Unpacker::default();
        for_each_name(&self.cells, |name| {
            for record in name.records() {
                let arrival = record.arrival();
                let inputs = ShapeInputs { count: arrival.times.into(), first: arrival.origin.input };
                visit(unpacker.unpack(record).shape(), inputs);
            }
        })
    }

    pub(crate) fn unless_denied(self, deny: Deny) -> Result<Self> {
        deny.check(&self.warnings).map(|()| self)
    }
}

/// Whether `file` has records or heap data, if it is an indexed profile whose header can be read.
fn indexed_holds_counts(file: &[u8], _: FileFormat) -> Option<bool> {
    let header = IndexedHeader::read(file).ok()?;
    Some(header.names != 0 || header.kind.contains(Kind::MEMPROF))
}

impl std::fmt::Debug for Profile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Profile").field("kind", &self.kind()).field("warnings", &self.warnings).finish_non_exhaustive()
    }
}
