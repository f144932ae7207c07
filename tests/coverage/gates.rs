//! `--fail-under-*`.

use crate::common::Scratch;
use crate::common::counts::assert_says;
use crate::forge::{self, Function, counter, object, region};
use crate::{ORDERS, PROGRAMS, cov, fields, fixtures, text_of, true_fixtures};

#[test]
fn a_gate_fails_below_its_share_and_still_writes_the_output() {
    let scratch = fixtures();
    // Of the 8 functions, 6 ran.
    cov(&scratch, &format!("report {ORDERS} --fail-under-functions=75 --fail-under-lines=0"));
    let failure =
        scratch.failure(&format!("cov export -format=lcov {ORDERS} --fail-under-functions=75.1% -o lcov.info"));
    assert_eq!(failure, "error: 6 of 8 functions ran (75.00%), which is below --fail-under-functions=75.1\n");
    assert_eq!(text_of(&scratch, "lcov.info"), cov(&scratch, &format!("export -format=lcov {ORDERS}")).out);
    for measure in ["lines", "regions", "branches"] {
        assert_says(
            scratch.failure(&format!("cov show {ORDERS} --fail-under-{measure}=99")),
            &format!("{measure} ran"),
        );
    }
    assert_says(scratch.failure(&format!("cov report {ORDERS} --fail-under-lines=101")), "from 0 to 100");
}

#[test]
fn there_are_gates_for_mcdc_and_for_each_file() {
    let scratch = fixtures();
    cov(&scratch, &format!("report {ORDERS} --fail-under-mcdc=20 --fail-under-file-lines=70"));
    assert_says(
        scratch.failure(&format!("cov report {ORDERS} --fail-under-mcdc=90")),
        "conditions were shown to matter",
    );
    assert_eq!(
        scratch.failure(&format!("cov report {ORDERS} --fail-under-lines=72 --fail-under-file-lines=72")),
        "error: src/pricing/tax.cpp: 12 of 17 lines ran (70.59%), which is below --fail-under-file-lines=72\n"
    );
    // The table's 70.59% would look like a pass here.
    let failure = scratch.failure(&format!("cov report {ORDERS} --fail-under-file-lines=70.59"));
    assert_says(failure, "12 of 17 lines ran (70.58%), which is below --fail-under-file-lines=70.59\n");
    let failure = scratch.failure("cov report words.o -instr-profile=words.profdata --fail-under-mcdc=50");
    assert_says(failure, "the gate cannot judge: the objects record no MC/DC");
}

#[test]
fn a_share_that_equals_the_limit_passes() {
    // In floating point, 29 / 100 * 100 is below 29.
    let lines = (0..100).map(|line| region(&[counter(u64::from(line >= 29))], 1));
    let printed = forge::lcov(&[object(&[Function::new("f", 1, lines)])], "f 1 2 1 0", "--fail-under-lines=29");
    assert_says(printed.out, "LF:100\nLH:29\n");
}

#[test]
fn a_gate_on_nothing_fails() {
    let scratch = fixtures();
    for (flags, cause) in [
        ("-ignore-filename-regex=.", "the filters leave out every source"),
        ("-name=absent", "the report has no functions"),
        ("src/words.rs", "none of the named sources"),
        ("src absent.cpp", "absent.cpp: Source file doesn't exist"),
    ] {
        assert_cannot_judge(&scratch, &format!("{ORDERS} {flags}"), cause);
    }
    let failure = scratch.failure("cov report words.o -instr-profile=words.profdata --fail-under-branches=50");
    assert_says(failure, "the gate cannot judge: the objects record no branches");
}

/// Checks that a gate which the totals would pass fails for `cause`, and that there is no failure without a gate.
#[track_caller]
fn assert_cannot_judge(scratch: &Scratch, flags: &str, cause: &str) {
    cov(scratch, &format!("report {flags}"));
    let failure = scratch.failure(&format!("cov report {flags} --fail-under-lines=1"));
    let errors = fields(&failure, "error: the gate cannot judge: ");
    assert!(errors.iter().any(|error| error.contains(cause)), "{failure}");
}

#[test]
fn a_gate_fails_on_a_mismatched_function_of_its_own_sources() {
    let scratch = fixtures();
    let flags = "-instr-profile=audit.profdata -path-equivalence=/project,. orders.o";
    assert_cannot_judge(&scratch, flags, "main: the profile is of other code with this name");
    cov(&scratch, &format!("report {flags} src/pricing --fail-under-lines=0"));
}

#[test]
fn a_gate_fails_on_a_source_that_is_newer_than_its_program() {
    let scratch = true_fixtures();
    scratch.write("src/modes.c", scratch.read("src/modes.c"));
    assert_cannot_judge(&scratch, PROGRAMS, "src/modes.c: it has changed since build/");
    cov(&scratch, &format!("report {PROGRAMS} src/lines.cpp --fail-under-lines=1"));
    cov(&scratch, &format!("report {PROGRAMS} --fail-under-lines=1 --allow-outdated"));
}

#[test]
fn a_gate_fails_on_the_profiles_of_an_older_build() {
    // The two builds of modes.c have one hash, so only the build id tells them apart.
    let other_build = "-instr-profile=profiles/slow.profraw build/fast";
    assert_cannot_judge(&true_fixtures(), other_build, "build/fast: its build id is not in the profile");

    let scratch = fixtures();
    scratch.write("tax.o", scratch.read("tax.o"));
    assert_cannot_judge(&scratch, ORDERS, "tax.o: profile data may be out of date");
}

#[test]
fn a_gate_fails_even_if_nobody_reads_the_report() {
    let scratch = fixtures();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = std::process::Command::new(crate::common::program());
    command.current_dir(scratch.root()).args(format!("cov report {ORDERS} --fail-under-lines=99").split(' '));
    let result = command.stdout(writer).output().unwrap();
    assert_eq!(result.status.code(), Some(1));
    assert_says(result.stderr, "below --fail-under-lines=99");
}
