//! The commands that answer questions about a profile.

mod blame;
mod diff;
mod html;
mod stale;
mod top;

pub(super) mod reading;

use std::process::ExitCode;

use self::reading::REMEDIES;
use super::flags::{self, OutputFlag, ThreadsFlag};
use crate::cli::report;
use crate::diagnostic::Result;
use crate::inspect::Pattern;
use crate::inspect::explain::{Attribution, Layout};

/// As many rows as a terminal shows at once.
const ROWS_FOR_PEOPLE: usize = 20;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// List the hottest functions, by their share of the profile
    Top(top::Args),
    /// List the functions that changed between two profiles
    Diff(diff::Args),
    /// Measure how much of a profile a build can still use
    Stale(stale::Args),
    /// List the inputs of a merge that give the most counts
    Blame(blame::Args),
    /// Draw a profile as one web page
    Html(html::Args),
}

pub(super) fn run(command: Command) -> Result<ExitCode> {
    let status = match command {
        Command::Top(args) => top::run(args),
        Command::Diff(args) => diff::run(args),
        Command::Stale(args) => stale::run(args),
        Command::Blame(args) => blame::run(args),
        Command::Html(args) => html::run(args),
    };
    status.map_err(|error| REMEDIES.of_error(error))
}

/// The flags of every command that prints a ranked list.
#[derive(clap::Args)]
struct ListFlags {
    /// Print at most N rows of each list; 0 for all [default: 20, and all in JSON]
    #[arg(short = 'n', long, alias = "topn", value_name = "N", value_parser = flags::number::<usize>)]
    limit: Option<usize>,

    #[command(flatten)]
    format: report::FormatFlags,

    #[command(flatten)]
    output: OutputFlag,

    #[command(flatten)]
    threads: ThreadsFlag,
}

impl ListFlags {
    fn layout(&self) -> Layout {
        let json = self.format.is_json();
        let rows = match self.limit {
            None if !json => ROWS_FOR_PEOPLE,
            None | Some(0) => usize::MAX,
            Some(rows) => rows,
        };
        let terminal = report::is_terminal(&self.output).then(terminal_size::terminal_size).flatten();
        Layout { json, rows, width: terminal.map(|(width, _)| width.0.into()) }
    }
}

/// The flags that say which counts are meant.
#[derive(clap::Args)]
struct ChoiceFlags {
    /// Take only the functions whose mangled or demangled name matches
    #[arg(long, value_name = "REGEX")]
    function: Option<String>,

    /// Count inlined code for the function that it was written in
    #[arg(long)]
    without_inlinees: bool,
}

impl ChoiceFlags {
    fn pattern(&self) -> Result<Option<Pattern>> {
        self.function.as_deref().map(Pattern::new).transpose()
    }

    fn attribution(&self) -> Attribution {
        if self.without_inlinees { Attribution::Own } else { Attribution::WithInlinees }
    }
}
