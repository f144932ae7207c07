//! `profweld show`.

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::flags::{self, DiscriminatorFlags, OutputFlag, ThreadsFlag};
use super::messages;
use crate::binary::{self, Binaries, DebugInfoView};
use crate::error::{Error, Result};
use crate::inspect::show::{Format, Options, Subject, show};
use crate::inspect::{Hot, Named, SampleReading, Spelling, Warn, with_profile};
use crate::warning::Warning;

const EXAMPLES: &str = "\
Examples:
  profweld show --topn=10 --demangle app.profdata
  profweld show --function=parse --counts --ic-targets app.profdata
  profweld show --all-functions --show-format=json app.profdata
  profweld show --memory --profiled-binary=app memprof.profraw";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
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
    #[arg(long, value_name = "FORMAT", default_value = "text", value_parser = ["text", "json", "yaml"])]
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
    instr_flags: InstrFlags,

    #[command(flatten)]
    sample_flags: SampleFlags,

    #[command(flatten)]
    program_flags: ProgramFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Instrumentation profiles")]
struct InstrFlags {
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
struct SampleFlags {
    /// Print the list of symbols in the profiled program
    #[arg(long)]
    show_prof_sym_list: bool,

    /// Only print the sections of an extbinary profile
    #[arg(long)]
    show_sec_info_only: bool,

    #[command(flatten)]
    reading: ReadingFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Sample profiles")]
pub(super) struct ReadingFlags {
    /// With =false, the summary of a text profile counts each context on its own
    #[arg(long, value_name = "BOOL", value_parser = flags::boolean, hide_short_help = true)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    profile_summary_contextless: Option<bool>,

    #[command(flatten)]
    discriminators: DiscriminatorFlags,
}

impl ReadingFlags {
    pub fn options(&self) -> SampleReading {
        let summarize_contexts = self.profile_summary_contextless == Some(false);
        SampleReading { options: self.discriminators.options(), summarize_contexts }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Profiled programs")]
struct ProgramFlags {
    /// The program that wrote a raw heap profile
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
    pub fn rule(&self) -> Hot {
        let by_count = self.profile_summary_hot_count.map(Hot::AtLeast);
        by_count.or(self.profile_summary_cutoff_hot.map(Hot::Cutoff)).unwrap_or_default()
    }
}

impl Args {
    fn format(&self) -> Format {
        match &*self.show_format {
            _ if self.json => Format::Json,
            "json" => Format::Json,
            "yaml" => Format::Yaml,
            _ => Format::Text,
        }
    }

    fn options(&self) -> Result<Options> {
        let subjects = [(self.instr, Subject::Instr), (self.sample, Subject::Sample), (self.memory, Subject::Memory)];
        let instr = &self.instr_flags;
        let profiled_binaries = self.program_flags.profiled_binary.clone();
        Ok(Options {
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

    fn show_debug_info(&self, program: &Path) -> Result<ExitCode> {
        if self.format() == Format::Json {
            return Err(Error::usage("JSON output is not supported for debug info correlation"));
        }
        let view = DebugInfoView {
            yaml: self.format() == Format::Yaml,
            names: self.sample_flags.show_prof_sym_list,
            section_size: self.detailed_summary,
            max_warnings: self.program_flags.max_debug_info_correlation_warnings,
        };
        refuse_to_overwrite(program, &self.output)?;
        self.output
            .print(|out| binary::show_debug_info(program, &view, out).map(|found| messages::warnings(&found)))?;
        Ok(ExitCode::SUCCESS)
    }
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    if args.all_functions && args.function.is_some() {
        messages::warning("-function argument ignored: showing all functions");
    }
    if args.demangle && args.instr_flags.text {
        return Err(Error::usage(
            "--demangle cannot be used with --text, whose names must stay as compilers know them",
        ));
    }
    args.threads.start()?;
    match (&args.program_flags.debug_info, &args.profile) {
        (Some(program), _) => args.show_debug_info(program),
        (None, Some(profile)) => {
            let options = args.options()?;
            report_on(profile, &args.output, |input, out, warn| show(input, &options, out, warn))
        }
        (None, None) => {
            Err(Error::usage("the positional argument '<profdata-file>' is required unless '--debug-info' is provided"))
        }
    }
}

/// Prints what `report` makes of one profile.
pub(super) fn report_on(
    profile: &Path,
    output: &OutputFlag,
    report: impl FnOnce(Named<'_>, &mut dyn Write, Warn<'_>) -> Result<()>,
) -> Result<ExitCode> {
    refuse_to_overwrite(profile, output)?;
    let name = profile.to_string_lossy();
    let warn = &mut |warnings: &[Warning]| {
        messages::warnings(&Vec::from_iter(warnings.iter().map(|warning| warning.clone().in_input(&name, 0))));
    };
    // What the system reports once the profile is open is about the output.
    let blame = |error: Error| if error.io_kind().is_some() { error } else { error.in_file(&name) };
    output.print(|out| with_profile(profile, |profile| report(profile, out, warn).map_err(blame)))?;
    Ok(ExitCode::SUCCESS)
}

/// A report must not take the place of the file that it is about.
pub(super) fn refuse_to_overwrite(input: &Path, output: &OutputFlag) -> Result<()> {
    match output.path().map(|output| (input.canonicalize(), output.canonicalize())) {
        Some((Ok(input), Ok(output))) if input == output && input.is_file() => {
            Err(Error::usage("Input file name cannot be the same as the output file name!"))
        }
        _ => Ok(()),
    }
}
