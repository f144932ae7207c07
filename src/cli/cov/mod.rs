//! `profweld cov`, which is also the program under the name `llvm-cov`.

mod demangler;
mod filters;
mod gates;
mod loading;
mod output_flags;
mod pattern;
mod selection;

use std::ffi::OsStr;
use std::io::Write;
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use self::demangler::DemanglerFlags;
use self::filters::FunctionFilterFlags;
use self::gates::GateFlags;
use self::loading::LoadFlags;
use self::output_flags::{ExportFlags, Format, ShowFlags, StyleFlags};
use self::selection::{Selection, SourceFlags};
use super::flags::{OutputFlag, ThreadsFlag};
use super::messages;
use super::report::refuse_to_overwrite;
use crate::coverage::{Coverage, DisplayOptions, Patch, Report, Tally};
use crate::diagnostic::{Error, Result};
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
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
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
    #[command(flatten)]
    export: ExportFlags,
}

#[derive(clap::Args)]
struct ReportArgs {
    #[command(flatten)]
    common: CommonFlags,
    #[command(flatten, next_help_heading = "Report")]
    output: OutputFlag,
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
}

/// As in LLVM, all three commands take all of these, though only `show` chooses among functions.
#[derive(clap::Args)]
struct CommonFlags {
    #[command(flatten)]
    load: LoadFlags,
    #[command(flatten)]
    sources: SourceFlags,
    #[command(flatten)]
    functions: FunctionFilterFlags,
    #[command(flatten)]
    gates: GateFlags,
    #[command(flatten)]
    style: StyleFlags,
    #[command(flatten)]
    demangler: DemanglerFlags,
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

/// Whether the program was started as `llvm-cov`, perhaps with a target before it, or a release or `.exe` after it.
pub(super) fn is_program_name(program: &OsStr) -> bool {
    let name = Path::new(program).file_name().unwrap_or_default().to_string_lossy();
    name.rsplit_once("llvm-cov").is_some_and(|(_, suffix)| suffix.is_empty() || suffix.starts_with(['-', '.']))
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    match args.command {
        Command::Export(args) => export(&args),
        Command::Report(args) => report(&args),
        Command::Show(args) => show(&args),
        Command::Gcov => Err(Error::unsupported("gcov files are not supported; use LLVM's llvm-cov or GCC's gcov")),
    }
}

fn export(args: &ExportArgs) -> Result<ExitCode> {
    let ExportArgs { common, output, export } = args;
    if common.style.format == Format::Html {
        return Err(Error::usage(
            "coverage data can only be exported as text (JSON), lcov or cobertura; `show` writes HTML",
        ));
    }
    common.check_output(output)?;
    common.with_coverage(|coverage, selection| {
        let report = Report::new(coverage, selection.files_or_all(coverage));
        let mut options = export.options(&common.style, &selection.moved, common.load.created());
        if common.style.format == Format::Cobertura {
            options.names = common.demangler.names(&report);
        }
        let printed = output.print(|out| {
            common.dump_groups(&report, out)?;
            match common.style.format {
                Format::Lcov => report.write_lcov(&options, out),
                Format::Cobertura => report.write_cobertura(&options, out),
                Format::Text | Format::Html => report.write_json(&options, out),
            }
        });
        common.finish(&report, None, printed.map(drop))
    })
}

fn report(args: &ReportArgs) -> Result<ExitCode> {
    let ReportArgs { common, output, show_functions, patch } = args;
    if common.style.format == Format::Html {
        return Err(Error::usage("HTML output for summary reports is not supported; `show` writes HTML"));
    }
    common.style.refuse_export_formats()?;
    common.check_output(output)?;
    let patch = patch.as_deref().map(read_patch).transpose()?;
    common.with_coverage(|coverage, selection| {
        let mut options = common.display_options(selection, output.path());
        if *show_functions {
            let files = Some(selection.named_files(coverage)).filter(|files| !files.is_empty());
            let cause = "source files must be specified when -show-functions=true is specified";
            let report = Report::new(coverage, files.ok_or_else(|| Error::usage(cause))?);
            options.names = common.demangler.names(&report);
            let printed = output.print(|out| report.write_function_tables(&options, out));
            return common.finish(&report, None, printed.map(drop));
        }
        let report = Report::new(coverage, selection.files_or_all(coverage));
        let mut table = Vec::new();
        let added_lines =
            patch.as_ref().map(|patch| report.write_patch_table(patch, &options, &mut table)).transpose()?;
        let printed = output.print(|out| match added_lines {
            Some(_) => Ok(out.write_all(&table)?),
            None => common.dump_groups(&report, out).and_then(|()| report.write_table(&options, out)),
        });
        common.finish(&report, added_lines, printed.map(drop))
    })
}

fn show(ShowArgs { common, show }: &ShowArgs) -> Result<ExitCode> {
    common.style.refuse_export_formats()?;
    let filter = common.functions.filter()?;
    let folder = show.output_dir.as_deref();
    if let Some(folder) = folder {
        std::fs::create_dir_all(folder)
            .map_err(|error| Error::io(folder, error).context("could not create output directory"))?;
    }
    common.with_coverage(|coverage, selection| {
        let files =
            if selection.names_any() { selection.named_files(coverage) } else { selection.files_or_all(coverage) };
        let mut report = Report::new(coverage, files);
        if let Some(filter) = &filter {
            if !coverage.files().flat_map(|file| file.functions()).any(|function| filter.keeps(function)) {
                messages::warning("no function passes the filters; --name and its like match mangled names");
            }
            report = report.only_functions(|function| filter.keeps(function));
        }
        let mut options = show.options(common.display_options(selection, None), common.load.created());
        options.names = common.demangler.names(&report);
        let stdout = || super::flags::output("-".as_ref());
        if folder.is_some() {
            stdout().produce(|out| common.dump_groups(&report, out))?;
        }
        let printed = match (common.style.format, folder) {
            (Format::Html, Some(folder)) => report.write_html_folder(&options, folder),
            (Format::Html, None) => stdout().produce(|out| report.write_html(&options, out)).map(drop),
            (_, Some(folder)) => report.write_text_folder(&options, folder),
            (_, None) => stdout().produce(|out| report.write_text(&options, out)).map(drop),
        };
        _ = std::io::stderr().write_all(&report.trace());
        common.finish(&report, None, printed)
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

impl CommonFlags {
    /// Loads the coverage and calls `work`, unless a flag only asks what the inputs are.
    fn with_coverage(&self, work: impl FnOnce(&Coverage, &Selection) -> Result<ExitCode>) -> Result<ExitCode> {
        let objects = self.load.objects()?;
        if self.dump_collected_objects {
            return print_lines(objects.iter().map(|object| object.path.as_os_str().as_encoded_bytes()));
        }
        self.demangler.check()?;
        let selection = self.sources.selection()?;
        if self.dump_collected_paths {
            return print_lines(selection.named_paths());
        }
        self.threads.start()?;
        // The process is about to end, which frees it faster than dropping it does.
        let coverage = ManuallyDrop::new(self.load.load(&objects)?);
        self.load.print_mismatches(coverage.mismatches());
        if self.dump {
            loading::dump_mismatches(coverage.mismatches());
        }
        work(&coverage, &selection)
    }

    /// `output_file` is where the text goes, if not to standard output.
    fn display_options(&self, selection: &Selection, output_file: Option<&Path>) -> DisplayOptions {
        DisplayOptions { moved_sources: selection.moved.clone(), trace: self.dump, ..self.style.options(output_file) }
    }

    fn dump_groups(&self, report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
        if self.dump { Ok(out.write_all(&report.describe_groups())?) } else { Ok(()) }
    }

    /// For `export` and `report`, which choose no functions.
    fn check_output(&self, output: &OutputFlag) -> Result<()> {
        if self.functions.filter()?.is_some() {
            messages::warning("--name and the other filters of functions apply only to `show`");
        }
        self.load.named_files().try_for_each(|input| refuse_to_overwrite(input, output))?;
        output.open().check()
    }

    /// `added_lines` is the total of a report on a patch. A reader that has left early does not hide the verdict.
    fn finish(&self, report: &Report<'_>, added_lines: Option<Tally>, printed: Result<()>) -> Result<ExitCode> {
        match printed {
            Err(error) if error.io_kind() != Some(std::io::ErrorKind::BrokenPipe) => return Err(error),
            _ => messages::warnings(&report.warnings()),
        }
        Ok(self.gates.judge(report, added_lines))
    }
}

fn print_lines<'a>(lines: impl Iterator<Item = &'a [u8]>) -> Result<ExitCode> {
    std::io::stdout().write_all(&lines.flat_map(|line| [line, b"\n"]).collect::<Vec<_>>().concat())?;
    Ok(ExitCode::SUCCESS)
}
