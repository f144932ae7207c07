//! `profweld overlap`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use super::flags::{self, OutputFlag, ThreadsFlag};
use super::messages;
use super::show::{HotFlags, ReadingFlags, refuse_to_overwrite};
use crate::error::{Error, Result};
use crate::fleet::Kind;
use crate::inspect::{OverlapOptions, overlap_files};

const EXAMPLES: &str = "\
Examples:
  profweld overlap old.profdata new.profdata
  profweld overlap --min-overlap=90 checked-in.profdata fresh.profdata
  profweld overlap --similarity-cutoff=800000 --json old.afdo new.afdo";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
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
    hot: HotFlags,

    /// Use the context-sensitive counts
    #[arg(long, help_heading = "Instrumentation profiles")]
    cs: bool,

    /// Describe functions less similar than N millionths
    #[arg(long, help_heading = "Sample profiles", value_name = "N", value_parser = flags::number::<u64>)]
    similarity_cutoff: Option<u64>,

    #[command(flatten)]
    reading: ReadingFlags,
}

#[derive(clap::Args)]
pub(super) struct FormatFlags {
    /// Print JSON
    #[arg(long)]
    json: bool,

    /// Form of the output, spelled as for show
    #[arg(long, hide_short_help = true, value_name = "FORMAT", default_value = "text", value_parser = ["text", "json"])]
    show_format: String,
}

impl FormatFlags {
    pub fn is_json(&self) -> bool {
        self.json || self.show_format == "json"
    }
}

fn percentage(word: &str) -> Result<f64> {
    let number = word.strip_suffix('%').unwrap_or(word).parse().ok();
    number
        .filter(|number| (0.0..=100.0).contains(number))
        .ok_or_else(|| Error::usage("expected a number from 0 to 100"))
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    [&args.base, &args.test].into_iter().try_for_each(|input| refuse_to_overwrite(input, &args.output))?;
    args.threads.start()?;
    let options = OverlapOptions {
        kind: args.instr.then_some(Kind::Instr).or(args.sample.then_some(Kind::Sample)),
        hot: args.hot.rule(),
        sample_reading: args.reading.options(),
        context_sensitive: args.cs,
        function: args.function.unwrap_or_default().into_encoded_bytes(),
        // Even without the flag, llvm-profdata describes functions that have the largest possible count.
        value_cutoff: args.value_cutoff.or(Some(u64::MAX)),
        similarity_cutoff: args.similarity_cutoff.unwrap_or(0) as f64 / 1e6,
    };
    let overlap = overlap_files(&args.base, &args.test, &options)?;
    let files = [&*args.base.to_string_lossy(), &*args.test.to_string_lossy()];
    overlap.missing_counts(files).into_iter().for_each(messages::warning);
    let printed = args.output.print(|out| match args.format.is_json() {
        true => overlap.print_json(files, out),
        false => overlap.print_text(files, out),
    });
    // The figure counts as it is printed, so that equal profiles reach 100. A closed pipe does not hide the verdict.
    let percent = (overlap.score() * 1e5).round() / 1e3;
    if let Some(least) = args.min_overlap.filter(|&least| percent < least) {
        messages::error(format_args!("the overlap of {percent:.3}% is below the minimum of {least}%"));
        return Ok(ExitCode::FAILURE);
    }
    printed.map(|_| ExitCode::SUCCESS)
}
