//! `profweld merge`.

mod edit_flags;
mod headings;
mod input_flags;
mod levels;
mod memprof_flags;
mod output_flags;
mod partial;
mod profile_flags;
mod report;
mod sample_flags;
mod typed;
mod weighing;
mod writer;

use std::io::IsTerminal;
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::builder::{PossibleValuesParser, TypedValueParser};

use self::partial::PartialFlags;
pub(super) use self::profile_flags::ProfileFlags;
use self::report::Outcome;
use self::typed::{TypedFlags, flags_of};
use self::weighing::Weighing;
pub(super) use self::writer::Writer;
use self::writer::WrittenProfile;
use super::flags::{self, OutputFlag, ReleaseChoice, ReleaseFlag, ThreadsFlag};
use super::inputs::{self, InputFlags};
use super::{messages, progress};
use crate::diagnostic::{Error, Result, Warning, counted};
use crate::edit::Fitted;
use crate::fleet::{self, FailureMode, Kind, MaxRejected, Profile, Report};
use crate::ingest::{Inputs, STDIN};
use crate::profile::Release;
use crate::system::Written;

const EXAMPLES: &str = "\
Examples:
  profweld merge profiles/ -o app.profdata
  profweld merge --max-rejected=1% --report=report.json fleet.tar.zst -o app.profdata
  profweld merge --normalize=operand --weighted-input=3,browse/ video/ -o app.profdata
  profweld merge --text app.profdata";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct MergeArgs {
    #[command(flatten)]
    typed: TypedFlags,
    #[command(flatten)]
    pub inputs: InputFlags,
    #[command(flatten)]
    output: OutputFlag,
    /// Flush the output to disk before it replaces the old one
    #[arg(long, hide_short_help = true)]
    sync: bool,
    /// Fail if any [default] or all inputs are bad, or just warn
    #[arg(long, value_name = "MODE", value_parser = failure_mode(), hide_possible_values = true)]
    failure_mode: Option<FailureMode>,
    /// Leave out this many bad inputs, or this share; fail past it
    #[arg(long, value_name = "N|P%")]
    max_rejected: Option<MaxRejected>,
    /// Write what was merged and lost as JSON, on failure too
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    #[command(flatten)]
    threads: ThreadsFlag,
    /// Print the time of each phase
    #[arg(long, hide_short_help = true)]
    timings: bool,
    /// Print the input files with their weights, and stop
    #[arg(long, hide_short_help = true)]
    dump_input_file_list: bool,
    /// For a job that merges in levels: print the other flags as JSON, each with its level, and stop
    #[arg(long, hide = true)]
    print_levels: bool,
    /// For such a job: judge the paths on standard input by --include and --exclude, and stop
    #[arg(long, hide = true)]
    filter_paths: bool,
    /// For such a job: leave it to the report to tell of rejected inputs and of weights
    #[arg(long, hide = true)]
    quiet_inputs: bool,
    #[command(flatten)]
    partial: PartialFlags,

    #[command(flatten)]
    profile: ProfileFlags,
}

pub(super) fn failure_mode() -> impl TypedValueParser<Value = FailureMode> {
    PossibleValuesParser::new(["any", "all", "warn"]).map(|mode| match mode.as_str() {
        "all" => FailureMode::All,
        "warn" => FailureMode::Warn,
        _ => FailureMode::Any,
    })
}

/// What `--report` and `--timings` print. It is filled in as the merge goes, so a failed merge has it too.
#[derive(Default)]
struct MergeAccount {
    inputs: Inputs,
    report: Report,
    findings: Vec<Warning>,
    release: Option<Release>,
    fitted: Option<Fitted>,
    timings: Vec<(&'static str, Duration)>,
    under_shared_locks: Duration,
}

pub(super) fn run(args: MergeArgs, release: ReleaseChoice) -> Result<ExitCode> {
    // The process is about to end, which frees a million paths faster than dropping them does.
    let args = ManuallyDrop::new(args);
    let mut account = ManuallyDrop::new(MergeAccount::default());
    if let Some(answered) = args.answer_question() {
        return answered.map(|_| ExitCode::SUCCESS);
    }
    let report_target = args.report.as_deref().map(|path| args.report_target(path)).transpose()?;
    let result = args.merge(release, &mut account);
    if args.timings {
        print_timings(&account);
    }
    let MergeAccount { ref inputs, ref report, ref findings, release, fitted, .. } = *account;
    let outcome = Outcome { inputs, report, findings, release, fitted, output: args.output.path(), result: &result };
    let reported = report_target.map(|target| outcome.write(target));
    if let (Some(Err(error)), Err(_)) = (&reported, &result) {
        messages::error(error);
    }
    result.and(reported.transpose()).map(|_| ExitCode::SUCCESS)
}

impl MergeArgs {
    /// Handles the flags that only ask a question, such as `--print-levels`. Returns `None` if there is none.
    fn answer_question(&self) -> Option<Result<Written>> {
        if self.print_levels {
            let known = [flags_of::<Self>(), flags_of::<ReleaseFlag>()].concat();
            Some(levels::print(&known, &self.typed, &self.inputs.paths, self.profile.reading.normalize_total()))
        } else if self.filter_paths {
            Some(
                self.inputs.options(fleet::Options::default()).and_then(|options| levels::filter_paths(&options.files)),
            )
        } else {
            self.dump_input_file_list.then(|| self.dump_inputs())
        }
    }

    fn merge(&self, release: ReleaseChoice, account: &mut MergeAccount) -> Result<Written> {
        let start = Instant::now();
        account.inputs = self.inputs.inputs()?;
        let inputs = &account.inputs;
        self.check_output()?;
        self.threads.start_within(inputs::useful_threads(inputs), &self.profile.budget()?)?;
        let mut options = ManuallyDrop::new(self.options(release)?);
        self.partial.apply(&mut options);
        let writer = ManuallyDrop::new(self.profile.writer_for(&options, release)?);
        let weighing = Weighing::of(inputs, &options, self.typed.times("weighted_input"));
        options.measure_shares = self.report.is_some() || weighing.needs_shares();
        account.timings.push(("set up", start.elapsed()));

        let time_under_shared_locks = self.timings.then(crate::system::time_shared_locks);
        let profile;
        (profile, account.report) =
            progress::show_during(&options.progress, || self.partial.merge(inputs, &options, self.output.path()));
        account.under_shared_locks = time_under_shared_locks.map_or(Duration::ZERO, |so_far| so_far());
        account.timings.extend(&account.report.timings);
        messages::warnings(&account.report.warnings);
        if !self.quiet_inputs {
            print_losses(&account.report, options.failure_mode, profile.is_ok());
        }
        if self.report.is_some() {
            account.findings = profile.as_ref().map_or_else(Error::findings, Profile::warnings).to_vec();
        }
        let mut profile = ManuallyDrop::new(profile?);
        account.fitted = profile.fitted();
        // Inputs without data do not show which kind the flags were meant for.
        messages::warnings(&account.report.kind.and_then(|kind| writer.check_flags(kind)));
        messages::warnings(profile.warnings());
        if let Some(shares) = account.report.shares.as_ref().filter(|_| !self.quiet_inputs) {
            weighing.print(inputs, shares);
        }

        let start = Instant::now();
        let (oldest_release, default_release) = self.partial.releases(&profile);
        account.release = writer.release(oldest_release, default_release);
        let output = self.output.open().sync(self.sync).checksum(self.report.is_some());
        let deliver = || writer.deliver(&mut profile, account.release, output);
        // The progress bar is left out where it would garble a text profile that goes to the same terminal.
        let delivered =
            if self.output.path().is_some() { progress::show_during(&options.progress, deliver) } else { deliver() };
        let written = delivered.map(WrittenProfile::print);
        account.timings.push(("write", start.elapsed()));
        written
    }

    fn check_output(&self) -> Result<()> {
        if self.output.path().is_none() && !self.profile.output.text && std::io::stdout().is_terminal() {
            let cause = "cannot write indexed profdata format to stdout, which is a terminal; name a file with -o, or use --text";
            return Err(Error::usage(cause));
        }
        self.output.open().check()
    }

    fn options(&self, release: ReleaseChoice) -> Result<fleet::Options> {
        let implied_mode = if self.max_rejected.is_some() { FailureMode::Warn } else { FailureMode::Any };
        self.inputs.options(fleet::Options {
            failure_mode: self.failure_mode.unwrap_or(implied_mode),
            max_rejected: self.max_rejected,
            exclude: self.own_files(),
            ..self.profile.options(release, self.output.path())?
        })
    }

    /// The files that this command writes. They must not be read as inputs if they lie in an input directory.
    fn own_files(&self) -> Vec<PathBuf> {
        self.output.path().into_iter().chain(self.report.as_deref()).map(Path::to_owned).collect()
    }

    fn report_target(&self, path: &Path) -> Result<crate::Output<'static>> {
        let resolved = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
        if resolved(path) == resolved(self.output.path().unwrap_or(Path::new("-"))) {
            return Err(Error::usage("--report and --output name the same file"));
        }
        let target = flags::output(path).sync(self.sync);
        target.check().map(|()| target)
    }

    fn dump_inputs(&self) -> Result<Written> {
        self.threads.start()?;
        let mut files = Inputs::default();
        let ingest = self.options(ReleaseChoice::Default)?.ingest();
        for (path, weight) in self.inputs.inputs()?.iter() {
            if path.as_os_str() != STDIN && path.metadata().map_err(|error| Error::io(&path, error))?.is_dir() {
                ingest.list(&path, weight)?.iter().try_for_each(|(file, _)| files.add_scaled(file, weight))?;
            } else {
                files.add_scaled(path, weight)?;
            }
        }
        flags::output(Path::new("-")).produce(|out| {
            for (path, weight) in files.iter() {
                write!(out, "{weight},")?;
                out.write_all(path.as_os_str().as_encoded_bytes())?;
                writeln!(out)?;
            }
            Ok(())
        })
    }
}

pub(super) fn print_losses(report: &Report, mode: FailureMode, tolerated: bool) {
    // The labels are LLVM's, for the scripts that match them.
    let is_error = mode == FailureMode::Any && report.kind == Some(Kind::Sample);
    messages::rejections(&report.rejected, is_error);
    if tolerated && !report.rejected.is_empty() {
        let rejected = report.rejected.len();
        let total = report.total();
        let Report { merged, empty, .. } = report;
        messages::warning(format_args!("{rejected} of {total} inputs rejected; {merged} merged, {empty} empty"));
    }
}

fn print_timings(MergeAccount { timings: phases, under_shared_locks, report, .. }: &MergeAccount) {
    // Time under shared locks is shown as a share of all threads' time, since that bounds the gain from more threads.
    let reading: Duration =
        phases.iter().filter(|(phase, _)| ["read", "commit"].contains(phase)).map(|&(_, time)| time).sum();
    let share = |time: &Duration| 100.0 * time.div_duration_f64(reading) / rayon::current_num_threads() as f64;
    let total = ("total", phases.iter().map(|&(_, time)| time).sum());
    for (phase, time) in phases.iter().chain([&total]) {
        let remark = match *phase {
            "read" => format!(", {:.2}% of the threads' time under shared locks", share(under_shared_locks)),
            "commit" => format!(", {:.2}% of the threads' time serial", share(time)),
            "slices" => format!(", {} added by slices", counted(report.sliced, "file")),
            _ => String::new(),
        };
        messages::plain(format_args!("{phase:<8}{:>10.3} ms{remark}", time.as_secs_f64() * 1e3));
    }
}
