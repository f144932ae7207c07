//! The values of `--format`. Each command lists only its own, and knows the others so that it can say where they are.

use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::diagnostic::{Error, Result};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum Format {
    Text,
    Json,
    Html,
    Lcov,
    Cobertura,
    Sonarqube,
    Markdown,
}

/// The formats of one command.
pub(super) struct CommandFormats {
    command: &'static str,
    formats: &'static [Format],
}

pub(super) const EXPORT: CommandFormats = CommandFormats {
    command: "export",
    formats: &[Format::Text, Format::Json, Format::Lcov, Format::Cobertura, Format::Sonarqube],
};
pub(super) const REPORT: CommandFormats =
    CommandFormats { command: "report", formats: &[Format::Text, Format::Markdown, Format::Json] };
pub(super) const SHOW: CommandFormats = CommandFormats { command: "show", formats: &[Format::Text, Format::Html] };

impl CommandFormats {
    pub fn parser(&'static self) -> impl TypedValueParser<Value = Format> {
        let value = |format: &Format| Some(format.to_possible_value()?.hide(!self.formats.contains(format)));
        PossibleValuesParser::new(Format::value_variants().iter().filter_map(value)).try_map(|name| self.parse(&name))
    }

    fn parse(&self, name: &str) -> Result<Format> {
        let format = Format::from_str(name, false).map_err(Error::usage)?;
        if self.formats.contains(&format) {
            return Ok(format);
        }
        let owner = [EXPORT, REPORT, SHOW].into_iter().find(|other| other.formats.contains(&format));
        Err(Error::usage(format_args!("{name} format should be used with '{}'", owner.map_or("", |it| it.command))))
    }
}
