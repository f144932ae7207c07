//! profweld among real compilers and build tools: programs are built, run and merged, and the result is used.

#[path = "../common/mod.rs"]
mod common;
#[path = "../common/lcov.rs"]
mod lcov;

mod build_tools;
mod callers;
mod carrying;
mod coverage;
mod coverage_recipes;
mod optimisation;
mod releases;
mod runtimes;
mod sampling;
mod self_counting;

use std::process::Command;

use common::{Scratch, fixture, stdout_of};

const CLANG: &str = "clang-22";
const LLVM_COV: &str = "llvm-cov-22";
const LLVM_PROFDATA: &str = "llvm-profdata-22";

/// A folder with a copy of one of the fixture programs.
fn folder_with(source: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write(source, std::fs::read(fixture("instr/programs").join(source)).unwrap());
    scratch
}

/// Runs `program` with the arguments 1 and 2, and merges what the runs wrote into `merged.profdata`.
fn train(scratch: &Scratch, program: &str, merge_flags: &str) {
    for argument in ["1", "2"] {
        let profile = scratch.path(&format!("raw/{argument}.profraw"));
        stdout_of(Command::new(scratch.path(program)).arg(argument).env("LLVM_PROFILE_FILE", profile));
    }
    scratch.profweld(&format!("merge {merge_flags} raw -o merged.profdata")).assert().success().stderr("");
}

/// The entry count of the function whose definition mentions `name`.
fn entry_count(ir: &str, name: &str) -> u64 {
    let definition = ir.lines().find(|line| line.starts_with("define") && line.contains(name)).unwrap();
    let node = definition.split_once(" !prof ").unwrap().1.split(' ').next().unwrap();
    let start = format!("{node} = !{{!\"function_entry_count\", i64 ");
    ir.lines().find_map(|line| line.strip_prefix(&start)).unwrap().trim_end_matches('}').parse().unwrap()
}

#[track_caller]
fn assert_contains(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "{wanted} is not in:\n{text}");
}
