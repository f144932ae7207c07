//! `profweld cov`, which is also the program under the name `llvm-cov`.

mod allowlist;
mod formats;

mod demangler;
mod filters;
mod gates;
mod objects;
mod output_flags;
mod profiles;
mod selection;

mod common;

use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use self::common::{CommonFlags, finish};
use self::formats::Format;
use self::output_flags::{ExportFlags, ShowFlags};
use super::flags::{self, OutputFlag};
use crate::coverage::{Patch, Report};
use crate::diagnostic::{Error, Result};
use crate::profile::Release;
use crate::system::FileBytes;

const EXAMPLES: &str = "\
Examples:
  profweld cov report ./tests --instr-profile=profiles/
  profweld cov show ./tests --instr-profile=profiles/ --format=html -o coverage/
  profweld cov export ./tests --instr-profile=profiles/ --format=lcov -o lcov.info
  git diff --merge-base main | profweld cov report ./tests --instr-profile=profiles/ --patch=- --fail-under-lines=80";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    #[command(subcommand)]
    command: CovCommand,
}

#[derive(clap::Subcommand)]
enum CovCommand {
    /// Write coverage as JSON, lcov or Cobertura XML
    Export(ExportArgs),
    /// Print a table of the coverage of each file
    Report(ReportArgs),
    /// Print source with its counts, as text or HTML
    Show(ShowArgs),
    #[command(hide = true)]
    Gcov,
}

#[derive(clap::Args)]
struct ExportArgs {
    #[command(flatten)]
    common: CommonFlags,
    #[command(flatten, next_help_heading = "Export")]
    output: OutputFlag,
    /// As in llvm-cov, text is JSON
    #[arg(long, default_value = "text", value_parser = formats::EXPORT.parser())]
    format: Format,
    #[command(flatten)]
    export: ExportFlags,
}

#[derive(clap::Args)]
struct ReportArgs {
    #[command(flatten)]
    common: CommonFlags,
    #[command(flatten, next_help_heading = "Report")]
    output: OutputFlag,
    /// The form of the report
    #[arg(long, default_value = "text", value_parser = formats::REPORT.parser())]
    format: Format,
    /// List each function of the named sources
    #[arg(long)]
    show_functions: bool,
    /// Report on the lines that this unified diff adds; - for standard input
    #[arg(long, value_name = "FILE", conflicts_with = "show_functions")]
    patch: Option<PathBuf>,
}

#[derive(clap::Args)]
struct ShowArgs {
    #[command(flatten)]
    common: CommonFlags,
    #[command(flatten)]
    show: ShowFlags,
    /// The form of the annotated source
    #[arg(long, default_value = "text", value_parser = formats::SHOW.parser(), help_heading = "Show")]
    format: Format,
}

/// Whether the program was started as `llvm-cov`, perhaps with a target before it, or a release or `.exe` after it.
pub(super) fn is_program_name(program: &OsStr) -> bool {
    let name = Path::new(program).file_name().unwrap_or_default().to_string_lossy();
    name.rsplit_once("llvm-cov").is_some_and(|(_, suffix)| suffix.is_empty() || suffix.starts_with(['-', '.']))
}

/// `release` is the one that the program stands in for, if that is known.
pub(super) fn run(args: Args, release: Option<Release>) -> Result<ExitCode> {
    match args.command {
        CovCommand::Export(args) => export(&args, release),
        CovCommand::Report(args) => report(&args),
        CovCommand::Show(args) => show(&args),
        CovCommand::Gcov => Err(Error::unsupported("gcov files are not supported; use LLVM's llvm-cov or GCC's gcov")),
    }
}

fn export(ExportArgs { common, output, format, export }: &ExportArgs, release: Option<Release>) -> Result<ExitCode> {
    common.check_output(output)?;
    common.with_coverage(|coverage| {
        let verdict = common.gates.judge(coverage, None);
        let report = Report::new(coverage, coverage.files());
        let mut options = export.options(&common.style, common.profiles.created(), release);
        options.names = common.demangler.names(&report);
        let printed = output.print(|out| {
            common.dump_groups(&report, out)?;
            match format {
                Format::Lcov => report.write_lcov(&options, out),
                Format::Cobertura => report.write_cobertura(&options, out),
                _ => report.write_json(&options, out),
            }
        });
        finish(&report, printed.map(drop), verdict)
    })
}

fn report(ReportArgs { common, output, show_functions, patch, .. }: &ReportArgs) -> Result<ExitCode> {
    common.check_output(output)?;
    let patch = patch.as_deref().map(read_patch).transpose()?;
    common.with_coverage(|coverage| {
        let change = patch.map(|patch| patch.apply_to(coverage));
        let verdict = common.gates.judge(coverage, change.as_ref());
        let report = Report::new(coverage, coverage.files());
        let mut options = common.display_options(output.path().is_none());
        if *show_functions {
            if !common.sources.names_any() || coverage.ignores_named_sources() {
                return Err(Error::usage("source files must be specified when -show-functions=true is specified"));
            }
            options.names = common.demangler.names(&report);
        }
        let printed = output.print(|out| match &change {
            Some(change) => report.write_change_table(change, &options, out),
            None if *show_functions => report.write_function_tables(&options, out),
            None => common.dump_groups(&report, out).and_then(|()| report.write_table(&options, out)),
        });
        finish(&report, printed.map(drop), verdict)
    })
}

fn show(ShowArgs { common, show, format }: &ShowArgs) -> Result<ExitCode> {
    let folder = show.output_dir.as_deref();
    if let Some(folder) = folder {
        std::fs::create_dir_all(folder)
            .map_err(|error| Error::io(folder, error).context("could not create output directory"))?;
    }
    common.with_coverage(|coverage| {
        let verdict = common.gates.judge(coverage, None);
        // Unlike its other commands, `llvm-cov show` does not fall back to all the sources.
        let report = Report::new(coverage, coverage.files().filter(|_| !coverage.ignores_named_sources()));
        let mut options = show.options(common.display_options(true), common.profiles.created());
        options.names = common.demangler.names(&report);
        let stdout = || flags::output("-".as_ref());
        if folder.is_some() {
            stdout().produce(|out| common.dump_groups(&report, out))?;
        }
        let printed = match (format, folder) {
            (Format::Html, Some(folder)) => report.write_html_folder(&options, folder),
            (Format::Html, None) => stdout().produce(|out| report.write_html(&options, out)).map(drop),
            (_, Some(folder)) => report.write_text_folder(&options, folder),
            (_, None) => stdout().produce(|out| report.write_text(&options, out)).map(drop),
        };
        _ = std::io::stderr().write_all(&report.trace());
        finish(&report, printed, verdict)
    })
}

fn read_patch(path: &Path) -> Result<Patch> {
    let patch = if path.as_os_str() == "-" {
        let mut diff = Vec::new();
        std::io::copy(&mut std::io::stdin(), &mut diff)?;
        Patch::parse(&diff).map_err(|error| error.in_file("standard input"))
    } else {
        Patch::parse(&FileBytes::open(path)?).map_err(|error| error.in_file(path.display()))
    };
    Ok(patch?.made_in(std::env::current_dir()?))
}
