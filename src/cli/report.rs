//! What the commands that report on profiles share: their common flags, and how they print.

use std::io::{self, IsTerminal, Write};
use std::path::Path;

use crate::cli::flags::{self, OutputFlag};
use crate::cli::inputs::InputFlags;
use crate::cli::messages;
use crate::diagnostic::{Error, Printable, Remedy, Result, Warning};
use crate::ingest::{Ingest, Inputs};
use crate::inspect::report::Warn;
use crate::inspect::{NamedProfile, ProfileLoader};

#[derive(clap::Args)]
pub(super) struct LoadingFlag {
    /// The largest profile to take from a packed file or a pipe [default: 2G]
    #[arg(long, value_name = "SIZE", value_parser = flags::size, hide_short_help = true)]
    max_inflated_size: Option<u64>,
}

impl LoadingFlag {
    pub fn loading(&self) -> ProfileLoader {
        ProfileLoader { max_inflated_size: self.max_inflated_size }
    }
}

#[derive(clap::Args)]
pub(super) struct FormatFlags {
    /// Print JSON
    #[arg(long)]
    json: bool,

    /// Form of the output, spelled as for show
    #[arg(long, hide_short_help = true, value_name = "FORMAT", default_value = "text", value_parser = ["text", "json"])]
    show_format: String,
}

impl FormatFlags {
    pub fn is_json(&self) -> bool {
        self.json || self.show_format == "json"
    }
}

pub(super) fn percentage(word: &str) -> Result<f64> {
    let number = word.strip_suffix('%').unwrap_or(word).parse().ok();
    number
        .filter(|number| (0.0..=100.0).contains(number))
        .ok_or_else(|| Error::usage("expected a number from 0 to 100"))
}

/// The remedies that a command has flags for. Others are left out of its messages, since they would advise a flag that
/// it refuses.
#[derive(Clone, Copy)]
pub(super) struct Remedies(pub &'static [Remedy]);

impl Remedies {
    /// The remedies of a command that reads a profile and no program.
    pub const OF_LOADING: Self = Self(&[Remedy::RaiseInflatedSize]);

    fn has(self, remedy: Option<Remedy>) -> bool {
        remedy.is_some_and(|remedy| self.0.contains(&remedy))
    }

    pub fn of_error(self, error: Error) -> Error {
        if self.has(error.remedy()) { error } else { error.without_remedy() }
    }

    pub fn warn(self, warnings: impl IntoIterator<Item = Warning>) {
        let own = |warning: Warning| if self.has(warning.remedy()) { warning } else { warning.without_remedy() };
        messages::warnings(&Vec::from_iter(warnings.into_iter().map(own)));
    }
}

pub(super) const NO_INPUTS: &str = "no input files found in the given paths";

/// How the inputs of a report on many profiles are found. Its output is none of them.
pub(super) fn ingest(flags: &InputFlags, inputs: &Inputs, output: &OutputFlag) -> Result<Ingest> {
    for (input, _) in inputs.iter() {
        refuse_to_overwrite(&input, output)?;
    }
    Ok(Ingest { exclude: Vec::from_iter(output.path().map(Into::into)), ..flags.options(Default::default())?.ingest() })
}

/// Prints what `report` makes of one profile.
pub(super) fn report_on(
    profile: &Path,
    loading: &LoadingFlag,
    output: &OutputFlag,
    remedies: Remedies,
    report: impl FnOnce(NamedProfile<'_>, &mut dyn Write, Warn<'_>) -> Result<()>,
) -> Result<()> {
    refuse_to_overwrite(profile, output)?;
    let name = profile.to_string_lossy();
    let warn = &mut |warnings: &[Warning]| remedies.warn(warnings.iter().map(|found| found.clone().in_input(&name, 0)));
    // Once the profile is open, an I/O error can only be about the output, so only other errors name the profile.
    let name_profile = |error: Error| if error.io_kind().is_some() { error } else { error.in_file(&name) };
    let printed = print_names(output, |out| {
        loading.loading().with_profile(profile, |profile| report(profile, out, warn).map_err(name_profile))
    });
    printed.map_err(|error| remedies.of_error(error))
}

/// Prints text that holds names from a profile. Files and pipes get their bytes, as from llvm-profdata, but a terminal
/// would obey their control characters.
pub(super) fn print_names(output: &OutputFlag, print: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let printed = output.print(|out| {
        if !is_terminal(output) {
            return print(out);
        }
        let mut escaping = EscapingWriter { out, line: Vec::new() };
        print(&mut escaping)?;
        Ok(escaping.flush()?)
    });
    printed.map(drop)
}

pub(super) fn is_terminal(output: &OutputFlag) -> bool {
    output.path().is_none() && io::stdout().is_terminal()
}

/// A report must not take the place of the file that it is about.
pub(super) fn refuse_to_overwrite(input: &Path, output: &OutputFlag) -> Result<()> {
    match output.path().map(|output| (input.canonicalize(), output.canonicalize())) {
        Some((Ok(input), Ok(output))) if input == output && input.is_file() => {
            Err(Error::usage("Input file name cannot be the same as the output file name!"))
        }
        _ => Ok(()),
    }
}

/// Escapes control characters other than line ends and tabs.
struct EscapingWriter<'a> {
    out: &'a mut dyn Write,
    /// The bytes since the last line end or tab. They are held back because they may end in half a UTF-8 character.
    line: Vec<u8>,
}

impl Write for EscapingWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for &byte in bytes {
            if byte == b'\n' || byte == b'\t' {
                write!(self.out, "{}{}", Printable::new(&self.line), char::from(byte))?;
                self.line.clear();
            } else {
                self.line.push(byte);
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        write!(self.out, "{}", Printable::new(&std::mem::take(&mut self.line)))?;
        self.out.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_terminal_gets_no_control_characters_from_names() {
        let mut shown = Vec::new();
        let mut writer = EscapingWriter { out: &mut shown, line: Vec::new() };
        for &byte in b"a\x1b[2J\xc3\xa9\t1\nend\r".iter() {
            writer.write_all(&[byte]).unwrap();
        }
        writer.flush().unwrap();
        assert_eq!(String::from_utf8(shown).unwrap(), "a\\u{1b}[2Jé\t1\nend\\r");
    }
}
