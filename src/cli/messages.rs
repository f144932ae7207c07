//! Errors, warnings and notes on standard error.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{IsTerminal, Write};
use std::sync::OnceLock;

use clap::builder::styling::{AnsiColor, Style};

use crate::warning::{Warning, WarningKind};

/// How many findings of one sort are printed before the rest become a count.
pub(super) const SHOWN: usize = 10;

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
    let mut seen = BTreeMap::<_, usize>::new();
    for finding in warnings {
        let count = seen.entry((finding.kind(), sort_of(finding))).or_default();
        *count += 1;
        match finding.count() {
            _ if *count > SHOWN => {}
            1 => warning(finding),
            times => warning(format_args!("{finding} ({times} times)")),
        }
    }
    for ((_, sort), count) in seen.iter().filter(|&(_, &count)| count > SHOWN) {
        warning(format_args!("and {} more like: {sort}", count - SHOWN));
    }
    if seen.keys().any(|&(kind, _)| kind == WarningKind::CountMismatch) {
        plain(SAME_BINARY_HINT);
    }
}

/// The message up to its first particular: a number, a quoted name or an explanation.
fn sort_of(finding: &Warning) -> &str {
    let is_particular = |letter: char| letter.is_ascii_digit() || ":;'\"".contains(letter);
    finding.message().split(is_particular).map(str::trim).find(|part| !part.is_empty()).unwrap_or_default()
}

fn labelled(label: &str, color: AnsiColor, message: impl Display) {
    let colored = COLOR.get_or_init(|| std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none());
    let style = if *colored { color.on_default().bold() } else { Style::new() };
    plain(format_args!("{style}{label}:{style:#} {message}"));
}
