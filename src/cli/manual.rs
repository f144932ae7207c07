//! What the command says about itself: help, version, completions and the manual page.

use std::io::Write;
use std::process::ExitCode;

use bstr::ByteSlice;
use clap::Command;
use clap::error::ErrorKind;
use clap_mangen::Man;

use super::flags::ReleaseFlag;
use crate::diagnostic::Result;
use crate::profile::Release;

#[derive(clap::Args)]
pub(super) struct CompletionsArgs {
    /// The shell that is to read the script
    shell: clap_complete::Shell,
}

/// Prints why parsing stopped: a request for help or the version, or a mistake.
pub(super) fn explain(stop: &clap::Error, release: &ReleaseFlag) -> Result<ExitCode> {
    if stop.kind() == ErrorKind::DisplayVersion {
        let release = release.in_force()?.unwrap_or(Release::DEFAULT);
        // Scripts take the number after "LLVM version ", or the first number of all, and some expect three parts.
        let mut lines = [format!("profweld {}\n", env!("CARGO_PKG_VERSION")), format!("LLVM version {release}.0.0\n")];
        if has_name_of_llvm() {
            lines.reverse();
        }
        return print(lines.concat().as_bytes());
    }
    let printed = stop.print();
    if stop.use_stderr() { Ok(ExitCode::FAILURE) } else { Ok(printed.map(|()| ExitCode::SUCCESS)?) }
}

/// Whether the program was started as `llvm-profdata` or `llvm-cov`, perhaps with a target or a release.
fn has_name_of_llvm() -> bool {
    let program = std::path::PathBuf::from(std::env::args_os().next().unwrap_or_default());
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    name.contains("llvm-profdata") || name.contains("llvm-cov")
}

pub(super) fn completions(args: &CompletionsArgs, mut root: Command) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut root, "profweld", &mut script);
    print(&script)
}

/// One page, with a part for each subcommand.
pub(super) fn man_page(root: Command) -> Result<ExitCode> {
    let manual = Man::new(root.clone());
    let mut page = Vec::new();
    manual.render_title(&mut page)?;
    manual.render_name_section(&mut page)?;
    describe(&root, &mut page)?;
    describe_subcommands(&root, root.get_name(), &mut page)?;
    print(&page)
}

/// Adds a part for each subcommand of `parent`. `words` are the words of the command line that call `parent`.
fn describe_subcommands(parent: &Command, words: &str, page: &mut Vec<u8>) -> std::io::Result<()> {
    for subcommand in parent.get_subcommands().filter(|subcommand| !subcommand.is_hide_set()) {
        let name = format!("{words} {}", subcommand.get_name());
        writeln!(page, ".SH {}\n{}.", name.to_uppercase(), subcommand.get_about().unwrap_or_default())?;
        let mut part = Vec::new();
        describe(&subcommand.clone().bin_name(&name).disable_help_flag(true), &mut part)?;
        page.extend(part.replace(".SH ", ".SS "));
        describe_subcommands(subcommand, &name, page)?;
    }
    Ok(())
}

fn describe(command: &Command, page: &mut Vec<u8>) -> std::io::Result<()> {
    let manual = Man::new(command.clone().mut_args(|arg| arg.hide_short_help(false)));
    // A synopsis that listed every flag would fill a screen.
    let usage = command.clone().render_usage().to_string();
    writeln!(page, ".SH SYNOPSIS\n{}", usage.trim_start_matches("Usage: "))?;
    manual.render_options_section(page)?;
    if let Some(examples) = command.get_after_help() {
        let examples = examples.to_string().replace('\\', "\\e").replace('-', "\\-");
        let lines: Vec<_> = examples.lines().skip(1).map(str::trim_start).collect();
        writeln!(page, ".SH EXAMPLES\n.nf\n{}\n.fi", lines.join("\n"))?;
    }
    Ok(())
}

fn print(text: &[u8]) -> Result<ExitCode> {
    std::io::stdout().write_all(text)?;
    Ok(ExitCode::SUCCESS)
}
