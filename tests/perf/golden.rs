//! The profiles are llvm-profgen's.

use crate::forge::{CODE, PID, Recorder, WITHOUT_BRANCHES, offset_of};
use crate::{assert_contains, expected, fixtures, merge, merge_bytes, merge_with_messages};

#[test]
fn each_form_of_a_recording_gives_the_same_profile() {
    let scratch = fixtures();
    for input in ["hosts/east.perf.data", "east.script", "east.unsymbolized"] {
        assert_eq!(merge(&scratch, &format!("--profiled-binary=kiln {input}")), expected("east"), "{input}");
    }
}

#[test]
fn hosts_are_added_before_lines_take_their_largest_count() {
    let scratch = fixtures();
    for threads in [1, 4] {
        assert_eq!(merge(&scratch, &format!("--profiled-binary=kiln -j{threads} hosts")), expected("hosts"));
    }
}

#[test]
fn each_kind_of_build_gives_its_kind_of_profile() {
    let scratch = fixtures();
    for build in ["probes", "flow-sensitive", "split", "aarch64"] {
        let profile = merge(&scratch, &format!("--profiled-binary=builds/{build} builds/{build}.perf.data"));
        assert_eq!(profile, expected(build), "{build}");
    }
}

#[test]
fn a_flow_sensitive_profile_says_so() {
    let scratch = fixtures();
    let build = "builds/flow-sensitive";
    scratch.profweld(&format!("merge --profiled-binary={build} {build}.perf.data -o out")).assert().success();
    assert_contains(&scratch.run(crate::common::program(), "check out"), "flow-sensitive");
}

#[test]
fn without_branches_a_line_has_the_samples_of_its_busiest_instruction() {
    let mut recorder = Recorder::of_kiln(&[WITHOUT_BRANCHES]);
    // The function starts with a push of one byte and then another.
    let fire = offset_of("kiln", "fire");
    for offset in [fire, fire + 1, fire + 1, fire + 1] {
        recorder.sample(PID, CODE + offset, &[]);
    }
    let scratch = fixtures();
    let profile = merge_bytes(&scratch, recorder.file());
    assert_eq!(profile, merge_bytes(&scratch, format!("2\n{fire:x}-{fire:x}:1\n{0:x}-{0:x}:3\n0\n", fire + 1)));
    assert_contains(&profile, "\n 0: 3\n 2.1: 0\n");
}

#[test]
fn without_branches_a_probe_has_the_samples_of_its_whole_block() {
    let mut recorder = Recorder::new(&[WITHOUT_BRANCHES]);
    recorder.map(PID, 0x40_0000, "/srv/bin/probes");
    // The second instruction of this function has no probe.
    for _ in 0..5 {
        recorder.sample(PID, 0x40_0000 + offset_of("builds/probes", "main") + 1, &[]);
    }
    let scratch = fixtures();
    scratch.write("forged", recorder.file());
    assert!(merge(&scratch, "--profiled-binary=builds/probes forged").starts_with("main:10:5\n 1: 5\n 2: 5\n"));
}

#[test]
fn ranges_that_cannot_have_run_are_dropped_with_their_share() {
    let start = CODE + offset_of("kiln", "celadon");
    let later = CODE + offset_of("kiln", "main");
    let sample =
        |first: u64, last: u64| format!("{last:#x}/0x7f0000001000/P/-/-/0 0x7f0000001000/{first:#x}/P/-/-/0\n");
    let mapping = format!("PERF_RECORD_MMAP2 1/1: [{CODE:#x}(0x1000) @ 0 00:00 0 0]: r-xp /srv/bin/kiln\n");
    // One range is sound. The others run backwards, cross a return, and start inside an instruction.
    let samples = [(start, start), (later, start), (start, later), (start + 1, later)].map(|(a, b)| sample(a, b));
    let scratch = fixtures();
    scratch.write("forged", mapping + &samples.concat());
    let (profile, messages) = merge_with_messages(&scratch, "--profiled-binary=kiln forged");
    assert_contains(&messages, "dropped 3 of 4 ranges (75.00%)");
    assert!(profile.starts_with("celadon:") && profile.ends_with("main:0:1\n"), "{profile}");
}
