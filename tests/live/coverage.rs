//! llvm-cov reports the merged counts.

use crate::common::Scratch;
use crate::{CLANG, LLVM_COV, assert_contains, folder_with, train};

const COVERAGE: &str = "-fprofile-instr-generate -fcoverage-mapping";

/// How often the first line that contains each piece of code ran, according to `llvm_cov`.
fn line_counts<const N: usize>(scratch: &Scratch, llvm_cov: &str, program: &str, code: [&str; N]) -> [u64; N] {
    let listing = scratch.run(llvm_cov, &format!("show {program} -instr-profile=merged.profdata"));
    code.map(|code| {
        let line = listing.lines().find(|line| line.contains(code)).unwrap();
        line.split('|').nth(1).unwrap().trim().parse().unwrap()
    })
}

#[test]
#[ignore = "needs LLVM"]
fn lines_of_a_c_program() {
    let scratch = folder_with("years.c");
    scratch.run(CLANG, &format!("{COVERAGE} years.c -o years"));
    train(&scratch, "years", "-sparse");
    let code = ["int main(", "if (is_leap(year))", "found++", "report_even(found);", "usage();"];
    assert_eq!(line_counts(&scratch, LLVM_COV, "years", code), [2, 300, 72, 1, 0]);
}

#[test]
#[ignore = "needs LLVM"]
fn conditions_of_a_c_program() {
    let scratch = folder_with("years.c");
    scratch.run(CLANG, &format!("{COVERAGE} -fcoverage-mcdc years.c -o years"));
    train(&scratch, "years", "-sparse");
    let listing = scratch.run(LLVM_COV, "show years -instr-profile=merged.profdata --show-mcdc");
    // No run reaches the year 400, so the third condition is never true.
    for pair in ["C1-Pair: covered", "C2-Pair: covered", "C3-Pair: not covered"] {
        assert_contains(&listing, pair);
    }
}

#[test]
#[ignore = "needs LLVM"]
fn lines_of_a_rust_program() {
    let scratch = folder_with("collatz.rs");
    scratch.run("rustc", "-Cinstrument-coverage collatz.rs");
    train(&scratch, "collatz", "-sparse");
    assert_eq!(line_counts(&scratch, LLVM_COV, "collatz", ["fn main(", "fn length(", "steps += 1"]), [2, 30, 263]);
}

#[test]
#[ignore = "needs LLVM"]
fn an_older_llvm_cov_reads_what_is_written_for_it() {
    let scratch = folder_with("years.c");
    scratch.run("clang-19", &format!("{COVERAGE} years.c -o years"));
    train(&scratch, "years", "--llvm-version=19");
    assert_eq!(line_counts(&scratch, "llvm-cov-19", "years", ["int main(", "found++"]), [2, 72]);
}
