//! The command lines of projects that call llvm-profdata give the same result with profweld in its place.

use std::process::Command;

use crate::common::{Scratch, fixture, program, stdout_of};
use crate::{CLANG, LLVM_PROFDATA, folder_with};

/// Shell scripts, in which `$TOOL` is the tool. What each prints and leaves in `out` is compared.
const CALLERS: &[(&str, &str)] = &[
    ("cargo-llvm-cov", "$TOOL merge -sparse -f inputs.list -o out -failure-mode=all"),
    ("grcov", "$TOOL merge -f - -sparse -o out --num-threads 2 < inputs.list"),
    ("cargo-pgo", "$TOOL merge -o out ir/1.profraw ir/2.profraw"),
    ("cargo-fuzz", "$TOOL merge -sparse coverage -o out"),
    ("rustc opt-dist", "$TOOL merge -o out ir"),
    (
        "Chromium merge_lib.py",
        "for n in 1 2; do $TOOL merge -o $n.profdata --sparse coverage/$n.profraw; done
         ls ?.profdata > list
         $TOOL merge -o out -sparse=true -f list",
    ),
    ("Chromium coverage.py", "$TOOL merge -o target -sparse=true coverage/*; $TOOL merge -o out -sparse=true target"),
    (
        "Chromium generate_profile.py",
        "$TOOL merge -o out --temporal-profile-max-trace-length 3 temporal/*
         $TOOL show -topn 1000 out
         $TOOL order out -o order
         sort order",
    ),
    (
        "OSS-Fuzz coverage",
        "$TOOL merge -j=1 -sparse coverage/* -o target.profdata; $TOOL merge -sparse *.profdata -o out",
    ),
    (
        "OSS-Fuzz differential report",
        "$TOOL merge -j=1 -sparse coverage/1.profraw --text -o text; cat text; $TOOL merge -j=1 -sparse text -o out",
    ),
    ("Bazel coverage", "$TOOL merge -output out coverage/*"),
    ("Bazel FDO", "$TOOL merge -o a ir/1.profraw; $TOOL merge -o b cs-ir/1.profraw; $TOOL merge -o out a b"),
    ("SwiftPM", "$TOOL merge -sparse coverage/* -o out"),
    ("CPython", "for n in 1 2; do cp ir/$n.profraw $n.profclangr; done; $TOOL merge -output=out *.profclangr"),
    ("Firefox", "$TOOL merge -o out ir/*"),
    (
        "ChromeOS AFDO",
        "$TOOL merge -sample -output=out -weighted-input=75,host1.txt -weighted-input=25,host2.txt --extbinary
         $TOOL merge -sample -text out -output text
         cat text",
    ),
    (
        "Fuchsia covargs",
        "$TOOL merge --sparse --output out --failure-mode=any --num-threads 2 @inputs.list
         $TOOL show --binary-ids coverage/1.profraw 2>&1",
    ),
    ("LLVM perf-helper.py", "cp host1.txt 1.profraw; $TOOL merge -o out --sample 1.profraw host2.txt"),
    (
        "WebKit",
        "$TOOL merge --sparse coverage/1.profraw --weighted-input 3,coverage/2.profraw --output out
         $TOOL show --all-functions --value-cutoff=10 out | cat",
    ),
    ("Neon", "$TOOL merge -sparse -input-files=inputs.list -output=out"),
    ("FuzzBench", "$TOOL merge -sparse coverage/1.profraw -o out; $TOOL merge -sparse coverage/2.profraw out -o out"),
];

fn folder_of_profiles() -> Scratch {
    let scratch = Scratch::new();
    for mode in ["coverage", "ir", "cs-ir", "temporal"] {
        for file in [1, 2].map(|run| format!("{mode}/{run}.profraw")) {
            scratch.write(&file, std::fs::read(fixture("instr").join(&file)).unwrap());
        }
    }
    scratch.write("inputs.list", "coverage/1.profraw\ncoverage/2.profraw\n");
    scratch.write("host1.txt", "serve:900:10\n 1: 400 parse:390\n 2.1: reply:500\n  1: 500\nparse:390:390\n 1: 390\n");
    scratch.write("host2.txt", "serve:70:1\n 1: 30 parse:20 reject:10\n 3: 40\n");
    scratch
}

/// What a script prints, and what it leaves in `out`.
fn outcome(scratch: &Scratch, tool: &str, script: &str) -> (String, Vec<u8>) {
    let mut shell = Command::new("bash");
    shell.current_dir(scratch.root()).env("TOOL", tool).env("PROFWELD_EXACT", "0").args(["-ec", script]);
    let printed = stdout_of(&mut shell);
    (printed, scratch.read("out"))
}

#[test]
#[ignore = "needs LLVM"]
fn every_caller_gets_what_llvm_gives() {
    for (caller, script) in CALLERS {
        let [ours, theirs] = [program(), LLVM_PROFDATA].map(|tool| outcome(&folder_of_profiles(), tool, script));
        assert_eq!(ours, theirs, "{caller}");
    }
}

/// The kernel's AutoFDO guide leaves `--sample` out, which LLVM itself refuses.
#[test]
#[ignore = "needs LLVM"]
fn the_linux_autofdo_line_works_as_written() {
    let ours = outcome(&folder_of_profiles(), program(), "$TOOL merge -o out host1.txt host2.txt");
    assert_eq!(ours, outcome(&folder_of_profiles(), LLVM_PROFDATA, "$TOOL merge --sample -o out host1.txt host2.txt"));
}

#[test]
#[ignore = "needs LLVM"]
fn fuchsia_correlates_through_a_debug_file_directory() {
    let scratch = folder_with("years.c");
    let flags = "-fprofile-instr-generate -fcoverage-mapping -mllvm -profile-correlate=binary";
    scratch.run(CLANG, &format!("{flags} -Wl,--build-id=0x0123456789abcdef years.c -o years"));
    scratch.write("debug/.build-id/01/23456789abcdef.debug", scratch.read("years"));
    stdout_of(Command::new(scratch.path("years")).arg("1").env("LLVM_PROFILE_FILE", scratch.path("run.profraw")));
    scratch.write("inputs.rsp", "run.profraw\nrun.profraw\n");

    let script = "$TOOL merge --sparse --output out --failure-mode=all --correlate=binary \\
                  --debug-file-directory elsewhere --debug-file-directory debug @inputs.rsp
                  $TOOL show --all-functions out";
    let [ours, theirs] = [program(), LLVM_PROFDATA].map(|tool| outcome(&scratch, tool, script));
    assert!(ours.0.contains("count_leap_years"));
    assert_eq!(ours, theirs);
}
