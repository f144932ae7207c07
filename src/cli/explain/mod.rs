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
use crate::inspect::explain::{Attribution, ListLayout};
use crate::inspect::report::NameSearch;

/// As many rows as a terminal shows at once.
const ROWS_FOR_PEOPLE: usize = 20;

#[derive(clap::Subcommand)]
pub(super) enum ExplainCommand {
    /// List the hottest functions, by their share of the profile
    Top(top::TopArgs),
    /// List the functions that changed between two profiles
    Diff(diff::DiffArgs),
    /// Measure how much of a profile a build can still use
    Stale(stale::StaleArgs),
    /// List the inputs of a merge that give the most counts
    Blame(blame::BlameArgs),
    /// Draw a profile as one web page
    Html(html::HtmlArgs),
}

pub(super) fn run(command: ExplainCommand) -> Result<ExitCode> {
    let status = match command {
        ExplainCommand::Top(args) => top::run(args),
        ExplainCommand::Diff(args) => diff::run(args),
        ExplainCommand::Stale(args) => stale::run(args),
        ExplainCommand::Blame(args) => blame::run(args),
        ExplainCommand::Html(args) => html::run(args),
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
    fn layout(&self) -> ListLayout {
        let json = self.format.is_json();
        let rows = match self.limit {
            None if !json => ROWS_FOR_PEOPLE,
            None | Some(0) => usize::MAX,
            Some(rows) => rows,
        };
        let terminal = report::is_terminal(&self.output).then(terminal_size::terminal_size).flatten();
        ListLayout { json, rows, width: terminal.map(|(width, _)| width.0.into()) }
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
    fn pattern(&self) -> Result<Option<NameSearch>> {
        self.function.as_deref().map(NameSearch::new).transpose()
    }

    fn attribution(&self) -> Attribution {
        if self.without_inlinees { Attribution::Own } else { Attribution::WithInlinees }
    }
}
