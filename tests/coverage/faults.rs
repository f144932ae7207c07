//! The faults of llvm-cov that change results: repeated with a warning by default, and gone with `--exact`.

use crate::common::counts::assert_says;
use crate::forge::{BRANCH, Function, ZERO, counter, difference, lcov, object, region};
use crate::{cov, expected, fields, fixtures};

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

/// Checks the lines that start with `prefix`, by LLVM's rules and by exact ones, and that only the former warn.
#[track_caller]
fn check(objects: &[Vec<u8>], profile: &str, prefix: &str, [llvm, exact]: [&[&str]; 2], warning: &str) {
    let printed = lcov(objects, profile, "");
    assert_eq!(fields(&printed.out, prefix), llvm);
    assert_says(printed.messages, &format!("warning: as in llvm-cov, {warning}; --exact gives the right answer\n"));
    let printed = lcov(objects, profile, "--exact");
    assert_eq!((fields(&printed.out, prefix), &*printed.messages), (exact.to_vec(), ""));
}

const HIDDEN: &str = "1 function is reported from a dummy record";

#[test]
fn a_dummy_hides_a_function_that_ran() {
    let objects = [object(&[dummy()]), object(&[real(BIT_60)])];
    check(&objects, &format!("f {BIT_60} 2 5 3"), "DA:", [&["1,0"], &["1,5", "2,3"]], HIDDEN);
}

#[test]
fn a_dummy_hides_the_lines_of_a_function_that_never_ran() {
    check(&[object(&[dummy()]), object(&[real(7)])], "f 7 2 0 0", "DA:", [&["1,0"], &["1,0", "2,0"]], HIDDEN);
}

#[test]
fn a_placeholder_hides_a_function_of_its_own_object() {
    for (hash, llvm) in [(BIT_60, &["1,0", "2,0"][..]), (7, &[])] {
        let objects = [object(&[rust_placeholder(), real(hash), Function::new("g", 1, [region(&[ZERO], 9)])])];
        let lines = |lines: &[&'static str]| [lines, &["9,0"]].concat();
        check(&objects, &format!("f {hash} 2 5 3"), "DA:", [&lines(llvm), &lines(&["1,5", "2,3"])], HIDDEN);
    }
}

#[test]
fn what_changes_nothing_gets_no_warning() {
    let quiet =
        |objects: &[Vec<u8>], profile: &str, flags: &str| assert_eq!(lcov(objects, profile, flags).messages, "");
    quiet(&[object(&[rust_placeholder()]), object(&[real(7)])], "f 7 2 0 0", "");
    quiet(&[object(&[dummy(), real(BIT_60)])], &format!("f {BIT_60} 2 5 3"), "");
    quiet(&[object(&[dummy()]), object(&[real(7)])], "f 7 2 0 0", "-ignore-filename-regex=a.c");
}

#[test]
fn branch_counts_are_cut_to_32_bits() {
    let function = Function::new("f", 1, [region(&[counter(0)], 1), region(&[BRANCH, counter(0), counter(1)], 0)]);
    let lines: [&[_]; 2] = [&["1,0,0,-", "1,0,1,-"], &["1,0,0,4294967296", "1,0,1,0"]];
    check(&[object(&[function])], "f 1 2 4294967296 0", "BRDA:", lines, "1 branch has a count cut to 32 bits");
}

#[test]
fn counts_go_negative() {
    let mut function = Function::new("f", 1, [region(&[counter(0)], 1), region(&[difference(0)], 1)]);
    function.expressions = vec![[counter(0), counter(1)]];
    let lines: [&[_]; 2] = [&["1,1", "2,18446744073709551615"], &["1,1", "2,0"]];
    check(&[object(&[function])], "f 1 2 1 2", "DA:", lines, "1 function has a negative count");
}

#[test]
fn one_plain_member_voids_an_archive() {
    let scratch = fixtures();
    let line = "export -instr-profile=portable.profdata containers/mixed.a";
    assert_says(scratch.failure(&format!("cov {line}")), "ignores an archive if one member has none; --exact");
    assert_says(cov(&scratch, &format!("{line} -object tax.o")).messages, "1 archive is ignored");
    assert_eq!(cov(&scratch, &format!("{line} --exact")).out, expected("portable.json"));
}

#[test]
fn mismatches_are_explained() {
    let short = Function { name: "g", ..real(1) };
    let objects = [object(&[real(8), short]), object(&[real(8)]), object(&[dummy()]), object(&[real(7)])];
    let profile = "f 7 2 5 3  g 1 1 4";
    let counts = "warning: 3 functions have mismatched data\n\
                  warning: 1 functions have too few counters in the profile, and are left out\n";
    assert_eq!(lcov(&objects, profile, "").messages, counts);
    let explained = lcov(&objects, profile, "--explain-mismatches");
    let notes: Vec<_> = fields(&explained.messages, "note: ").into_iter().map(|note| &note[..34]).collect();
    assert_eq!(
        notes,
        [
            "0 and 1 more: f: the profile is of",
            "0: g: the profile has too few coun",
            "2: f: this object does not use it,"
        ]
    );
    assert_eq!(fields(&explained.out, "FNDA:"), ["5,f"]);
}
