//! Profiled programs: finding them by build id, and reading their sections and DWARF.
//!
//! Two kinds of profile make sense only beside the program that wrote them: raw heap profiles,
//! whose stacks are bare addresses, and lightweight raw profiles, which hold only counters.
//!
//! ```no_run
//! use profweld::binary::{Binaries, Correlate, Sources};
//!
//! let mut sources = Sources::default();
//! sources.correlate = Some(Correlate::Binary);
//! sources.correlated_binaries.push("server.unstripped".into());
//! let binaries = Binaries::open(&sources)?; // for `instr::MergeOptions::binaries`
//! # Ok::<(), profweld::Error>(())
//! ```

mod architecture;
mod compression;
pub(crate) mod container;
mod correlation;
mod correlator;
#[cfg(feature = "debuginfod")]
mod debuginfod;
#[cfg(not(feature = "debuginfod"))]
#[path = "no_debuginfod.rs"]
mod debuginfod;
mod dwarf;
mod finder;
mod functions;
mod heap_programs;
mod macho;
mod names;
mod probes;
mod program;
mod pseudo_probes;
mod records;
pub(crate) mod sampled;
mod sources;
mod symbolize;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use architecture::Architecture;
pub(crate) use correlation::{CorrelatedFunction, Correlation, Lightweight};
use correlator::Correlator;
pub(crate) use finder::Finder;
pub(crate) use functions::{
    CodeFunctions, CountedFunctions, CounterDescription, DescribedCounters, Fit, Fitting, FunctionTable, NameMatcher,
    NameMatches, NameSources, NewNames, ProgramFunctions,
};
use heap_programs::HeapPrograms;
pub(crate) use names::canonical_name;
pub(crate) use program::Program;
pub use sources::{Correlate, Sources};
pub(crate) use symbolize::{Profiled, SourceFrame, SymbolLane};

use crate::diagnostic::{Error, Fault, Remedy, Result};

/// The programs that profiles came from. The default has none.
///
/// Each is read when a profile first needs it, and only once for this value and all its clones.
#[derive(Clone, Default)]
pub struct Binaries(Arc<Programs>);

#[derive(Default)]
struct Programs {
    sources: Sources,
    profiled: Vec<Arc<Profiled>>,
    /// Present if programs are looked for by build id.
    heap_programs: Option<HeapPrograms>,
    correlator: Option<Correlator>,
    /// Whether a lightweight profile may be read without its program.
    optional: bool,
}

impl Binaries {
    /// Checks the files that `sources` names, and notes their build ids.
    pub fn open(sources: &Sources) -> Result<Self> {
        if sources.correlate.is_none() && !sources.correlated_binaries.is_empty() {
            return Err(Error::usage(
                "the programs of lightweight profiles are of no use without a kind of correlation",
            ));
        }
        let profiled = sources.profiled_binaries.iter().map(|path| Profiled::open(path).map(Arc::new));
        let profiled = profiled.collect::<Result<_>>()?;
        let searches = sources.debuginfod || !sources.debug_directories.is_empty();
        let finder = searches.then(|| Finder::new(&sources.debug_directories, sources.debuginfod).map(Arc::new));
        let finder = finder.transpose()?;
        let correlator = sources.correlate.map(|kind| Correlator::new(kind, sources, finder.clone())).transpose()?;
        let heap_programs = finder.map(HeapPrograms::new);
        Ok(Self(Arc::new(Programs { sources: sources.clone(), profiled, heap_programs, correlator, optional: false })))
    }

    /// No programs, and a lightweight profile is read as if it had no functions, in place of being an error.
    pub(crate) fn optional() -> Self {
        Self(Arc::new(Programs { optional: true, ..Programs::default() }))
    }

    pub(crate) fn correlates(&self) -> bool {
        self.0.correlator.is_some()
    }

    /// Lets a long run try again for programs that could not be found or read.
    pub(crate) fn forget_failures(&self) {
        if let Some(correlator) = &self.0.correlator {
            correlator.forget_failures();
        }
        if let Some(heap_programs) = &self.0.heap_programs {
            heap_programs.forget_failures();
        }
    }

    /// The programs that were named for correlation, and that no profile has needed so far.
    pub(crate) fn unused_for_correlation(&self) -> impl Iterator<Item = &Path> {
        self.0.correlator.iter().flat_map(Correlator::unused)
    }

    /// The programs for perf recordings. Each call reads them anew, so that their memory is freed after each merge.
    pub(crate) fn sampled(&self) -> Result<sampled::SampledPrograms> {
        sampled::SampledPrograms::new(&self.0.sources)
    }

    /// The programs that were named for heap profiles.
    pub(crate) fn profiled(&self) -> &[Arc<Profiled>] {
        &self.0.profiled
    }

    /// The paths of the named programs that have symbols or debug info, and so can list their functions.
    pub(crate) fn profiled_with_names(&self) -> impl Iterator<Item = &PathBuf> {
        self.0.profiled.iter().filter(|program| !program.is_stripped).map(|program| &program.path)
    }

    /// The same, with the programs that have been found for heap profiles or are found now by these build ids.
    pub(crate) fn earlier_programs(&self, build_ids: &[Vec<u8>]) -> Result<Vec<PathBuf>> {
        let mut paths: Vec<_> = self.profiled_with_names().cloned().collect();
        if let Some(heap_programs) = &self.0.heap_programs {
            build_ids.iter().try_for_each(|build_id| heap_programs.library(build_id).map(drop))?;
            paths.extend(heap_programs.found_paths());
        }
        Ok(paths)
    }

    /// Whether a raw heap profile has any way to find its program.
    pub(crate) fn symbolizes(&self) -> bool {
        !self.0.profiled.is_empty() || self.0.heap_programs.is_some()
    }

    /// The named or found programs among the modules of a process, of which the first is its executable.
    pub(crate) fn programs_of_process(&self, build_ids: &[&[u8]]) -> Result<Vec<Arc<Profiled>>> {
        let mut programs: Vec<Arc<Profiled>> = Vec::new();
        let has = |programs: &[Arc<Profiled>], build_id: &[u8]| programs.iter().any(|known| known.build_id == build_id);
        for named in &self.0.profiled {
            if build_ids.contains(&&named.build_id[..]) && !has(&programs, &named.build_id) {
                programs.push(Arc::clone(named));
            }
        }
        if programs.is_empty()
            && let Some(named) = self.0.profiled.iter().find(|named| named.build_id.is_empty())
        {
            let cause = "No build id found in binary; link it with -Wl,--build-id";
            return Err(Error::unsupported(cause).context(named.path.display()).with_fault(Fault::Unsuited));
        }
        let Some(heap_programs) = &self.0.heap_programs else { return Ok(programs) };
        for (index, build_id) in build_ids.iter().enumerate() {
            if index == 0 && programs.is_empty() {
                programs.push(heap_programs.program(build_id)?);
            } else if !has(&programs, build_id) {
                programs.extend(heap_programs.library(build_id)?);
            }
        }
        Ok(programs)
    }

    /// The functions of the program that wrote `profile`; the same `Arc` for the same program.
    pub(crate) fn correlate(&self, profile: &Lightweight<'_>) -> Result<Arc<Correlation>> {
        match &self.0.correlator {
            Some(correlator) => correlator.correlate(profile),
            None if self.0.optional => Ok(Arc::new(Correlation { functions: Vec::new(), warnings: Vec::new() })),
            None => Err(profile.needs_program(None).with_remedy(Remedy::NameProgram)),
        }
    }
}

impl fmt::Debug for Binaries {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut summary = f.debug_struct("Binaries");
        summary.field("profiled", &self.profiled().len()).field("correlates", &self.0.correlator.is_some()).finish()
    }
}
