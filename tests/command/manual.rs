//! Help, the version, completions and the manual page.

use std::collections::BTreeSet;

use crate::common::Scratch;
use crate::common::counts::assert_says;
use crate::printed;

const SUBCOMMANDS: [&str; 6] = ["merge", "show", "overlap", "order", "check", "collect"];

/// The long options that a help text lists.
fn options(help: &str) -> BTreeSet<&str> {
    let entries = help.lines().map(str::trim_start).filter(|line| line.starts_with('-'));
    let names = entries.filter_map(|line| line.split([' ', '=', '[']).take(2).find(|word| word.starts_with("--")));
    names.map(|name| name.trim_end_matches([',', ';', ':', '.', ')'])).collect()
}

#[test]
fn the_version_names_the_release_in_force() {
    let folder = Scratch::new();
    let ours = format!("profweld {}\n", env!("CARGO_PKG_VERSION"));
    for (line, release) in [("--version", 22), ("merge -version", 22), ("--version --llvm-version=19", 19)] {
        assert_eq!(printed(&folder, line), format!("{ours}LLVM version {release}.0.0\n"));
    }
}

#[test]
fn help_fits_two_screens_and_has_examples() {
    let folder = Scratch::new();
    for subcommand in SUBCOMMANDS.into_iter().chain([""]) {
        let result = folder.profweld(&format!("{subcommand} --help")).env("COLUMNS", "120").assert().success();
        let help = String::from_utf8_lossy(&result.get_output().stdout);
        assert!(help.lines().count() <= 80, "{help}");
        assert_says(&*help, &format!("Examples:\n  profweld {subcommand}"));
    }
}

#[test]
fn every_spelling_of_help_works() {
    let folder = Scratch::new();
    for flag in ["-h", "-help", "--help-list", "--help-hidden", "--help-list-hidden"] {
        let help = printed(&folder, &format!("merge {flag}"));
        assert_says(&help, "Instrumentation profiles:");
        assert_eq!(help.contains("--write-prev-version"), flag.ends_with("hidden"));
    }
}

#[test]
fn the_manual_page_and_completions_have_every_option() {
    let folder = Scratch::new();
    let page = printed(&folder, "man").replace("\\-", "-");
    let scripts = ["bash", "zsh", "fish", "powershell"].map(|shell| printed(&folder, &format!("completions {shell}")));
    for subcommand in SUBCOMMANDS {
        assert_says(&page, &format!(".SH PROFWELD {}\n", subcommand.to_uppercase()));
        for option in options(&printed(&folder, &format!("{subcommand} --help-hidden"))) {
            assert_says(&page, option);
            scripts.iter().for_each(|script| assert_says(script, &option[2..]));
        }
    }
    assert_says(page, "Flush the output to disk");
}

#[test]
#[ignore = "needs LLVM"]
fn every_option_of_llvm_is_known() {
    let folder = Scratch::new();
    for subcommand in &SUBCOMMANDS[..4] {
        let line = format!("{subcommand} --help-hidden");
        let theirs = folder.run("llvm-profdata-22", &line);
        let ours = printed(&folder, &line);
        let theirs = options(theirs.split("Generic Options:").next().unwrap());
        assert!(theirs.contains("--output"));
        assert_eq!(&theirs - &options(&ours), BTreeSet::new(), "{subcommand}");
    }
}
