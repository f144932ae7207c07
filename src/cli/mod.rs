//! The `profweld` command. Nothing here is part of the library's API.

mod advice;
mod binary_flags;
mod check;
mod collect;
mod cov;
mod explain;
mod flags;
mod grammar;
mod inputs;
mod link;
mod manual;
mod merge;
mod messages;
mod order;
mod overlap;
mod progress;
mod report;
mod response;
mod show;
mod wildcards;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{ArgAction, CommandFactory, FromArgMatches};

use self::flags::ReleaseFlag;
use crate::diagnostic::Result;

const EXAMPLES: &str = "\
Examples:
  profweld merge profiles/ -o app.profdata
  profweld top app.profdata
  profweld cov report build/ --instr-profile=profiles/
  profweld merge --help";

/// Merge and explain LLVM profiles, and report coverage: a fast replacement for llvm-profdata and llvm-cov
#[derive(clap::Parser)]
#[command(name = "profweld", version, after_help = EXAMPLES, max_term_width = 120)]
#[command(args_override_self = true, disable_help_flag = true, disable_version_flag = true, propagate_version = true)]
struct Cli {
    #[command(subcommand)]
    subcommand: Subcommand,

    #[command(flatten)]
    generic: GenericFlags,
}

#[derive(clap::Subcommand)]
#[allow(clippy::large_enum_variant, reason = "there is one value, which lives as long as the process")]
enum Subcommand {
    /// Merge profiles into one, or convert a profile to another format
    Merge(merge::MergeArgs),
    /// Print what a profile holds
    Show(show::ShowArgs),
    /// Measure how alike two profiles are
    Overlap(overlap::OverlapArgs),
    /// Order functions by their temporal traces, for fewer page faults
    Order(order::OrderArgs),
    /// Validate profiles without merging them
    Check(check::CheckArgs),
    /// Report source-based coverage, as llvm-cov does
    Cov(cov::CovArgs),
    #[command(flatten)]
    Explain(explain::ExplainCommand),
    /// Fold the profiles that appear in a directory into a running result
    Collect(collect::CollectArgs),
    /// Make llvm-profdata and llvm-cov in a directory, for tools that call them by name
    Link(link::LinkArgs),
    /// Print a completion script for a shell
    Completions(manual::CompletionsArgs),
    /// Print the manual page
    Man,
}

/// The flags of every subcommand.
#[derive(clap::Args)]
#[command(about = None, long_about = None, next_help_heading = "General", next_display_order = 1000)]
struct GenericFlags {
    #[command(flatten)]
    release: ReleaseFlag,

    /// Colour messages [default: on a terminal]
    #[arg(long, global = true, hide_short_help = true, value_name = "BOOL", value_parser = flags::boolean)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    color: Option<bool>,

    /// Print help (--help-hidden for every option)
    #[arg(short, long, alias = "help-list", global = true, action = ArgAction::HelpShort)]
    help: (),

    /// Print help on every option
    #[arg(long, alias = "help-list-hidden", global = true, hide_short_help = true, action = ArgAction::HelpLong)]
    help_hidden: (),

    /// Print the version, and the LLVM version that it writes for
    #[arg(long, global = true, action = ArgAction::Version)]
    version: (),

    /// llvm-profdata accepts these and prints nothing for them.
    #[arg(long = "print-options", alias = "print-all-options", global = true, hide = true)]
    _print_options: bool,
}

/// Runs the command with the arguments of this process.
pub fn main() -> ExitCode {
    run_process().unwrap_or_else(|error| {
        // A closed pipe, as with `| head`, only means that the reader has seen enough, so no message is printed.
        if error.io_kind() == Some(std::io::ErrorKind::BrokenPipe) && error.file().is_none() {
            return ExitCode::SUCCESS;
        }
        messages::error(advice::of_error(&error));
        ExitCode::FAILURE
    })
}

fn run_process() -> Result<ExitCode> {
    survive_file_size_limit()?;
    let mut words = std::env::args_os();
    let implied_subcommand = words.next().filter(|program| cov::is_program_name(program)).map(|_| "cov".into());
    run(&mut definitions(), implied_subcommand.into_iter().chain(words))
}

/// The definitions of all subcommands and flags.
pub fn definitions() -> clap::Command {
    let mut definitions = Cli::command();
    definitions.build();
    definitions
}

/// Runs the command with the words after the program's name. The fuzz targets call it many times in one process.
pub fn run(definitions: &mut clap::Command, words: impl IntoIterator<Item = OsString>) -> Result<ExitCode> {
    let mut line = grammar::normalise(definitions, response::expand(words)?)?;
    line.refuse_urls()?;
    let release = ReleaseFlag::from(line.value_of("llvm-version"));
    // A merge may have a million operands, and clap would make several copies of each.
    let merge_operands = line.take_operands_of("merge");
    let parsed = definitions.try_get_matches_from_mut(line.into_words());
    let cli = match parsed.and_then(|mut matches| Cli::from_arg_matches_mut(&mut matches)) {
        Ok(cli) => cli,
        Err(stop) => return manual::explain(&stop, &release),
    };
    messages::set_color(cli.generic.color);
    // A collector handles signals itself, so that it can finish its batch before it ends.
    if !matches!(cli.subcommand, Subcommand::Collect(_)) {
        crate::system::clean_up_on_interrupt();
    }
    match cli.subcommand {
        Subcommand::Merge(mut args) => {
            args.inputs.paths = merge_operands;
            merge::run(args, release.choice()?)
        }
        Subcommand::Show(args) => show::run(args),
        Subcommand::Overlap(args) => overlap::run(args),
        Subcommand::Order(args) => order::run(args),
        Subcommand::Check(args) => check::run(args),
        Subcommand::Cov(args) => cov::run(args, release.in_force()?),
        Subcommand::Explain(command) => explain::run(command),
        Subcommand::Collect(args) => collect::run(args, release.choice()?),
        Subcommand::Link(args) => link::run(&args, &release),
        Subcommand::Completions(args) => manual::completions(&args, Cli::command()),
        Subcommand::Man => manual::man_page(Cli::command()),
    }
}

/// With a handler for SIGXFSZ, a write past the limit fails like any other and is reported.
fn survive_file_size_limit() -> Result<()> {
    #[cfg(unix)]
    signal_hook::flag::register(signal_hook::consts::SIGXFSZ, std::sync::Arc::default())?;
    Ok(())
}
