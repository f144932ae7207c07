//! `profweld overlap`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use super::flags::{self, OutputFlag, ThreadsFlag};
use super::messages;
use super::report::{FormatFlags, LoadingFlag, Remedies, percentage, print_names, refuse_to_overwrite};
use super::show::{HotFlags, SampleReadingFlags};
use crate::diagnostic::Result;
use crate::fleet::Kind;
use crate::inspect::overlap::{Compared, compare};
use crate::inspect::report::search_failure;
use crate::inspect::{NamedProfile, OverlapOptions};

const EXAMPLES: &str = "\
Examples:
  profweld overlap old.profdata new.profdata
  profweld overlap --min-overlap=90 checked-in.profdata fresh.profdata
  profweld overlap --similarity-cutoff=800000 --json old.afdo new.afdo";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct OverlapArgs {
    /// The profile to compare against
    #[arg(value_name = "BASE")]
    base: PathBuf,

    /// The profile to compare
    #[arg(value_name = "TEST")]
    test: PathBuf,

    #[command(flatten)]
    output: OutputFlag,

    /// Read instrumentation profiles [default: detect the kind]
    #[arg(long, group = "kind")]
    instr: bool,

    /// Read sample profiles
    #[arg(long, group = "kind")]
    sample: bool,

    #[command(flatten)]
    format: FormatFlags,

    /// Exit with 1 if the edge overlap or similarity is below PERCENT
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    min_overlap: Option<f64>,

    /// Describe functions whose name or context contains NAME
    #[arg(long, value_name = "NAME")]
    function: Option<OsString>,

    /// Describe functions with a count of at least N in TEST
    #[arg(long, value_name = "N", value_parser = flags::number::<u64>)]
    value_cutoff: Option<u64>,

    #[command(flatten)]
    threads: ThreadsFlag,

    #[command(flatten)]
    loading: LoadingFlag,

    #[command(flatten)]
    hot: HotFlags,

    /// Use the context-sensitive counts
    #[arg(long, help_heading = "Instrumentation profiles")]
    cs: bool,

    /// Describe functions less similar than N millionths
    #[arg(long, help_heading = "Sample profiles", value_name = "N", value_parser = flags::number::<u64>)]
    similarity_cutoff: Option<u64>,

    #[command(flatten)]
    reading: SampleReadingFlags,
}

pub(super) fn run(args: OverlapArgs) -> Result<ExitCode> {
    refuse_to_overwrite(&args.base, &args.output)?;
    refuse_to_overwrite(&args.test, &args.output)?;
    args.threads.start()?;
    let kind = if args.instr {
        Some(Kind::Instr)
    } else if args.sample {
        Some(Kind::Sample)
    } else {
        None
    };
    let options = OverlapOptions {
        kind,
        hot: args.hot.rule(),
        sample_reading: args.reading.options(),
        context_sensitive: args.cs,
        function: args.function.unwrap_or_default().into_encoded_bytes(),
        // Even without the flag, llvm-profdata describes functions that have the largest possible count.
        value_cutoff: args.value_cutoff.or(Some(u64::MAX)),
        similarity_cutoff: args.similarity_cutoff.unwrap_or(0) as f64 / 1e6,
    };
    let loading = args.loading.loading();
    let remedies = Remedies::OF_LOADING;
    let compared = loading.with_profile(&args.base, |base| {
        loading.with_profile(&args.test, |test| compare_and_search(base, test, &options))
    });
    let Compared { overlap, warnings } = compared.map_err(|error| remedies.of_error(error))?;
    remedies.warn(warnings);
    let files = [&*args.base.to_string_lossy(), &*args.test.to_string_lossy()];
    if let Some(finding) = overlap.missing_counts(files) {
        messages::warning(finding);
    }
    let printed = print_names(&args.output, |out| {
        if args.format.is_json() { overlap.print_json(files, out) } else { overlap.print_text(files, out) }
    });
    // The gate judges the rounded figure that is printed, so that equal profiles reach 100. It does so even if the
    // output's pipe was closed.
    let percent = (overlap.score() * 1e5).round() / 1e3;
    if let Some(least) = args.min_overlap.filter(|&least| percent < least) {
        messages::error(format_args!("the overlap of {percent:.3}% is below the minimum of {least}%"));
        return Ok(ExitCode::FAILURE);
    }
    printed.map(|()| ExitCode::SUCCESS)
}

/// Adds a warning if the name that was asked for is not in the test profile.
fn compare_and_search(base: NamedProfile<'_>, test: NamedProfile<'_>, options: &OverlapOptions) -> Result<Compared> {
    let mut compared = compare(base, test, options)?;
    if !options.function.is_empty() && !compared.overlap.describes_functions() {
        let advice = "give the mangled one, or use profweld diff";
        let warning = search_failure(test, &options.function, advice)?;
        compared.warnings.extend(warning.map(|warning| warning.in_input(test.name, 0)));
    }
    Ok(compared)
}
