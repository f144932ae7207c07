//! Fitting a finished profile to a new instrumented build.

use std::borrow::Cow;

use hashbrown::HashSet;

use super::conclude::unite_namesakes;
use super::renaming::{rename_in_traces, rename_records, rename_values};
use crate::binary::{CountedFunctions, Fit, Fitting, FunctionTable, NameMatcher, NameMatches, NameSources};
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::edit::Fitted;
use crate::instr::kind::Kind;
use crate::instr::packed::passes::{LoadedRecords, for_each_name, names_with_hashes};
use crate::instr::packed::record::{PackRecords, PackedRecord, Unpacker};
use crate::instr::profile::Profile;
use crate::instr::provenance::short_hash;
use crate::instr::record::is_context_sensitive;
use crate::profile::MergeRules;
use crate::profile::store::{Cells, Loaded, Packer};

/// The number of builds is counted only up to this, which is more than any real profile comes from.
const MOST_BUILDS: usize = 1 << 12;

/// How the structural hashes of a profile compare with those of a build.
#[derive(Clone, Copy)]
enum HashKind {
    /// Clang 22 and later put shortened hashes into a build, and still understand a profile of whole ones.
    FrontEnd { is_short: bool },
    /// A build has the hashes from either before or after inlining, and a profile may have both.
    Ir { is_context_sensitive: bool },
}

impl HashKind {
    fn of(profile: Kind, build: &CountedFunctions) -> Result<Self> {
        if build.is_empty() {
            return Err(Error::usage(
                "the program to fit has no profile counters, so it has neither the names nor the hashes of this \
                 profile; name a build that is instrumented as the profiled one was",
            ));
        }
        if let Some((_, built)) = build.version_word.and_then(|word| Kind::split_version_word(word).ok())
            && built.is_front_end() != profile.is_front_end()
        {
            let [ours, theirs] = [profile, built].map(|kind| if kind.is_front_end() { "front-end" } else { "IR" });
            let cause = format_args!(
                "the counts are from {ours} instrumentation and the program to fit has {theirs}, whose hashes differ"
            );
            return Err(Error::new(ErrorKind::Incompatible, cause));
        }
        let mut hashes = build.table.shapes();
        Ok(if profile.is_front_end() {
            Self::FrontEnd { is_short: hashes.all(|hash| hash == short_hash(hash)) }
        } else {
            Self::Ir { is_context_sensitive: hashes.any(is_context_sensitive) }
        })
    }

    /// The hash that the build has for this function if it is unchanged, or `None` if the build's hashes are of another
    /// stage.
    fn shape_of(self, record: PackedRecord<'_>) -> Option<u64> {
        let hash = record.hash();
        match self {
            Self::FrontEnd { is_short } => Some(if is_short { short_hash(hash) } else { hash }),
            Self::Ir { is_context_sensitive: of_build } => (is_context_sensitive(hash) == of_build).then_some(hash),
        }
    }
}

impl Profile {
    /// Renames the functions that the build knows by other names, and drops the hashes that its own have replaced.
    pub(crate) fn fit_to(mut self, fitting: &Fitting, sums_heap_contexts: bool) -> Result<Self> {
        let rules = MergeRules { exact: self.is_exact, ..MergeRules::default() };
        let mut fitted = Fitted::default();
        if let Some(heap) = self.sections.heap.take() {
            let functions = heap.functions();
            let names = names_with_hashes(&self.cells, &functions, |_| true)?;
            let functions = functions.into_iter().map(|guid| (guid, names.get(&guid).map(Vec::as_slice)));
            let result;
            (result, fitted) = heap.fit_to(fitting, functions, &rules, sums_heap_contexts)?;
            self.sections.heap = result.data;
            self.warnings.extend(result.warnings);
        }
        // Counts and allocated bytes cannot be added together, so for a profile with both, the shares are those of its
        // counts.
        if self.cells.records() != 0 {
            fitted = self.fit_records(fitting, &rules)?;
        }
        Ok(Self { fitted: Some(fitted), ..self })
    }

    fn fit_records(&mut self, fitting: &Fitting, rules: &MergeRules) -> Result<Fitted> {
        let build = &fitting.build.counted.table;
        let hashes = HashKind::of(self.kind(), &fitting.build.counted)?;
        let matches = match_names(&self.cells, fitting, hashes)?;
        let fit = |record: PackedRecord<'_>| matches.fit(record.name_hash(), hashes.shape_of(record));
        let parts = self.cells.scan(<(Fitted, Unpacker)>::default, |(fitted, unpacker), cell| {
            for record in cell.records().filter(|record| !record.is_idle()) {
                fitted.add(fit(record), unpacker.unpack(record).total());
            }
            Ok(())
        })?;

        // Taking the cells lets each be freed as soon as it has been rewritten.
        let cells = self.cells.take();
        let (cells, _) = rename_records(cells, |record| match fit(record) {
            Fit::Renamed(new) => build.name(new).map(Cow::Borrowed),
            Fit::AsItIs | Fit::Reshaped | Fit::Gone => None,
        })?;
        let (cells, warnings) = unite_namesakes(cells, rules)?;
        self.warnings.extend(warnings);
        let renames = matches.into_renames();
        self.cells = rename_values(drop_replaced_hashes(cells, build, hashes)?, &renames)?;
        rename_in_traces(&mut self.sections.traces, &renames);
        Ok(parts.into_iter().map(|(fitted, _)| fitted).sum())
    }
}

fn match_names<'a>(cells: &Cells, fitting: &'a Fitting, hashes: HashKind) -> Result<NameMatches<'a>> {
    let mut matcher = NameMatcher::new(&fitting.build.counted.table);
    // A raw profile lists every function of its build, so only an input of another build brings new names.
    let mut first_inputs = HashSet::new();
    for_each_name(cells, |name| {
        for record in name.records() {
            matcher.add(name.hash(), Some(name.text()), hashes.shape_of(record));
            if first_inputs.len() < MOST_BUILDS {
                first_inputs.insert(record.arrival().origin.input);
            }
        }
    })?;
    let inputs = if fitting.is_sum_of_sums { fitting.inputs } else { first_inputs.len() };
    Ok(matcher.finish(NameSources { inputs, always_has_main: true }))
}

/// Drops the other records of each function that has one with the build's hash. They have been counted as lost.
fn drop_replaced_hashes(cells: Cells, build: &FunctionTable, hashes: HashKind) -> Result<Cells> {
    let is_current = |record: PackedRecord<'_>| build.has_shape(record.name_hash(), hashes.shape_of(record)?);
    let rewrite_cell = |(): &mut (), _, cell: &Loaded<'_>, packer: &mut Packer| {
        for name in cell.names() {
            let has_current = name.records().any(|record| is_current(record) == Some(true));
            for record in name.records().filter(|&record| !has_current || is_current(record) != Some(false)) {
                packer.copy_record(record);
            }
        }
        Ok(packer.len() != cell.bytes())
    };
    cells.rewrite(|| (), rewrite_cell).map(|(cells, _)| cells)
}
