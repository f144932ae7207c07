//! The flags that say how functions are named.

use std::ffi::OsString;
use std::io::{Seek, Write};
use std::process::{Command, Stdio};

use bstr::ByteSlice;

use crate::cli::messages;
use crate::coverage::{Names, Report};
use crate::diagnostic::{Error, Result};

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct DemanglerFlags {
    /// Demangle names, as HTML and Cobertura always do
    #[arg(long)]
    demangle: bool,

    /// Demangle with this program; repeat the flag for each of its arguments
    #[arg(long = "Xdemangler", value_name = "WORD", hide_short_help = true)]
    command: Vec<OsString>,
}

impl DemanglerFlags {
    /// Fails if there is no such program, before any work is done.
    pub fn check(&self) -> Result<()> {
        match self.command.first().filter(|program| which::which(program).is_err()) {
            Some(program) => Err(Error::usage(format_args!("could not find the demangler {}", program.display()))),
            None => Ok(()),
        }
    }

    /// As in LLVM, a demangler that fails does not stop the report.
    pub fn names(&self, report: &Report<'_>) -> Names {
        let built_in = if self.demangle { Names::Demangled } else { Names::Usual };
        let Some((program, arguments)) = self.command.split_first() else { return built_in };
        let names: Vec<_> = report.function_names().collect();
        match run(Command::new(program).args(arguments), &names) {
            Ok(readable) => Names::Given(names.into_iter().map(<[u8]>::to_vec).zip(readable).collect()),
            Err(error) => {
                messages::warning(error.in_file(program.display()));
                built_in
            }
        }
    }
}

/// The demangler reads a name on each line and prints one for each.
fn run(demangler: &mut Command, names: &[&[u8]]) -> Result<Vec<Vec<u8>>> {
    // The names reach the demangler through a file. With pipes both ways, each process could block on the other.
    let mut input = tempfile::tempfile()?;
    input.write_all(&names.iter().flat_map(|&name| [name, b"\n"]).collect::<Vec<_>>().concat())?;
    input.rewind()?;
    let output = demangler.stdin(input).stderr(Stdio::inherit()).output()?;
    if !output.status.success() {
        return Err(Error::usage(format_args!("the demangler failed ({})", output.status)));
    }
    let readable: Vec<_> =
        output.stdout.lines().filter(|line| !line.is_empty()).map(|line| line.trim_ascii_end().to_vec()).collect();
    if readable.len() != names.len() {
        return Err(Error::usage("demangler did not provide expected number of symbols"));
    }
    Ok(readable)
}
