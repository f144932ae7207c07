//! What the command says about itself: help, version, completions and the manual page.

use std::io::Write;
use std::process::ExitCode;

use clap::Command;
use clap::error::ErrorKind;
use clap_mangen::Man;

use super::flags::ReleaseFlag;
use crate::error::Result;
use crate::release::Release;

#[derive(clap::Args)]
pub(super) struct CompletionsArgs {
    /// The shell that is to read the script
    shell: clap_complete::Shell,
}

/// Prints why parsing stopped: a request for help or the version, or a mistake.
pub(super) fn explain(stop: &clap::Error, release: &ReleaseFlag) -> Result<ExitCode> {
    if stop.kind() == ErrorKind::DisplayVersion {
        let release = release.in_force()?.unwrap_or(Release::DEFAULT);
        // Scripts take the number after "LLVM version ", and some expect three parts.
        return print(format!("profweld {}\nLLVM version {release}.0.0\n", env!("CARGO_PKG_VERSION")).as_bytes());
    }
    let printed = stop.print();
    if stop.use_stderr() { Ok(ExitCode::FAILURE) } else { Ok(printed.map(|()| ExitCode::SUCCESS)?) }
}

pub(super) fn completions(args: &CompletionsArgs, mut root: Command) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut root, "profweld", &mut script);
    print(&script)
}

/// One page, with a part for each subcommand.
pub(super) fn man_page(root: Command) -> Result<ExitCode> {
    let mut page = Vec::new();
    Man::new(root).render(&mut page)?;
    print(&page)
}

fn print(text: &[u8]) -> Result<ExitCode> {
    std::io::stdout().write_all(text)?;
    Ok(ExitCode::SUCCESS)
}
