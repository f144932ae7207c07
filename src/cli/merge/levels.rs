//! Telling a program that merges in levels, such as the Spark job, what a command line means.
//!
//! A flag's level follows from the struct that declares it, so there is no list that a new flag could be missing from.

use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::path::Path;

use bstr::ByteSlice;
use clap::{Arg, ValueHint};
use serde::Serialize;

use super::input_flags::{AddingFlags, ReadingFlags};
use super::typed::{TypedFlags, flags_of};
use crate::cli::binary_flags;
use crate::cli::flags::{self, DiscriminatorFlags, ReleaseFlag, ThreadsFlag};
use crate::cli::inputs::InputFlags;
use crate::diagnostic::Result;
use crate::fleet::FileFilter;
use crate::system::Written;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    /// The flag acts on the inputs and must do so only once, so it goes to the first level.
    First,
    Every,
    /// The flag shapes the output and may drop data, so it goes to the last level.
    Last,
}

#[derive(Serialize)]
struct Plan<'a> {
    flags: Vec<Flag<'a>>,
    operands: Vec<String>,
    normalize_total: u64,
}

#[derive(Serialize)]
struct Flag<'a> {
    name: &'a str,
    value: Option<String>,
    level: Level,
    is_path: bool,
}

struct Levels {
    first: Vec<Arg>,
    every: Vec<Arg>,
}

impl Levels {
    fn new() -> Self {
        let first = [flags_of::<InputFlags>(), flags_of::<ReadingFlags>(), flags_of::<binary_flags::BinaryFlags>()];
        let every = [
            flags_of::<AddingFlags>(),
            flags_of::<DiscriminatorFlags>(),
            flags_of::<ReleaseFlag>(),
            flags_of::<ThreadsFlag>(),
        ];
        Self { first: first.concat(), every: every.concat() }
    }

    fn of(&self, flag: &Arg) -> Level {
        let is_among = |flags: &[Arg]| flags.iter().any(|other| other.get_id() == flag.get_id());
        match (is_among(&self.first), is_among(&self.every)) {
            (true, _) => Level::First,
            (_, true) => Level::Every,
            _ => Level::Last,
        }
    }
}

/// Prints as JSON each of the `known` flags that was typed, with its level, and the operands.
pub(super) fn print(known: &[Arg], typed: &TypedFlags, operands: &[OsString], normalize_total: u64) -> Result<Written> {
    let levels = Levels::new();
    let mut flags = Vec::new();
    for typed in typed.iter().filter(|typed| typed.id != "print_levels") {
        let Some(flag) = known.iter().find(|flag| *flag.get_id() == typed.id) else { continue };
        let Some(name) = flag.get_long() else { continue };
        let level = levels.of(flag);
        let is_path = flag.get_value_hint() == ValueHint::AnyPath;
        let value = |value: &OsString| flag.get_action().takes_values().then(|| one_letter_for_each_byte(value));
        flags.extend(typed.values.iter().map(|typed| Flag { name, value: value(typed), level, is_path }));
    }
    let operands = operands.iter().map(|operand| one_letter_for_each_byte(operand)).collect();
    let plan = Plan { flags, operands, normalize_total };
    flags::output(Path::new("-")).produce(|out| Ok(serde_json::to_writer(out, &plan).map_err(std::io::Error::from)?))
}

/// Spells each byte as the character with that number, because JSON must be UTF-8 and a path need not be.
fn one_letter_for_each_byte(word: &OsStr) -> String {
    word.as_encoded_bytes().iter().copied().map(char::from).collect()
}

/// Reads paths below a directory from standard input, each ended by a zero byte, and prints `take` or `skip` for each.
pub(super) fn filter_paths(filter: &FileFilter) -> Result<Written> {
    let mut paths = Vec::new();
    std::io::stdin().read_to_end(&mut paths)?;
    flags::output(Path::new("-")).produce(|out| {
        for path in paths.split_str("\0").filter(|path| !path.is_empty()) {
            writeln!(out, "{}", if filter.takes(&path.to_path_lossy()) { "take" } else { "skip" })?;
        }
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use clap::{Args, Command, FromArgMatches};

    use super::super::ProfileFlags;
    use super::*;
    use crate::cli::flags::ReleaseChoice;

    fn merge_options(flag: Option<String>) -> Option<String> {
        let words = ["merge".to_owned()].into_iter().chain(flag);
        let matches = ProfileFlags::augment_args(Command::new("merge")).try_get_matches_from(words).ok()?;
        let options = ProfileFlags::from_arg_matches(&matches).unwrap().options(ReleaseChoice::Default, None);
        Some(format!("{options:?}"))
    }

    #[test]
    fn no_flag_of_the_last_level_changes_how_inputs_are_read() {
        // Dropping the symbol lists of partial results comes to the same as dropping those of their inputs, and
        // `--lossless` only keeps a warning back for the last level. `--for-program` acts on the sum.
        let harmless = ["drop_profile_symbol_list", "lossless", "for_program"];
        let is_tried = |flag: &&Arg| !harmless.contains(&flag.get_id().as_str());
        let levels = Levels::new();
        let flags = flags_of::<ProfileFlags>();
        let plain = merge_options(None);
        for flag in flags.iter().filter(is_tried).filter(|flag| levels.of(flag) == Level::Last) {
            let name = flag.get_long().unwrap();
            let values = ["", "=3", "=104", "=flat"];
            let typed = values.into_iter().find_map(|value| merge_options(Some(format!("--{name}{value}"))));
            assert_eq!(typed, plain, "--{name} belongs in ReadingFlags or AddingFlags");
        }
    }
}
