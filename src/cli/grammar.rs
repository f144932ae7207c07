//! LLVM's option grammar, rewritten into the plain form that clap reads.
//!
//! What a word means follows from clap's definitions, so a flag is declared once:
//! - any name takes one dash or two;
//! - a one-letter option that takes a value may have it attached, as in `-n5` or `-oapp.html`;
//! - a `bool` flag also takes `=true` and `=false`;
//! - the flags of an exclusive group are selectors: they take no value, and the last one wins;
//! - an empty value unsets an option that has no default, and adds nothing to a list of paths;
//! - an option that takes any number of values takes all the operands after it.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use bstr::ByteSlice;
use clap::{Arg, ArgAction, Command, ValueHint};

use super::{flags, wildcards};
use crate::diagnostic::{Error, Result};
use crate::system;

/// A command line, with its options apart from its operands.
#[derive(Default)]
pub(super) struct CommandLine {
    /// The subcommand and any nested ones, outermost first.
    subcommands: Vec<OsString>,
    /// Long names, and their values.
    options: Vec<(String, Option<OsString>)>,
    operands: Vec<OsString>,
    /// The long name of the option that takes the operands from here on.
    operand_taker: Option<String>,
    /// The values of the options that name files or folders.
    paths: Vec<OsString>,
}

/// Sorts the words after the program's name. `root` must have been built.
pub(super) fn normalise(root: &Command, words: Vec<OsString>) -> Result<CommandLine> {
    let mut words = words.into_iter();
    let mut line = CommandLine::default();
    let mut command = root;
    while let Some(word) = words.next() {
        if word == "--" {
            for word in words.by_ref() {
                line.add_operand(word);
            }
        } else if is_option(&word) {
            line.add_option(command, &word, &mut words)?;
        } else if command.has_subcommands() {
            command = command.find_subcommand(&word).unwrap_or(command);
            line.subcommands.push(word);
        } else {
            line.add_operand(word);
        }
    }
    if cfg!(windows) {
        line.operands = wildcards::expand(line.operands)?;
    }
    Ok(line)
}

impl CommandLine {
    /// The last value of the option with this long name.
    pub fn value_of(&self, long: &str) -> Option<OsString> {
        self.options.iter().rfind(|(name, _)| name == long)?.1.clone()
    }

    /// Takes the operands out of the line, if it is for this subcommand.
    pub fn take_operands_of(&mut self, subcommand: &str) -> Vec<OsString> {
        let is_meant = self.subcommands.first().is_some_and(|name| name == subcommand);
        if is_meant { std::mem::take(&mut self.operands) } else { Vec::new() }
    }

    /// Fails if a URL stands where a path is meant. Some paths are only searched, so no later step would notice.
    pub fn refuse_urls(&self) -> Result<()> {
        // The Spark job runs `--print-levels` to learn what a command line means, and fetches the URLs in it by itself.
        if self.options.iter().any(|(name, _)| name == "print-levels") {
            return Ok(());
        }
        for path in self.paths.iter().chain(&self.operands).map(Path::new) {
            system::refuse_url(path).map_err(|error| Error::io(path, error))?;
        }
        Ok(())
    }

    /// The line as clap is to read it.
    pub fn into_words(self) -> impl Iterator<Item = OsString> {
        let options = self.options.into_iter().map(|(name, value)| {
            let mut word = OsString::from(format!("--{name}"));
            if let Some(value) = value {
                word.extend([OsStr::new("="), &value]);
            }
            word
        });
        let escape = self.operands.iter().any(|operand| is_option(operand)).then(|| "--".into());
        ["profweld".into()].into_iter().chain(self.subcommands).chain(options).chain(escape).chain(self.operands)
    }

    fn add_operand(&mut self, word: OsString) {
        match &self.operand_taker {
            Some(long) => self.options.push((long.clone(), Some(word))),
            None => self.operands.push(word),
        }
    }

    fn add_option(&mut self, command: &Command, word: &OsStr, rest: &mut impl Iterator<Item = OsString>) -> Result<()> {
        let (name, value) = split_option(command, word.as_encoded_bytes());
        let name = name.to_str_lossy();
        let value = value.map(|value| value.to_os_str_lossy().into_owned());
        let Some((arg, long)) = find(command, &name) else {
            // An unknown option is passed on, so that clap reports it and suggests a similar one.
            self.options.push((name.into_owned(), value));
            return Ok(());
        };
        if matches!(arg.get_action(), ArgAction::SetTrue) {
            return self.add_switch(command, arg, long, value);
        }
        if arg.get_num_args().is_some_and(|count| count.max_values() > 1) {
            self.operand_taker = Some(long.to_owned());
        }
        let needs_value = arg.get_num_args().is_some_and(|count| count.min_values() > 0);
        let value = value.or_else(|| needs_value.then(|| rest.next()).flatten());
        if needs_value && value.is_none() {
            return Err(Error::usage(format_args!("the {} option requires a value", word.display())));
        }
        if arg.get_value_hint() == ValueHint::AnyPath {
            self.paths.extend(value.clone());
        }
        let is_empty = needs_value && value.as_ref().is_some_and(|value| value.is_empty());
        match arg.get_action() {
            ArgAction::Set if is_empty && arg.get_default_values().is_empty() => self.forget(long),
            ArgAction::Append if is_empty && arg.get_value_hint() == ValueHint::AnyPath => {}
            _ => self.options.push((long.to_owned(), value)),
        }
        Ok(())
    }

    fn add_switch(&mut self, command: &Command, arg: &Arg, long: &str, value: Option<OsString>) -> Result<()> {
        let rivals = rivals(command, arg);
        let on = match value {
            None => true,
            Some(_) if !rivals.is_empty() => {
                return Err(Error::usage(format_args!("the --{long} option does not allow a value")));
            }
            Some(value) => {
                flags::boolean(&value.to_string_lossy()).map_err(|error| error.context(format!("--{long}")))?
            }
        };
        for name in rivals.into_iter().chain([long]) {
            self.forget(name);
        }
        if on {
            self.options.push((long.to_owned(), None));
        }
        Ok(())
    }

    fn forget(&mut self, long: &str) {
        self.options.retain(|(name, _)| name != long);
    }
}

fn is_option(word: &OsStr) -> bool {
    matches!(word.as_encoded_bytes(), [b'-', _, ..])
}

/// The name and the value in a word such as `--topn=5`, `-topn=5` or `-n5`.
fn split_option<'w>(command: &Command, word: &'w [u8]) -> (&'w [u8], Option<&'w [u8]>) {
    let after_dashes = word.strip_prefix(b"--").unwrap_or(&word[1..]);
    let (name, value) = match after_dashes.split_once_str("=") {
        Some((name, value)) => (name, Some(value)),
        None => (after_dashes, None),
    };
    if !word.starts_with(b"--") && has_attached_value(command, &name.to_str_lossy()) {
        return (&after_dashes[..1], Some(&after_dashes[1..]));
    }
    (name, value)
}

/// Whether `name` is a one-letter option followed by its value.
///
/// Long names also come after one dash, and a misspelled one such as `-outptu` must not write to a file named `utptu`.
/// So what could be a name is not taken for a value.
fn has_attached_value(command: &Command, name: &str) -> bool {
    let Some((letter, value)) = name.split_at_checked(1) else { return false };
    let takes_value = find(command, letter).is_some_and(|(arg, _)| arg.get_action().takes_values());
    let could_be_name = value.starts_with(|first: char| first.is_ascii_alphabetic())
        && value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    takes_value && !value.is_empty() && !could_be_name && find(command, name).is_none()
}

/// The option that goes by `name`, and its long name.
fn find<'a>(command: &'a Command, name: &str) -> Option<(&'a Arg, &'a str)> {
    let letter = name.parse::<char>().ok();
    let arg = command.get_arguments().find(|arg| {
        arg.get_long() == Some(name)
            || (letter.is_some() && arg.get_short() == letter)
            || arg.get_all_aliases().is_some_and(|aliases| aliases.contains(&name))
    })?;
    Some((arg, arg.get_long()?))
}

/// The long names of the selectors that share an exclusive group with `arg`.
fn rivals<'a>(command: &'a Command, arg: &Arg) -> Vec<&'a str> {
    let is_selector = |other: &&Arg| matches!(other.get_action(), ArgAction::SetTrue);
    let groups = command.get_groups().filter(|group| group.get_args().any(|id| id == arg.get_id()));
    let ids: Vec<_> = groups.filter(|&group| !group.clone().is_multiple()).flat_map(|group| group.get_args()).collect();
    let members = command.get_arguments().filter(|other| ids.contains(&other.get_id()));
    members.filter(is_selector).filter_map(Arg::get_long).collect()
}
