//! Errors, warnings and notes on standard error.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{IsTerminal, Write};
use std::sync::OnceLock;

use clap::builder::styling::{AnsiColor, Style};

use super::advice::Advised;
use crate::diagnostic::{Printable, Warning, WarningKind};
use crate::fleet::Rejection;

/// How many findings of one sort are printed before the rest become a count.
const SHOWN: usize = 10;

const SAME_BINARY_HINT: &str = "Make sure that all profile data to be merged is generated from the same binary.";

static COLOR: OnceLock<bool> = OnceLock::new();

pub(super) fn set_color(choice: Option<bool>) {
    if let Some(choice) = choice {
        _ = COLOR.set(choice);
    }
}

pub(super) fn error(message: impl Display) {
    labelled("error", AnsiColor::Red, message);
}

pub(super) fn warning(message: impl Display) {
    labelled("warning", AnsiColor::Magenta, message);
}

pub(super) fn note(message: impl Display) {
    labelled("note", AnsiColor::Cyan, message);
}

/// Prints a line as it is. There is nowhere to report that standard error has failed.
pub(super) fn plain(line: impl Display) {
    _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// Prints the first few warnings of each sort, and how many more there are.
pub(super) fn warnings<'a>(warnings: impl IntoIterator<Item = &'a Warning>) {
    let mut sorts = Sorts::default();
    let mut needs_hint = false;
    // Notices about a whole file have a limit of their own, which the user can lift.
    let is_exempt = |finding: &Warning| finding.kind() == WarningKind::Notice && finding.function().is_none();
    for finding in warnings.into_iter().filter(|finding| is_exempt(finding) || sorts.admit(finding.message())) {
        needs_hint |= finding.kind() == WarningKind::CountMismatch;
        match finding.count() {
            1 => warning(Advised(finding, finding.remedy())),
            times => warning(Advised(format_args!("{finding} ({times} times)"), finding.remedy())),
        }
    }
    sorts.print_rest();
    if needs_hint {
        plain(SAME_BINARY_HINT);
        plain(
            "Where a function differs between inputs, the counts of the named input were left out for that function.",
        );
    }
}

/// The same for bad inputs.
pub(super) fn rejections(rejections: &[Rejection], as_errors: bool) {
    let mut sorts = Sorts::default();
    let shown = rejections.iter().filter(|rejection| sorts.admit(rejection.error.message()));
    shown.map(|bad| Advised(bad, bad.error.remedy())).for_each(if as_errors { error } else { warning });
    sorts.print_rest();
}

/// How many messages of each sort there are.
#[derive(Default)]
struct Sorts<'a>(BTreeMap<&'a str, usize>);

impl<'a> Sorts<'a> {
    /// Counts a message, and says whether it is among the first of its sort.
    fn admit(&mut self, message: &'a str) -> bool {
        // Messages are alike up to their first particular: a number, a quoted name or an explanation.
        let is_particular = |letter: char| letter.is_ascii_digit() || ":;'\"".contains(letter);
        let sort = message.split(is_particular).map(str::trim).find(|part| !part.is_empty());
        let count = self.0.entry(sort.unwrap_or_default()).or_default();
        *count += 1;
        *count <= SHOWN
    }

    fn print_rest(&self) {
        for (sort, count) in self.0.iter().filter(|&(_, &count)| count > SHOWN) {
            warning(format_args!("and {} more like: {}", count - SHOWN, Printable::new(sort)));
        }
    }
}

fn labelled(label: &str, color: AnsiColor, message: impl Display) {
    let colored = COLOR.get_or_init(|| std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none());
    let style = if *colored { color.on_default().bold() } else { Style::new() };
    plain(format_args!("{style}{label}:{style:#} {message}"));
}
