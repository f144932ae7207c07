//! Finding the programs of recordings and their debug info, and what is said when that fails.

use crate::common::Scratch;
use crate::forge::*;
use crate::{assert_contains, expected, fixtures, merge, merge_bytes, merge_with_messages, refusal};

const EAST_DATA: &str = "hosts/east.perf.data";

/// Copies a fixture into the debug file directory `debug`, under the build id of `program`.
pub fn install(scratch: &Scratch, program: &str, file: &str, suffix: &str) {
    let id = hex::encode(build_id(program));
    scratch.write(&format!("debug/.build-id/{}/{}{suffix}", &id[..2], &id[2..]), scratch.read(file));
}

#[test]
fn a_stripped_program_finds_its_debug_file_in_each_way() {
    let scratch = fixtures();
    install(&scratch, "kiln", "builds/kiln.debug", ".debug");
    for flags in [
        "--profiled-binary=builds/linked",
        "--profiled-binary=builds/kiln.debug --profiled-binary=builds/stripped",
        "--profiled-binary=builds/stripped --profiled-binary=kiln",
        "--profiled-binary=builds/stripped --debug-file-directory=debug",
    ] {
        assert_eq!(merge(&scratch, &format!("{flags} {EAST_DATA}")), expected("east"), "{flags}");
    }
}

#[test]
fn a_debug_file_directory_alone_must_have_the_code() {
    let scratch = fixtures();
    let arguments = format!("--debug-file-directory=debug {EAST_DATA}");
    assert_contains(&refusal(&scratch, &arguments), "no debug file directory holds any program");
    install(&scratch, "kiln", "builds/kiln.debug", ".debug");
    assert_contains(&refusal(&scratch, &arguments), "holds no code");
    install(&scratch, "kiln", "builds/stripped", "");
    assert_eq!(merge(&scratch, &arguments), expected("east"));

    // This one has a build id of 8 bytes, in a table that does not say so.
    install(&scratch, "builds/split", "builds/split", ".debug");
    assert_eq!(merge(&scratch, "--debug-file-directory=debug builds/split.perf.data"), expected("split"));
}

#[test]
fn a_program_that_cannot_serve_is_an_error_with_its_cause() {
    let scratch = fixtures();
    std::fs::remove_file(scratch.path("builds/split-kiln.dwo")).unwrap();
    for (arguments, cause) in [
        ("hosts", "needs the program that it sampled; use --profiled-binary"),
        ("--profiled-binary=builds/stripped hosts", "the program has no debug info"),
        ("--profiled-binary=builds/kiln.debug hosts", "holds no code"),
        ("--profiled-binary=builds/split builds/split.perf.data", "split-kiln.dwo: split DWARF is missing"),
        ("--profiled-binary=builds/split hosts", "none of the 40 samples is in builds/split"),
        ("--profiled-binary=kiln --profiled-binary=builds/split east.unsymbolized", "exactly one program"),
    ] {
        assert_contains(&refusal(&scratch, arguments), cause);
    }
}

#[test]
fn samples_that_are_all_in_code_without_debug_info_make_no_profile() {
    let mut recorder = Recorder::of_kiln(&[WITHOUT_BRANCHES]);
    recorder.sample(PID, CODE + offset_of("kiln", "_start"), &[]);
    let scratch = fixtures();
    scratch.write("forged", recorder.file());
    assert_contains(&refusal(&scratch, "--profiled-binary=kiln forged"), "all samples are in code without debug info");
}

#[test]
fn a_build_id_counts_and_not_the_name() {
    let scratch = fixtures();
    let mut in_mapping = Recorder::new(&[WITH_BRANCHES]);
    in_mapping.map_pages(PID, CODE, 4096, "/opt/renamed", Some(&build_id("kiln")));
    in_mapping.run_east(PID, CODE);
    let mut in_table = Recorder::new(&[WITH_BRANCHES]);
    in_table.map(PID, CODE, "/opt/renamed");
    in_table.run_east(PID, CODE);
    in_table.note_build_id("/opt/renamed", &build_id("kiln"), true);
    for recording in [in_mapping.pipe(), in_table.file(), in_table.pipe()] {
        assert_eq!(merge_bytes(&scratch, recording), expected("east"));
    }
}

#[test]
fn a_recording_of_another_build_is_rejected() {
    let scratch = fixtures();
    scratch.write("next/kiln", scratch.read("builds/flow-sensitive"));
    let messages = refusal(&scratch, &format!("--profiled-binary=next/kiln {EAST_DATA}"));
    assert_contains(
        &messages,
        &format!("another build: its {KILN} has the build id {}", hex::encode(build_id("kiln"))),
    );
    assert_eq!(merge(&scratch, "--profiled-binary=next/kiln --profiled-binary=kiln hosts"), expected("hosts"));

    // Without a build id, the instructions have to show it.
    scratch.write("builds/kiln", scratch.read("builds/split"));
    assert_contains(&refusal(&scratch, "--profiled-binary=builds/kiln east.script"), "seems to be of another build");
    let messages = refusal(&scratch, "--profiled-binary=next/kiln --profiled-binary=kiln east.script");
    assert_contains(&messages, "both next/kiln and kiln could be it");
}

#[test]
fn two_builds_at_one_path_are_not_guessed_at() {
    let mut recorder = Recorder::east(WITH_BRANCHES);
    recorder.note_build_id(KILN, &build_id("kiln"), false);
    recorder.note_build_id(KILN, &build_id("builds/split"), false);
    let scratch = fixtures();
    scratch.write("forged", recorder.file());
    assert_contains(&refusal(&scratch, "--profiled-binary=kiln forged"), "record with --buildid-mmap");
}

#[test]
fn hosts_without_the_program_and_programs_without_samples_are_mentioned() {
    let scratch = fixtures();
    let arguments =
        format!("--profiled-binary=kiln --profiled-binary=builds/split {EAST_DATA} builds/probes.perf.data");
    let (profile, messages) = merge_with_messages(&scratch, &arguments);
    assert_eq!(profile, expected("east"));
    assert_contains(&messages, "took 20 of 40 samples (50.00%)");
    assert_contains(&messages, "builds/split: no recording has samples of this program");
}
