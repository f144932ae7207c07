//! `profweld cov`, which is also the program under the name `llvm-cov`.

mod allowlist;
mod comparison;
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
use std::path::Path;
use std::process::ExitCode;

use self::common::{CommonFlags, finish};
use self::formats::Format;
use self::output_flags::{ExportFlags, ShowFlags};
use super::flags::{self, OutputFlag};
use crate::coverage::Report;
use crate::diagnostic::{Error, Result};
use crate::profile::Release;

const EXAMPLES: &str = "\
Examples:
  profweld cov report build/ --instr-profile=profiles/ --show-missing
  profweld cov show build/ --instr-profile=profiles/ --format=html -o coverage/
  profweld cov export ./tests --instr-profile=profiles/ --format=lcov -o lcov.info
  profweld cov report build/ --instr-profile=profiles/ --since=main --fail-under-lines=80 --format=markdown";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct CovArgs {
    #[command(subcommand)]
    command: CovCommand,
}

#[derive(clap::Subcommand)]
enum CovCommand {
    /// Write coverage as JSON, lcov, or XML for Cobertura or SonarQube
    Export(ExportArgs),
    /// Print the coverage of each file as a table, Markdown or JSON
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
    #[arg(long, conflicts_with_all = ["since", "patch", "baseline"])]
    show_functions: bool,
    /// End each row with the lines that never ran, as Markdown and JSON always do
    #[arg(long)]
    show_missing: bool,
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
pub(super) fn run(args: CovArgs, release: Option<Release>) -> Result<ExitCode> {
    match args.command {
        CovCommand::Export(args) => export(&args, release),
        CovCommand::Report(args) => report(&args),
        CovCommand::Show(args) => show(&args),
        CovCommand::Gcov => Err(Error::unsupported("gcov files are not supported; use LLVM's llvm-cov or GCC's gcov")),
    }
}

fn export(ExportArgs { common, output, format, export }: &ExportArgs, release: Option<Release>) -> Result<ExitCode> {
    common.check_output(output)?;
    if *format == Format::Sonarqube && common.style.summary_only {
        return Err(Error::usage("SonarQube's format has no totals, so --summary-only would leave nothing"));
    }
    common.with_coverage(|coverage, comparison| {
        let verdict = common.gates.judge(coverage, comparison);
        comparison.note_baseline(coverage);
        if let Some(change) = &comparison.change {
            coverage.retain_added_lines(change)?;
        }
        let report = Report::new(coverage, coverage.files());
        let mut options = export.options(&common.style, common.profiles.created(), release);
        options.names = common.demangler.names(&report);
        let printed = output.print(|out| {
            common.dump_groups(&report, out)?;
            match format {
                Format::Lcov => report.write_lcov(&options, out),
                Format::Cobertura => report.write_cobertura(&options, out),
                Format::Sonarqube => report.write_sonarqube(&options, out),
                _ => report.write_json(&options, out),
            }
        });
        finish(&report, printed.map(drop), verdict)
    })
}

fn report(ReportArgs { common, output, format, show_functions, show_missing }: &ReportArgs) -> Result<ExitCode> {
    common.check_output(output)?;
    if *show_functions && *format != Format::Text {
        return Err(Error::usage(
            "--show-functions gives tables of text; `export` lists the functions in other formats",
        ));
    }
    common.with_coverage(|coverage, comparison| {
        let verdict = common.gates.judge(coverage, comparison);
        let report = comparison.add_to(Report::new(coverage, coverage.files()));
        let mut options = common.display_options(output.path().is_none());
        options.missed_lines = *show_missing;
        if *show_functions {
            if !common.sources.names_any() || coverage.ignores_named_sources() {
                return Err(Error::usage("source files must be specified when -show-functions=true is specified"));
            }
            options.names = common.demangler.names(&report);
        }
        let printed = output.print(|out| match format {
            Format::Markdown => report.write_markdown(&options, out),
            Format::Json => report.write_summary_json(out),
            _ if *show_functions => report.write_function_tables(&options, out),
            _ => common.dump_groups(&report, out).and_then(|()| report.write_table(&options, out)),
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
    common.with_coverage(|coverage, comparison| {
        let verdict = common.gates.judge(coverage, comparison);
        comparison.note_baseline(coverage);
        // Unlike its other commands, `llvm-cov show` does not fall back to all the sources.
        let report =
            comparison.add_to(Report::new(coverage, coverage.files().filter(|_| !coverage.ignores_named_sources())));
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
