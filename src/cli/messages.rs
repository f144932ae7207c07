//! Errors, warnings and notes on standard error.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::Write;

use anstream::{AutoStream, ColorChoice};
use clap::builder::styling::{AnsiColor, Style};

use super::advice::Advised;
use crate::diagnostic::{Printable, Warning, WarningKind};
use crate::fleet::Rejection;

/// How many findings of one kind are printed before the rest become a count.
const SHOWN: usize = 10;

const SAME_BINARY_HINT: &str = "Make sure that all profile data to be merged is generated from the same binary.";

/// Without a choice, messages have colour on a terminal, unless `NO_COLOR` or the like says otherwise.
pub(super) fn set_color(choice: Option<bool>) {
    match choice {
        Some(true) => ColorChoice::Always.write_global(),
        Some(false) => ColorChoice::Never.write_global(),
        None => {}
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

/// Prints the first few warnings of each kind, and how many more there are.
pub(super) fn warnings<'a>(warnings: impl IntoIterator<Item = &'a Warning>) {
    let mut groups = MessageGroups::default();
    let mut needs_hint = false;
    // Notices about a whole file have a limit of their own, which the user can lift.
    let is_exempt = |finding: &Warning| finding.kind() == WarningKind::Notice && finding.function().is_none();
    for finding in warnings.into_iter().filter(|finding| is_exempt(finding) || groups.admit(finding.message())) {
        needs_hint |= finding.kind() == WarningKind::CountMismatch;
        match finding.count() {
            1 => warning(Advised(finding, finding.remedy())),
            times => warning(Advised(format_args!("{finding} ({times} times)"), finding.remedy())),
        }
    }
    groups.print_rest();
    if needs_hint {
        plain(SAME_BINARY_HINT);
        plain(
            "Where a function differs between inputs, the counts of the named input were left out for that function.",
        );
    }
}

/// Prints the first few rejected inputs of each kind, and how many more there are.
pub(super) fn rejections(rejections: &[Rejection], as_errors: bool) {
    let mut groups = MessageGroups::default();
    for rejection in rejections {
        if groups.admit(rejection.error.message()) {
            let message = Advised(rejection, rejection.error.remedy());
            if as_errors { error(message) } else { warning(message) }
        }
    }
    groups.print_rest();
}

/// How many messages of each kind there are.
#[derive(Default)]
struct MessageGroups<'a>(BTreeMap<&'a str, usize>);

impl<'a> MessageGroups<'a> {
    /// Counts a message, and says whether it is among the first of its kind.
    fn admit(&mut self, message: &'a str) -> bool {
        // Two messages are of one kind if they agree up to their first detail: a number, a quoted name or an
        // explanation.
        let is_particular = |letter: char| letter.is_ascii_digit() || ":;'\"".contains(letter);
        let group = message.split(is_particular).map(str::trim).find(|part| !part.is_empty());
        let count = self.0.entry(group.unwrap_or_default()).or_default();
        *count += 1;
        *count <= SHOWN
    }

    fn print_rest(&self) {
        for (group, count) in self.0.iter().filter(|&(_, &count)| count > SHOWN) {
            warning(format_args!("and {} more like: {}", count - SHOWN, Printable::new(group)));
        }
    }
}

fn labelled(label: &str, color: AnsiColor, message: impl Display) {
    let is_colored = AutoStream::choice(&std::io::stderr()) != ColorChoice::Never;
    let style = if is_colored { color.on_default().bold() } else { Style::new() };
    let line = format!("{style}{label}:{style:#} {message}\n");
    // This stream translates colours for the older consoles of Windows.
    _ = AutoStream::always(std::io::stderr()).write_all(line.as_bytes());
}
