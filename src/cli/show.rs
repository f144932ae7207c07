//! `profweld show`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::explain::reading::{NamesFlag, warn_of_no_match};
use super::flags::{self, DiscriminatorFlags, OutputFlag, ThreadsFlag};
use super::messages;
use super::report::{LoadingFlag, Remedies, is_terminal, print_names, refuse_to_overwrite, report_on};
use crate::binary::{self, Binaries, DescribedCounters};
use crate::diagnostic::{Error, Remedy, Result};
use crate::inspect::explain::export::{ExportedStacks, write_folded, write_pprof};
use crate::inspect::explain::{Breakdown, BreakdownOptions};
use crate::inspect::report::{NameSearch, ReportSubject, Spelling};
use crate::inspect::show::{ShowFormat, ShowOptions, show, show_debug_info};
use crate::inspect::{HotRule, SampleReading};

const REMEDIES: Remedies = Remedies(&[
    Remedy::RaiseInflatedSize,
    Remedy::NameProfiledBinary,
    Remedy::AddProfiledBinary,
    Remedy::NameFunctions,
]);

const EXAMPLES: &str = "\
Examples:
  profweld show --topn=10 --demangle app.profdata
  profweld show --function=parse --counts --ic-targets app.profdata
  profweld show --all-functions --show-format=json app.profdata
  profweld show --show-format=folded app.afdo | inferno-flamegraph > app.svg
  profweld show --memory --profiled-binary=app memprof.profraw";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct ShowArgs {
    /// The profile, or - for standard input
    #[arg(value_name = "PROFILE")]
    profile: Option<PathBuf>,

    #[command(flatten)]
    output: OutputFlag,

    /// Read an instrumentation profile [default: detect the kind]
    #[arg(long, group = "kind")]
    instr: bool,

    /// Read a sample profile
    #[arg(long, group = "kind")]
    sample: bool,

    /// Read a MemProf heap profile
    #[arg(long, group = "kind")]
    memory: bool,

    /// Form of the output
    #[arg(long, value_name = "FORMAT", default_value = "text", value_parser = ["text", "json", "yaml", "folded", "pprof"])]
    show_format: String,

    /// The same as --show-format=json
    #[arg(long, hide_short_help = true)]
    json: bool,

    /// Describe every function
    #[arg(long)]
    all_functions: bool,

    /// Describe functions whose name contains NAME (sample: is NAME)
    #[arg(long, value_name = "NAME")]
    function: Option<OsString>,

    /// Print C++ and Rust names readably
    #[arg(long)]
    demangle: bool,

    /// List the N functions with the largest counts
    #[arg(long, value_name = "N", default_value = "0", hide_default_value = true, value_parser = flags::number::<usize>)]
    topn: usize,

    /// List the hot functions
    #[arg(long)]
    hot_func_list: bool,

    /// Print how the counts are distributed
    #[arg(long)]
    detailed_summary: bool,

    #[command(flatten)]
    hot: HotFlags,

    #[command(flatten)]
    threads: ThreadsFlag,

    #[command(flatten)]
    loading: LoadingFlag,

    #[command(flatten)]
    instr_flags: ShowInstrFlags,

    #[command(flatten)]
    sample_flags: ShowSampleFlags,

    #[command(flatten)]
    program_flags: ShowProgramFlags,

    #[command(flatten)]
    names: NamesFlag,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Instrumentation profiles")]
struct ShowInstrFlags {
    /// Print the counters of the described functions
    #[arg(long)]
    counts: bool,

    /// Print their indirect call targets
    #[arg(long)]
    ic_targets: bool,

    /// Print their sizes of memcpy and the like
    #[arg(long)]
    memop_sizes: bool,

    /// Print their vtables
    #[arg(long)]
    show_vtables: bool,

    /// Print them as records of a text profile
    #[arg(long)]
    text: bool,

    /// Only list the functions that ran
    #[arg(long)]
    covered: bool,

    /// Use the context-sensitive counts
    #[arg(long)]
    showcs: bool,

    /// Leave out functions whose counts are all below N
    #[arg(long, value_name = "N", default_value = "0", hide_default_value = true, value_parser = flags::number::<u64>)]
    value_cutoff: u64,

    /// List only the functions below --value-cutoff
    #[arg(long)]
    list_below_cutoff: bool,

    /// Shares of the total for --detailed-summary, in millionths
    #[arg(long, value_name = "N,...", value_delimiter = ',', value_parser = flags::number::<u32>)]
    detailed_summary_cutoffs: Vec<u32>,

    /// Print the build ids of the profiled programs
    #[arg(long)]
    binary_ids: bool,

    /// Print the version of the format
    #[arg(long)]
    profile_version: bool,

    /// Print the temporal traces
    #[arg(long)]
    temporal_profile_traces: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Sample profiles")]
struct ShowSampleFlags {
    /// Print the list of symbols in the profiled program
    #[arg(long)]
    show_prof_sym_list: bool,

    /// Only print the sections of an extbinary profile
    #[arg(long)]
    show_sec_info_only: bool,

    #[command(flatten)]
    reading: SampleReadingFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Sample profiles")]
pub(super) struct SampleReadingFlags {
    /// With =false, the summary of a text profile counts each context on its own
    #[arg(long, value_name = "BOOL", value_parser = flags::boolean, hide_short_help = true)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    profile_summary_contextless: Option<bool>,

    #[command(flatten)]
    discriminators: DiscriminatorFlags,
}

impl SampleReadingFlags {
    pub fn options(&self) -> SampleReading {
        let summarize_contexts = self.profile_summary_contextless == Some(false);
        SampleReading { options: self.discriminators.options(), summarize_contexts }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Profiled programs")]
struct ShowProgramFlags {
    /// The program of a perf recording or a raw heap profile
    #[arg(long, value_name = "FILE")]
    profiled_binary: Vec<PathBuf>,

    /// Describe the profile metadata in the debug info of FILE
    #[arg(long, value_name = "FILE")]
    debug_info: Option<PathBuf>,

    /// Most warnings about debug info; 0 for no limit
    #[arg(long, hide_short_help = true, value_name = "N", default_value = "5", value_parser = flags::number::<u32>)]
    max_debug_info_correlation_warnings: u32,
}

#[derive(clap::Args)]
pub(super) struct HotFlags {
    /// Hot counts make up N millionths of the total [default: 990000]
    #[arg(long, hide_short_help = true, value_name = "N", value_parser = flags::number::<u64>)]
    profile_summary_cutoff_hot: Option<u64>,

    /// Counts of at least N are hot
    #[arg(long, hide_short_help = true, value_name = "N", value_parser = flags::number::<u64>)]
    profile_summary_hot_count: Option<u64>,
}

impl HotFlags {
    pub fn rule(&self) -> HotRule {
        let by_count = self.profile_summary_hot_count.map(HotRule::AtLeast);
        by_count.or(self.profile_summary_cutoff_hot.map(HotRule::Cutoff)).unwrap_or_default()
    }
}

/// The formats that hold stacks for other tools.
#[derive(Clone, Copy, PartialEq, Eq)]
enum StackFormat {
    Folded,
    Pprof,
}

impl ShowArgs {
    fn format(&self) -> ShowFormat {
        match &*self.show_format {
            _ if self.json => ShowFormat::Json,
            "json" => ShowFormat::Json,
            "yaml" => ShowFormat::Yaml,
            _ => ShowFormat::Text,
        }
    }

    fn options(&self) -> Result<ShowOptions> {
        let subjects = [
            (self.instr, ReportSubject::Instr),
            (self.sample, ReportSubject::Sample),
            (self.memory, ReportSubject::Memory),
        ];
        let instr = &self.instr_flags;
        let profiled_binaries = self.program_flags.profiled_binary.clone();
        Ok(ShowOptions {
            subject: subjects.into_iter().find_map(|(chosen, subject)| chosen.then_some(subject)),
            format: self.format(),
            spelling: if self.demangle { Spelling::Demangled } else { Spelling::Stored },
            all_functions: self.all_functions,
            function: self.function.clone().unwrap_or_default().into_encoded_bytes(),
            detailed_summary: self.detailed_summary,
            top: self.topn,
            hot_functions: self.hot_func_list,
            hot: self.hot.rule(),
            counts: instr.counts,
            call_targets: instr.ic_targets,
            memop_sizes: instr.memop_sizes,
            vtables: instr.show_vtables,
            context_sensitive: instr.showcs,
            covered: instr.covered,
            as_text_profile: instr.text,
            value_cutoff: instr.value_cutoff,
            list_below_cutoff: instr.list_below_cutoff,
            cutoffs: instr.detailed_summary_cutoffs.iter().map(|&cutoff| cutoff.into()).collect(),
            binary_ids: instr.binary_ids,
            version: instr.profile_version,
            traces: instr.temporal_profile_traces,
            symbol_list: self.sample_flags.show_prof_sym_list,
            sections_only: self.sample_flags.show_sec_info_only,
            sample_reading: self.sample_flags.reading.options(),
            binaries: Binaries::open(&binary::Sources { profiled_binaries, ..Default::default() })?,
        })
    }

    fn show_debug_info(&self, program: &Path) -> Result<()> {
        if self.format() == ShowFormat::Json {
            return Err(Error::usage("JSON output is not supported for debug info correlation"));
        }
        refuse_to_overwrite(program, &self.output)?;
        let counters = DescribedCounters::read(program, self.program_flags.max_debug_info_correlation_warnings)?;
        let options = self.options()?;
        print_names(&self.output, |out| show_debug_info(&counters, &options, out))?;
        REMEDIES.warn(counters.warnings);
        Ok(())
    }

    fn export(&self) -> Option<StackFormat> {
        match &*self.show_format {
            "folded" if !self.json => Some(StackFormat::Folded),
            "pprof" if !self.json => Some(StackFormat::Pprof),
            _ => None,
        }
    }

    fn export_stacks(&self, profile: &Path, export: StackFormat) -> Result<()> {
        if export == StackFormat::Pprof && is_terminal(&self.output) {
            return Err(Error::usage("pprof output is binary; name a file with -o"));
        }
        let ShowOptions { subject, context_sensitive, function, binaries, .. } = self.options()?;
        let reading = self.names.add_to(BreakdownOptions {
            subject,
            context_sensitive,
            binaries,
            ..BreakdownOptions::default()
        })?;
        let text = (!function.is_empty() && !self.all_functions).then(|| String::from_utf8_lossy(&function));
        let pattern = text.map(|text| NameSearch::literal(&text)).transpose()?;
        report_on(profile, &self.loading, &self.output, REMEDIES, |input, out, warn| {
            let profile = Breakdown::read(input, &reading)?;
            warn(&Vec::from_iter(profile.warnings.iter().cloned().chain(profile.unnamed_warning())));
            let stacks = ExportedStacks::new(&profile, pattern.as_ref());
            if let Some(pattern) = &pattern
                && stacks.is_empty()
            {
                warn_of_no_match(pattern, "with counts");
            }
            match export {
                StackFormat::Folded => write_folded(&stacks, out),
                StackFormat::Pprof => write_pprof(&stacks, out),
            }
        })
    }
}

pub(super) fn run(args: ShowArgs) -> Result<ExitCode> {
    if args.all_functions && args.function.is_some() {
        messages::warning("-function argument ignored: showing all functions");
    }
    if args.demangle && args.instr_flags.text {
        return Err(Error::usage(
            "--demangle cannot be used with --text, whose names must stay as compilers know them",
        ));
    }
    args.threads.start()?;
    match (&args.program_flags.debug_info, &args.profile, args.export()) {
        (Some(_), _, Some(_)) => return Err(Error::usage("debug info has no stacks to export")),
        (Some(program), _, None) => args.show_debug_info(program)?,
        (None, Some(profile), Some(export)) => args.export_stacks(profile, export)?,
        (None, Some(profile), None) => {
            if args.names.is_given() {
                messages::warning("--program is ignored: it gives names only to folded and pprof output");
            }
            let options = args.options()?;
            report_on(profile, &args.loading, &args.output, REMEDIES, |input, out, warn| {
                show(input, &options, out, warn)
            })?;
        }
        (None, None, _) => {
            let cause = "the positional argument '<profdata-file>' is required unless '--debug-info' is provided";
            return Err(Error::usage(cause));
        }
    }
    Ok(ExitCode::SUCCESS)
}
