//! The flags that all three commands take, and the steps that they share.

use std::io::Write;
use std::mem::ManuallyDrop;
use std::process::ExitCode;

use rayon::prelude::*;

use super::comparison::{Comparison, ComparisonFlags};
use super::demangler::DemanglerFlags;
use super::filters::FunctionFilterFlags;
use super::gates::{GateFlags, GateVerdict};
use super::objects::{self, ObjectFlags};
use super::output_flags::StyleFlags;
use super::profiles::ProfileFlags;
use super::selection::SourceFlags;
use crate::cli::advice::Advised;
use crate::cli::flags::{OutputFlag, ThreadsFlag};
use crate::cli::messages;
use crate::cli::report::refuse_to_overwrite;
use crate::coverage::{Coverage, DisplayOptions, Report, Tracefile};
use crate::diagnostic::Result;

#[derive(clap::Args)]
pub(super) struct CommonFlags {
    #[command(flatten)]
    objects: ObjectFlags,
    #[command(flatten)]
    pub profiles: ProfileFlags,
    #[command(flatten)]
    pub sources: SourceFlags,
    #[command(flatten)]
    functions: FunctionFilterFlags,
    #[command(flatten)]
    comparison: ComparisonFlags,
    #[command(flatten)]
    pub gates: GateFlags,
    #[command(flatten)]
    pub style: StyleFlags,
    #[command(flatten)]
    pub demangler: DemanglerFlags,
    #[command(flatten)]
    threads: ThreadsFlag,
    /// Print the objects, and stop
    #[arg(long, hide_short_help = true)]
    dump_collected_objects: bool,
    /// Print the source files that were named, and stop
    #[arg(long, hide_short_help = true)]
    dump_collected_paths: bool,
    /// Print what llvm-cov prints for debugging
    #[arg(long, hide_short_help = true)]
    dump: bool,
}

impl CommonFlags {
    /// Loads the coverage and calls `work`, unless a flag only asks what the inputs are.
    pub fn with_coverage(&self, work: impl FnOnce(&mut Coverage, &Comparison) -> Result<ExitCode>) -> Result<ExitCode> {
        self.profiles.check(self.objects.paths().next().is_some())?;
        let objects = self.objects.objects(!self.profiles.add.is_empty())?;
        if self.dump_collected_objects {
            return print_paths(objects::program_paths(&objects)?.into_iter());
        }
        self.demangler.check()?;
        let filter = self.functions.filter()?;
        let mut options = self.sources.options(self.objects.options())?;
        if self.dump_collected_paths {
            return print_paths(options.sources.named_files().filter_map(|path| std::path::absolute(path).ok()));
        }
        self.threads.start()?;
        let comparison = self.comparison.read(self.sources.root.as_deref())?;
        let tracefiles: Vec<_> = self.profiles.add.par_iter().map(Tracefile::open).collect();
        options.tracefiles = tracefiles.into_iter().collect::<Result<_>>()?;
        let counts = self.profiles.counts(&objects, &options)?;
        let coverage = Coverage::load(&objects, &counts, &options).map_err(|error| self.objects.explain(error))?;
        drop(counts);
        // The process is about to end, which frees the coverage faster than dropping it does.
        let mut coverage = ManuallyDrop::new(coverage);
        for note in coverage.notes() {
            messages::note(Advised(note, note.remedy()));
        }
        self.objects.print_mismatches(coverage.mismatches());
        if self.dump {
            objects::dump_mismatches(coverage.mismatches());
        }
        if let Some(filter) = filter {
            coverage.retain_functions(|name, summary| filter.keeps(name, summary));
            if coverage.files().all(|file| file.summary().functions.total == 0) {
                messages::warning("no function passes the filters; --name and its like match mangled names");
            }
        }
        let comparison = comparison.apply_to(&coverage);
        work(&mut coverage, &comparison)
    }

    pub fn display_options(&self, is_for_standard_output: bool) -> DisplayOptions {
        DisplayOptions { trace: self.dump, ..self.style.options(is_for_standard_output) }
    }

    pub fn dump_groups(&self, report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
        if self.dump { Ok(out.write_all(&report.describe_groups())?) } else { Ok(()) }
    }

    /// Fails before any work is done if the output cannot be written, or would replace an input.
    pub fn check_output(&self, output: &OutputFlag) -> Result<()> {
        let profiles = self.profiles.instr_profile.iter().chain(&self.profiles.add);
        for input in self.objects.paths().chain(profiles).chain(&self.comparison.baseline).chain(&self.comparison.patch)
        {
            refuse_to_overwrite(input, output)?;
        }
        output.open().check()
    }
}

/// Prints the findings after the output, and gives the exit status. A closed output pipe does not hide a failed gate.
pub(super) fn finish(report: &Report<'_>, printed: Result<()>, verdict: GateVerdict) -> Result<ExitCode> {
    match printed {
        Err(error) if error.io_kind() != Some(std::io::ErrorKind::BrokenPipe) => return Err(error),
        _ => messages::warnings(&report.warnings()),
    }
    Ok(verdict.print())
}

fn print_paths(paths: impl Iterator<Item = std::path::PathBuf>) -> Result<ExitCode> {
    let mut out = std::io::stdout().lock();
    for path in paths {
        out.write_all(&[path.as_os_str().as_encoded_bytes(), b"\n"].concat())?;
    }
    Ok(ExitCode::SUCCESS)
}
