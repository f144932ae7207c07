//! Faults of llvm-cov, on mappings that are made by hand: gone by default, and repeated under `--exact=false`.

use crate::common::Scratch;
use crate::common::counts::assert_says;
use crate::forge::{self, BRANCH, Function, ZERO, counter, difference, lcov, object, region};
use crate::{cov, cov_as_llvm, expected, fields, fixtures};

const BIT_60: u64 = 1 << 60;

fn real(hash: u64) -> Function {
    Function::new("f", hash, [region(&[counter(0)], 1), region(&[counter(1)], 1)])
}

fn dummy() -> Function {
    Function::new("f", 0, [region(&[ZERO], 1)])
}

/// What rustc writes for a function that a crate does not use.
fn rust_placeholder() -> Function {
    Function::new("f", 0, [region(&[ZERO], 1), region(&[ZERO], 1)])
}

/// Checks the lines that start with `prefix`, by LLVM's rules and by exact ones.
#[track_caller]
fn check(objects: &[Vec<u8>], profile: &str, prefix: &str, [llvm, exact]: [&[&str]; 2]) {
    assert_eq!(fields(&lcov(objects, profile, "--exact=false").out, prefix), llvm);
    let printed = lcov(objects, profile, "");
    assert_eq!(fields(&printed.out, prefix), exact);
    assert_eq!(printed.messages, "");
}

#[test]
fn a_dummy_does_not_hide_a_function_that_ran() {
    let objects = [object(&[dummy()]), object(&[real(BIT_60)])];
    check(&objects, &format!("f {BIT_60} 2 5 3"), "DA:", [&["1,0"], &["1,5", "2,3"]]);
}

#[test]
fn a_dummy_does_not_hide_the_lines_of_a_function_that_never_ran() {
    check(&[object(&[dummy()]), object(&[real(7)])], "f 7 2 0 0", "DA:", [&["1,0"], &["1,0", "2,0"]]);
}

#[test]
fn a_placeholder_does_not_hide_a_function_of_its_own_object() {
    for (hash, llvm) in [(BIT_60, &["1,0", "2,0"][..]), (7, &[])] {
        let objects = [object(&[rust_placeholder(), real(hash), Function::new("g", 1, [region(&[ZERO], 9)])])];
        let lines = |lines: &[&'static str]| [lines, &["9,0"]].concat();
        check(&objects, &format!("f {hash} 2 5 3"), "DA:", [&lines(llvm), &lines(&["1,5", "2,3"])]);
    }
}

#[test]
fn branch_counts_have_64_bits() {
    let function = Function::new("f", 1, [region(&[counter(0)], 1), region(&[BRANCH, counter(0), counter(1)], 0)]);
    let lines: [&[_]; 2] = [&["1,0,0,-", "1,0,1,-"], &["1,0,0,4294967296", "1,0,1,0"]];
    check(&[object(&[function])], "f 1 2 4294967296 0", "BRDA:", lines);
}

fn with_difference() -> Function {
    let mut function = Function::new("f", 1, [region(&[counter(0)], 1), region(&[difference(0)], 1)]);
    function.expressions = vec![[counter(0), counter(1)]];
    function
}

#[test]
fn a_count_below_zero_is_neither_huge_nor_zero() {
    let objects = [object(&[with_difference()])];
    assert_eq!(fields(&lcov(&objects, "f 1 2 1 2", "--exact=false").out, "DA:"), ["1,1", "2,18446744073709551615"]);
    let printed = lcov(&objects, "f 1 2 1 2", "");
    assert_eq!(fields(&printed.out, "DA:"), ["1,1"]);
    assert_says(printed.messages, "/src/a.c:2: counts below zero leave 1 line unknown");
}

#[test]
fn a_gate_that_depends_on_an_unknown_line_fails() {
    let scratch = Scratch::new();
    let flags = forge::write(&scratch, &[object(&[with_difference()])], "f 1 2 1 2");
    cov(&scratch, &format!("report {flags} --fail-under-lines=50"));
    assert_says(scratch.failure(&format!("cov report {flags} --fail-under-lines=51")), "it depends on 1 line");
}

#[test]
fn a_plain_member_does_not_void_an_archive() {
    let scratch = fixtures();
    let line = "export -instr-profile=portable.profdata containers/mixed.a";
    assert_says(scratch.failure(&format!("cov {line} --exact=false")), "no coverage data found");
    assert_eq!(cov(&scratch, line).out, cov(&scratch, &line.replace("mixed.a", "elf.o")).out);
    assert_eq!(cov_as_llvm(&scratch, &line.replace("mixed.a", "gnu.a")).out, expected("portable.json"));
}

#[test]
fn two_builds_of_one_function_are_united() {
    // A unit test and an integration test each have a build with a name of its own, and each takes one way.
    let build = |name| {
        let regions = [region(&[counter(0)], 1), region(&[counter(1)], 1), region(&[counter(2)], 1)];
        object(&[Function::new(name, 1, regions)])
    };
    let objects = [build("unit"), build("integration")];
    let profile = "unit 1 3 1 1 0  integration 1 3 1 0 1";
    check(&objects, profile, "LH:", [&["2"], &["3"]]);
    check(&objects, profile, "FNDA:", [&["1,unit", "1,integration"], &["2,integration"]]);
    lcov(&objects, profile, "--fail-under-lines=100 --fail-under-regions=100");
}

#[test]
fn a_second_machine_never_lowers_coverage() {
    // The other machine has compiled `f` with other flags, and has not called it.
    let objects = [object(&[real(8)]), object(&[real(7)])];
    assert_eq!(fields(&lcov(&objects, "f 7 2 5 3", "").out, "DA:"), ["1,5", "2,3"]);
    let printed = lcov(&objects, "f 7 2 5 3  f 8 2 0 0", "");
    assert_eq!(fields(&printed.out, "DA:"), ["1,5", "2,3"]);
    assert_eq!(printed.messages, "");
}

#[test]
fn a_mismatched_function_is_explained_and_counts_as_never_run() {
    let short = Function::new("g", 1, [region(&[counter(0)], 5), region(&[counter(1)], 1)]);
    let objects = [object(&[real(8), short]), object(&[real(8)]), object(&[dummy()])];
    let profile = "f 7 2 5 3  g 1 1 4";
    let printed = lcov(&objects, profile, "");
    assert_eq!(printed.messages, "warning: 3 functions have mismatched data; --explain-mismatches lists them\n");
    assert_eq!(fields(&printed.out, "DA:"), ["1,0", "2,0", "5,0", "6,0"]);
    let explained = lcov(&objects, profile, "--explain-mismatches");
    let notes: Vec<_> = fields(&explained.messages, "note: ").into_iter().map(|note| &note[..34]).collect();
    assert_eq!(notes, ["0 and 1 more: f: the profile is of", "0: g: the profile has too few coun"]);
}

#[test]
fn a_nameless_record_does_not_stop_a_report() {
    let objects = [object(&[Function::new("", 1, [region(&[counter(0)], 9)]), real(7)])];
    assert_says(lcov(&objects, "f 7 2 5 3", "").out, "DA:1,5\nDA:2,3\n");
}
