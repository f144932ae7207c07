//! Beside the real llvm-profgen on programs that are built here, and with the real perf.

use std::path::Path;
use std::process::Command;

use crate::common::{Scratch, stdout_of};
use crate::{assert_contains, fixtures, merge, merge_with_messages};

const LINES: &str = "-O2 -gline-tables-only -fdebug-info-for-profiling -Wl,--build-id";

/// Simulates a branch recording of `program`, which must give llvm-profgen's profile as `perf.data` and as text.
#[track_caller]
fn compare_with_profgen(scratch: &Scratch, program: &str, build: &str) {
    let simulator = Path::new(env!("CARGO_MANIFEST_DIR")).join("scripts/simulate_recording.py");
    let mut simulate = Command::new(simulator);
    simulate.arg(scratch.path(program)).args(["--samples=1500", "--spoiled=0.1", "--perf-data"]);
    assert!(simulate.stdout(std::fs::File::create(scratch.path("data")).unwrap()).status().unwrap().success());
    scratch.write("script", scratch.run("perf", "script --show-mmap-events -F ip,brstack -i data"));
    scratch.run("llvm-profgen-22", &format!("--binary={program} --perfscript=script -o theirs"));
    let theirs = scratch.run("llvm-profdata-22", "merge --sample --text theirs");
    assert!(theirs.lines().count() > 20, "{build}: {theirs}");
    for input in ["data", "script"] {
        scratch.profweld(&format!("merge --profiled-binary={program} {input} -o ours")).assert().success();
        let ours = scratch.run("llvm-profdata-22", "merge --sample --text ours");
        let difference = ours.lines().zip(theirs.lines()).find(|(ours, theirs)| ours != theirs);
        assert!(ours == theirs, "{build}, {input}: {difference:?}");
    }
}

#[test]
#[ignore = "needs LLVM and perf"]
fn builds_of_a_cpp_program_give_llvm_profgens_profiles() {
    let scratch = fixtures();
    for build in [
        "-g -fdebug-info-for-profiling -funique-internal-linkage-names -fuse-ld=lld",
        "-gline-tables-only -fno-pie -no-pie -fuse-ld=bfd",
        "-g -gdwarf-4 -gsplit-dwarf -fdebug-info-for-profiling -fPIC -shared",
        "-g -fdebug-info-for-profiling -mllvm -enable-fs-discriminator -fbasic-block-sections=all -fuse-ld=lld",
        "-g -fpseudo-probe-for-profiling -flto=thin -fuse-ld=lld",
        "-fpseudo-probe-for-profiling -mllvm -enable-fs-discriminator -ffunction-sections",
    ] {
        scratch.run("clang++-22", &format!("-std=c++20 -O2 -Wl,--build-id {build} market.cpp -o market"));
        compare_with_profgen(&scratch, "market", build);
    }
}

#[test]
#[ignore = "needs LLVM and perf"]
fn a_rust_program_gives_llvm_profgens_profile() {
    let scratch = fixtures();
    // llvm-profgen would put the calls from outside the program on a line of some function that the linker has dropped.
    scratch.run("rustc", "-O -g -Clink-arg=-Wl,--build-id,--no-gc-sections ledger.rs");
    compare_with_profgen(&scratch, "ledger", "Rust");
}

#[test]
#[ignore = "needs LLVM, perf and the C library for AArch64"]
fn aarch64_programs_give_llvm_profgens_profiles() {
    let scratch = fixtures();
    for build in ["-mbranch-protection=standard -fuse-ld=bfd", "-fpseudo-probe-for-profiling -fuse-ld=lld -static"] {
        scratch.run("clang-22", &format!("--target=aarch64-linux-gnu {LINES} {build} kiln.c -o kiln"));
        compare_with_profgen(&scratch, "kiln", build);
    }
}

#[test]
#[ignore = "needs LLVM and perf"]
fn split_debug_info_is_taken_from_a_package() {
    let scratch = fixtures();
    scratch.run("llvm-dwp-22", "builds/split-kiln.dwo -o builds/split.dwp");
    std::fs::remove_file(scratch.path("builds/split-kiln.dwo")).unwrap();
    assert_eq!(merge(&scratch, "--profiled-binary=builds/split builds/split.perf.data"), crate::expected("split"));
}

/// Runs `kiln` twice from a shell, so that there are forks and execs, and returns the recording.
fn record(scratch: &Scratch, flags: &str) -> Vec<u8> {
    let mut perf = Command::new("perf");
    perf.current_dir(scratch.root()).args(["record", "--no-buildid-cache", "--quiet"]).args(flags.split(' '));
    let is_piped = flags.ends_with("-o -");
    if !is_piped {
        perf.args(["-o", "perf.data"]);
    }
    let output = perf.args(["sh", "-c", "./kiln & ./kiln; wait"]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    if is_piped { output.stdout } else { scratch.read("perf.data") }
}

#[test]
#[ignore = "needs LLVM and perf"]
fn clang_uses_the_profile_of_a_real_recording() {
    let scratch = fixtures();
    for build in [LINES, "-O2 -fpseudo-probe-for-profiling"] {
        scratch.run("clang-22", &format!("{build} kiln.c -o kiln"));
        record(&scratch, "-e cpu-clock");
        scratch.profweld("merge --profiled-binary=kiln perf.data -o kiln.afdo").assert().success();
        let flags = build.replace("-Wl,--build-id", "");
        let ir = scratch
            .run("clang-22", &format!("{flags} -Werror -fprofile-sample-use=kiln.afdo -S -emit-llvm kiln.c -o -"));
        assert_contains(&ir, "!\"SampleProfile\"");
        let fire = ir.split("\ndefine ").find(|function| function.lines().next().unwrap().contains("@fire(")).unwrap();
        assert!(fire.lines().any(|line| line.trim().starts_with("br i1") && line.contains("!prof")), "{fire}");
    }
}

#[test]
#[ignore = "needs LLVM and perf"]
fn every_way_of_recording_gives_the_samples_that_perf_sees() {
    let scratch = fixtures();
    scratch.run("clang-22", &format!("{LINES} kiln.c -o kiln"));
    for flags in [
        "-e cpu-clock",
        "-e cpu-clock -g --buildid-mmap",
        "-e cpu-clock -z",
        "-e cpu-clock -z -o -",
        "-e cpu-clock,task-clock -d --sample-cpu -o -",
    ] {
        scratch.write("recording", record(&scratch, flags));
        let mut script = Command::new("perf");
        script.current_dir(scratch.root()).args([
            "script",
            "--show-mmap-events",
            "--hide-call-graph",
            "-i",
            "recording",
        ]);
        let text = stdout_of(&mut script);
        let in_kiln = text.lines().filter(|line| line.ends_with("/kiln)")).count();
        assert!(in_kiln > 20, "{flags}: {text}");

        let (profile, messages) = merge_with_messages(&scratch, "--profiled-binary=kiln recording");
        let taken = messages.split_once("took ").map_or(text.matches("-clock").count(), |(_, rest)| {
            rest.split(' ').next().unwrap().replace(',', "").parse().unwrap()
        });
        assert_eq!(taken, in_kiln, "{flags}: {messages}");
        scratch.write("script", text);
        assert_eq!(merge(&scratch, "--profiled-binary=kiln script"), profile, "{flags}");
    }
}
