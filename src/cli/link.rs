//! `profweld link`: this program under LLVM's names, for tools that look for those.

use std::env::consts::EXE_SUFFIX;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use bstr::ByteSlice;

use super::flags::ReleaseFlag;
use crate::diagnostic::{Error, Result};

const EXAMPLES: &str = "\
Examples:
  profweld link ~/.local/profweld
  eval \"$(profweld link ~/.local/profweld)\" && cargo llvm-cov";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct LinkArgs {
    /// The directory for the two links, which is made if it is missing
    #[arg(value_name = "DIR")]
    directory: PathBuf,

    /// Replace other programs that have these names
    #[arg(long)]
    force: bool,
}

/// Makes the links, and prints the commands that point tools at them.
pub(super) fn run(args: &LinkArgs, release: &ReleaseFlag) -> Result<ExitCode> {
    // Tools that call these names go on to read the profile with their own LLVM, which may be an old one.
    let release = release.in_force()?.map_or("auto".into(), |release| release.to_string());
    let program = std::env::current_exe().and_then(|program| program.canonicalize());
    let program = program.map_err(|error| Error::from(error).context("cannot find this program's own file"))?;
    let directory = std::path::absolute(&args.directory).map_err(|error| Error::io(&args.directory, error))?;
    let [profdata, cov] = ["llvm-profdata", "llvm-cov"].map(|name| directory.join(format!("{name}{EXE_SUFFIX}")));

    let links = [&profdata, &cov];
    if let Some(taken) = links.iter().find(|link| !args.force && !is_replaceable(link, &program)) {
        let cause = "another program has this name, so nothing was changed; choose another directory, or add --force";
        return Err(Error::usage(cause).in_file(taken.display()));
    }
    std::fs::create_dir_all(&directory).map_err(|error| Error::io(&directory, error))?;
    for link in links {
        replace_with_link(link, &program).map_err(|error| Error::io(link, error))?;
    }

    let mut commands = Vec::new();
    commands.extend(assignment("LLVM_PROFDATA", &profdata, ""));
    commands.extend(assignment("LLVM_COV", &cov, ""));
    commands.extend(assignment("PROFWELD_LLVM_VERSION", release.as_ref(), ""));
    commands.extend(assignment("PATH", &directory, if cfg!(windows) { " + ';' + $env:PATH" } else { ":\"$PATH\"" }));
    io::stdout().write_all(&commands)?;
    Ok(ExitCode::SUCCESS)
}

/// Whether `link` can be replaced without loss: it is missing, a link to some profweld, or a copy of this one.
fn is_replaceable(link: &Path, program: &Path) -> bool {
    let is_ours = |target: PathBuf| target.file_stem().is_some_and(|name| name == "profweld");
    link.symlink_metadata().is_err()
        || link.read_link().is_ok_and(is_ours)
        || (link.is_file() && std::fs::read(link).is_ok_and(|old| std::fs::read(program).is_ok_and(|new| old == new)))
}

/// The link is made under another name and renamed, so that a build that is running never misses it.
fn replace_with_link(link: &Path, program: &Path) -> io::Result<()> {
    // If the program itself already has this name, replacing it would leave a link that leads nowhere.
    if !link.is_symlink() && link.canonicalize().is_ok_and(|real| real == program) {
        return Ok(());
    }
    let staging = tempfile::Builder::new().prefix(".profweld-").tempdir_in(link.parent().unwrap_or(link))?;
    let staged = staging.path().join("link");
    #[cfg(unix)]
    let linked = std::os::unix::fs::symlink(program, &staged);
    // Windows allows symbolic links only to administrators and in developer mode.
    #[cfg(windows)]
    let linked = std::os::windows::fs::symlink_file(program, &staged);
    // Some file systems have no links of either kind, and Wine reports a link that it has not made.
    if linked.is_err() || !staged.exists() {
        std::fs::hard_link(program, &staged).or_else(|_| std::fs::copy(program, &staged).map(drop))?;
    }
    std::fs::rename(staged, link)
}

/// A line for PowerShell on Windows and for a POSIX shell elsewhere. `rest` is code that goes on from the value.
fn assignment(variable: &str, value: &Path, rest: &str) -> Vec<u8> {
    let value = value.as_os_str().as_encoded_bytes();
    let (start, escaped) = if cfg!(windows) {
        // PowerShell takes the typographic apostrophes for quotes too.
        let quotes = ["'", "\u{2018}", "\u{2019}", "\u{201a}", "\u{201b}"];
        let doubled = quotes.iter().fold(value.to_vec(), |text, quote| text.replace(quote, quote.repeat(2)));
        (format!("$env:{variable} = "), doubled)
    } else {
        (format!("export {variable}="), value.replace("'", r"'\''"))
    };
    [start.as_bytes(), b"'", &escaped, b"'", rest.as_bytes(), b"\n"].concat()
}
