//! Which flags the user typed, which clap's derived structs do not remember.

use std::ffi::OsString;

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Command, Id};

/// A field that declares no flag. It must come before the others, since they take their values out of the matches.
#[derive(Default)]
pub(super) struct TypedFlags(Vec<TypedFlag>);

pub(super) struct TypedFlag {
    pub id: Id,
    times: usize,
    /// Its values. They are kept only for `--print-levels`, as there may be a million weighted inputs.
    pub values: Vec<OsString>,
}

impl TypedFlags {
    pub fn iter(&self) -> impl Iterator<Item = &TypedFlag> {
        self.0.iter()
    }

    pub fn contains(&self, id: &str) -> bool {
        self.times(id) > 0
    }

    /// How many values the flag was given.
    pub fn times(&self, id: &str) -> usize {
        self.iter().find(|flag| flag.id == id).map_or(0, |flag| flag.times)
    }
}

impl clap::FromArgMatches for TypedFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let is_typed = |id: &&Id| matches.value_source(id.as_str()) == Some(ValueSource::CommandLine);
        let ids = || matches.ids().filter(is_typed);
        let keeps_values = ids().any(|id| id == "print_levels");
        let typed = |id: &Id| {
            let values = matches.get_raw(id.as_str()).unwrap_or_default();
            let times = values.len();
            let kept = values.take_while(|_| keeps_values);
            TypedFlag { id: id.clone(), times, values: kept.map(OsString::from).collect() }
        };
        Ok(Self(ids().map(typed).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|typed| *self = typed)
    }
}

impl clap::Args for TypedFlags {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}

/// The flags that a struct declares.
pub(super) fn flags_of<Flags: clap::Args>() -> Vec<Arg> {
    Flags::augment_args(Command::new("merge")).get_arguments().cloned().collect()
}
