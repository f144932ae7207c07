//! Samples go to the program that their process had at that address and time.

use crate::forge::*;
use crate::{assert_contains, expected, fixtures, merge, merge_bytes, merge_with_messages};

const OTHER_PID: u32 = 77;
const OTHER_CODE: u64 = 0x5611_2233_4000;

#[test]
fn each_process_has_the_program_at_its_own_address() {
    let mut recorder = Recorder::of_kiln(&[WITH_BRANCHES]);
    recorder.map(OTHER_PID, OTHER_CODE, KILN);
    recorder.run_east(PID, CODE);
    recorder.run_east(OTHER_PID, OTHER_CODE);
    let scratch = fixtures();
    assert_eq!(
        merge_bytes(&scratch, recorder.file()),
        merge(&scratch, "--profiled-binary=kiln east.script east.script")
    );
}

#[test]
fn another_program_at_the_same_address_is_left_out_with_its_share() {
    let mut recorder = Recorder::east(WITH_BRANCHES);
    recorder.map(OTHER_PID, CODE, "/usr/bin/other");
    for _ in 0..3 {
        recorder.run_east(OTHER_PID, CODE);
    }
    let scratch = fixtures();
    scratch.write("forged", recorder.file());
    let (profile, messages) = merge_with_messages(&scratch, "--profiled-binary=kiln forged");
    assert_eq!(profile, expected("east"));
    assert_contains(&messages, "took 20 of 80 samples (25.00%)");
}

#[test]
fn a_child_has_its_parents_program_until_it_runs_another() {
    let mut recorder = Recorder::of_kiln(&[WITH_BRANCHES]);
    recorder.fork(OTHER_PID, PID);
    recorder.exec(PID);
    recorder.run_east(PID, CODE);
    recorder.run_east(OTHER_PID, CODE);
    recorder.exec(OTHER_PID);
    recorder.run_east(OTHER_PID, CODE);
    assert_eq!(merge_bytes(&fixtures(), recorder.file()), expected("east"));
}

#[test]
fn a_new_thread_keeps_the_mappings_and_a_reused_pid_does_not() {
    let mut recorder = Recorder::of_kiln(&[WITH_BRANCHES]);
    recorder.fork(PID, PID);
    recorder.run_east(PID, CODE);
    recorder.fork(PID, OTHER_PID);
    recorder.run_east(PID, CODE);
    assert_eq!(merge_bytes(&fixtures(), recorder.file()), expected("east"));
}

#[test]
fn a_mapping_holds_from_its_time_until_another_takes_its_place() {
    let mut recorder = Recorder::new(&[WITH_BRANCHES]);
    recorder.run_east(PID, CODE);
    recorder.map(PID, CODE, KILN);
    recorder.run_east(PID, CODE);
    recorder.map(PID, CODE, "/usr/lib/plugin.so");
    recorder.run_east(PID, CODE);
    assert_eq!(merge_bytes(&fixtures(), recorder.file()), expected("east"));
}

#[test]
fn records_count_in_the_order_of_their_times() {
    // Each processor has a buffer of its own, and perf writes one after the other.
    let mut recorder = Recorder::new(&[WITH_BRANCHES]);
    recorder.time = 9000;
    recorder.exec(OTHER_PID);
    recorder.time = 5000;
    recorder.run_east(OTHER_PID, CODE);
    recorder.time = 2000;
    recorder.fork(OTHER_PID, PID);
    recorder.time = 1000;
    recorder.map(PID, CODE, KILN);
    assert_eq!(merge_bytes(&fixtures(), recorder.file()), expected("east"));
}

#[test]
fn code_that_was_moved_to_huge_pages_is_still_the_programs() {
    let mut recorder = Recorder::of_kiln(&[WITH_BRANCHES]);
    recorder.map_pages(PID, CODE & !0x1f_ffff, 2 << 20, "/anon_hugepage (deleted)", None);
    recorder.run_east(PID, CODE);
    assert_eq!(merge_bytes(&fixtures(), recorder.file()), expected("east"));
}

#[test]
fn a_sample_counts_for_each_named_program_that_it_passes_through() {
    let mut recorder = Recorder::of_kiln(&[WITH_BRANCHES]);
    recorder.map(PID, OTHER_CODE, "/usr/lib/split");
    let caller = CODE + offset_of("kiln", "main");
    let callee = OTHER_CODE + offset_of("builds/split", "cool");
    recorder.sample(PID, 0, &[(callee, 0x7f00_0000_0000), (caller, callee), (0x7f00_0000_0000, caller)]);
    let scratch = fixtures();
    scratch.write("forged", recorder.file());
    let profile = merge(&scratch, "--profiled-binary=kiln --profiled-binary=builds/split forged");
    for function in ["main", "cool"] {
        let header = profile.lines().find(|line| line.starts_with(function)).unwrap();
        assert!(header.ends_with(":1") && !header.ends_with(":0:1"), "{profile}");
    }
}

#[test]
fn a_large_recording_is_counted_alike_on_any_number_of_threads() {
    let mut recorder = Recorder::new(&[WITH_BRANCHES]);
    for process in 0..200 {
        let code = CODE + 4096 * u64::from(process % 7);
        recorder.exec(PID + process % 3);
        recorder.map(PID + process % 3, code, KILN);
        recorder.run_east(PID + process % 3, code);
    }
    let scratch = fixtures();
    scratch.write("forged", recorder.file());
    let weighted = merge(&scratch, "--profiled-binary=kiln --weighted-input=200,east.script");
    for threads in [1, 3] {
        assert_eq!(merge(&scratch, &format!("--profiled-binary=kiln -j{threads} forged")), weighted);
    }
}
