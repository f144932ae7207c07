//! The flags that say how a profile is read for a question about it.

use std::path::{Path, PathBuf};

use crate::binary::ProgramFunctions;
use crate::cli::flags::OutputFlag;
use crate::cli::report::{LoadingFlag, Remedies, refuse_to_overwrite};
use crate::cli::{binary_flags, messages};
use crate::diagnostic::{Printable, Remedy, Result};
use crate::inspect::explain::{Breakdown, BreakdownOptions};
use crate::inspect::report::{NameSearch, ReportSubject};

pub(super) const REMEDIES: Remedies = Remedies(&[
    Remedy::RaiseInflatedSize,
    Remedy::NameProgram,
    Remedy::NameProfiledBinary,
    Remedy::AddProfiledBinary,
    Remedy::NameFunctions,
    Remedy::FitToProgram,
]);

#[derive(clap::Args)]
pub(super) struct CountFlags {
    /// Use the context-sensitive counts of an IR profile
    #[arg(long)]
    cs: bool,

    /// Use the heap data of a profile that also has counters
    #[arg(long)]
    memory: bool,

    #[command(flatten)]
    binaries: binary_flags::BinaryFlags,
}

#[derive(clap::Args)]
pub(in crate::cli) struct NamesFlag {
    /// A program that has the names of functions known only by MD5 (repeatable)
    #[arg(long, value_name = "FILE")]
    program: Vec<PathBuf>,
}

impl NamesFlag {
    pub fn is_given(&self) -> bool {
        !self.program.is_empty()
    }

    /// Adds to `reading` the function names in these programs, and in the programs of its heap profiles.
    pub fn add_to(&self, reading: BreakdownOptions) -> Result<BreakdownOptions> {
        let profiled = reading.binaries.profiled_with_names();
        Ok(BreakdownOptions {
            programs: ProgramFunctions::read(&Vec::from_iter(self.program.iter().chain(profiled)))?,
            ..reading
        })
    }
}

impl CountFlags {
    pub fn reading(&self) -> Result<BreakdownOptions> {
        Ok(BreakdownOptions {
            subject: self.memory.then_some(ReportSubject::Memory),
            context_sensitive: self.cs,
            binaries: self.binaries.open()?,
            ..BreakdownOptions::default()
        })
    }
}

/// All the flags for reading one or two profiles.
#[derive(clap::Args)]
pub(super) struct BreakdownFlags {
    #[command(flatten)]
    loading: LoadingFlag,

    #[command(flatten)]
    names: NamesFlag,

    #[command(flatten)]
    reading: CountFlags,
}

impl BreakdownFlags {
    pub fn reader<'a>(&'a self, output: &'a OutputFlag) -> Result<BreakdownReader<'a>> {
        Ok(BreakdownReader { loading: &self.loading, reading: self.names.add_to(self.reading.reading()?)?, output })
    }
}

/// Reads profiles for a report, and prints their warnings.
pub(super) struct BreakdownReader<'a> {
    loading: &'a LoadingFlag,
    pub reading: BreakdownOptions,
    /// The output of the report, which must not overwrite any profile that is read.
    output: &'a OutputFlag,
}

impl BreakdownReader<'_> {
    pub fn one(&self, path: &Path) -> Result<Breakdown> {
        self.read(path).inspect(|profile| REMEDIES.warn(profile.warnings.iter().cloned()))
    }

    /// Reads two profiles in parallel.
    pub fn two(&self, first: &Path, second: &Path) -> Result<[Breakdown; 2]> {
        let (first, second) = rayon::join(|| self.read(first), || self.read(second));
        let both = [first?, second?];
        REMEDIES.warn(both.iter().flat_map(|profile| profile.warnings.iter().cloned()));
        Ok(both)
    }

    fn read(&self, path: &Path) -> Result<Breakdown> {
        refuse_to_overwrite(path, self.output)?;
        self.loading.loading().with_profile(path, |input| Breakdown::read(input, &self.reading))
    }
}

/// Says that a pattern has chosen nothing. `which` narrows the functions that it was tried on.
pub(in crate::cli) fn warn_of_no_match(pattern: &NameSearch, which: &str) {
    let pattern = Printable::name(pattern.source());
    messages::warning(format_args!("no function {which} matches '{pattern}', by its mangled or its demangled name"));
}
