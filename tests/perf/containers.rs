//! The layouts of `perf.data`, and damage to it.

use profweld::Weight;
use profweld::binary::{Binaries, Sources};
use profweld::fleet::{Merger, Options};

use crate::common::fixture;
use crate::forge::*;
use crate::{assert_contains, expected, fixtures, merge_bytes, merge_with_messages, refusal};

#[test]
fn branches_are_found_behind_any_other_fields() {
    let all_fields = IDENTIFIER | ADDR | ID | STREAM_ID | CPU | READ | CALLCHAIN | RAW | WEIGHT;
    let scratch = fixtures();
    for event in [
        Event { fields: BRANCHES, size: 80, ..WITH_BRANCHES },
        Event { branch_type: ANY_BRANCH | BRANCH_INDEX, size: 144, ..WITH_BRANCHES },
        Event { read_format: 0b10111, ..WITH_BRANCHES.with(all_fields) },
        Event { read_format: 0b11101, ..WITH_BRANCHES.with(all_fields) },
    ] {
        assert_eq!(merge_bytes(&scratch, Recorder::east(event).file()), expected("east"), "{:b}", event.fields);
    }
}

#[test]
fn pipes_and_both_kinds_of_compression_give_the_same_profile() {
    let scratch = fixtures();
    assert_eq!(merge_bytes(&scratch, Recorder::east(WITH_BRANCHES).pipe()), expected("east"));
    for is_padded in [false, true] {
        let mut recorder = Recorder::east(WITH_BRANCHES);
        recorder.compress(is_padded);
        assert_eq!(merge_bytes(&scratch, recorder.file()), expected("east"));
        assert_eq!(merge_bytes(&scratch, recorder.pipe()), expected("east"));
    }
}

#[test]
fn the_oldest_records_and_magic_number_are_read() {
    let mut recorder = Recorder::new(&[WITH_BRANCHES]);
    recorder.map_as_of_old(PID, CODE, KILN);
    recorder.run_east(PID, CODE);
    let file = [b"PERFFILE", &recorder.file()[8..]].concat();
    assert_eq!(merge_bytes(&fixtures(), file), expected("east"));
}

#[test]
fn unknown_records_and_the_data_after_some_are_passed_over() {
    let mut recorder = Recorder::of_kiln(&[WITH_BRANCHES]);
    recorder.push(200, 0, &[0xee; 24]);
    for kind_with_data in [66, 71] {
        recorder.push(kind_with_data, 0, &words([16]));
        recorder.records.extend([0; 16]);
    }
    recorder.run_east(PID, CODE);
    assert_eq!(merge_bytes(&fixtures(), recorder.pipe()), expected("east"));
}

#[test]
fn of_several_events_those_with_branches_count() {
    let scratch = fixtures();
    for id in [ID, IDENTIFIER] {
        let mut recorder = Recorder::of_kiln(&[WITHOUT_BRANCHES.with(id), WITH_BRANCHES.with(id | CPU)]);
        for _ in 0..5 {
            recorder.sample(PID, CODE + offset_of("kiln", "main"), &[]);
        }
        recorder.event = 1;
        recorder.run_east(PID, CODE);
        scratch.write("forged", recorder.file());
        let (profile, messages) = merge_with_messages(&scratch, "--profiled-binary=kiln forged");
        assert_eq!(profile, expected("east"));
        assert_contains(&messages, "left out 5 of 25 samples (20.00%)");
    }
}

#[test]
fn without_branches_time_counts_before_other_events() {
    let faults = Event { kind: PAGE_FAULTS, ..WITHOUT_BRANCHES.with(ID) };
    let mut recorder = Recorder::of_kiln(&[faults, WITHOUT_BRANCHES.with(ID)]);
    recorder.sample(PID, CODE + offset_of("kiln", "main"), &[]);
    let scratch = fixtures();
    assert!(merge_bytes(&scratch, recorder.file()).starts_with("main:"));
    recorder.event = 1;
    recorder.sample(PID, CODE + offset_of("kiln", "cool"), &[]);
    assert!(!merge_bytes(&scratch, recorder.file()).contains("main:"));
}

#[test]
fn a_record_of_calls_alone_is_not_taken_for_all_branches() {
    let scratch = fixtures();
    let of_calls = merge_bytes(&scratch, Recorder::east(Event { branch_type: CALLS_ONLY, ..WITH_BRANCHES }).file());
    assert_eq!(of_calls, merge_bytes(&scratch, Recorder::east(WITHOUT_BRANCHES).file()));
}

#[test]
fn call_stacks_are_mentioned_once() {
    let scratch = fixtures();
    for name in ["stacks/1", "stacks/2"] {
        scratch.write(name, Recorder::east(WITH_BRANCHES.with(CALLCHAIN)).file());
    }
    let (_, messages) = merge_with_messages(&scratch, "--profiled-binary=kiln stacks");
    assert_eq!(messages.matches("call stacks are not used").count(), 1, "{messages}");
    let (_, messages) = merge_with_messages(&scratch, "--profiled-binary=kiln hosts");
    assert!(!messages.contains("call stacks"), "{messages}");
}

#[test]
fn recordings_that_hold_no_samples_of_their_own_say_what_to_do() {
    let mut trace = Recorder::of_kiln(&[WITHOUT_BRANCHES]);
    trace.push(71, 0, &words([0]));
    let whole = Recorder::east(WITH_BRANCHES).file();
    let patched = |offset: usize, bytes: &[u8]| [&whole[..offset], bytes, &whole[offset + bytes.len()..]].concat();
    let scratch = fixtures();
    for (recording, cause) in [
        (trace.file(), "perf inject --itrace"),
        (patched(48, &[0; 8]), "perf record is still running, or it was killed"),
        (patched(75, &[1]), "perf record --threads"),
        (patched(0, b"2ELIFREP"), "big-endian"),
    ] {
        scratch.write("forged", recording);
        assert_contains(&refusal(&scratch, "--profiled-binary=kiln forged"), cause);
    }
}

pub fn merger_for_kiln() -> Merger {
    let mut sources = Sources::default();
    sources.profiled_binaries.push(fixture("perf/kiln"));
    let mut options = Options::default();
    options.instr.binaries = Binaries::open(&sources).unwrap();
    Merger::new(&options).unwrap()
}

/// A recording of one short sample, with every part that a file can have.
fn small_recording() -> Recorder {
    let mut recorder = Recorder::of_kiln(&[WITH_BRANCHES.with(ID), WITHOUT_BRANCHES.with(ID)]);
    recorder.fork(PID + 1, PID);
    recorder.sample(PID + 1, CODE, &EAST[0][..3]);
    recorder.note_build_id(KILN, &build_id("kiln"), true);
    recorder
}

#[test]
fn a_file_that_is_cut_anywhere_is_a_bad_input() {
    let merger = merger_for_kiln();
    let file = small_recording().file();
    for length in 8..file.len() {
        let error = merger.add_bytes("cut", &file[..length], Weight::ONE).unwrap_err();
        assert_eq!(error.fault(), profweld::Fault::BadInput, "{length}: {error}");
    }
    merger.add_bytes("whole", &file, Weight::ONE).unwrap();
}

#[test]
fn a_pipe_that_is_cut_inside_a_record_is_a_bad_input() {
    let merger = merger_for_kiln();
    let mut recorder = Recorder::east(WITH_BRANCHES);
    let pipe = recorder.pipe();
    for missing in [1, 100, 803] {
        let error = merger.add_bytes("cut", &pipe[..pipe.len() - missing], Weight::ONE).unwrap_err();
        assert_contains(&error.to_string(), "cut short");
    }
    // The pieces are whole, but the last record in them is not.
    recorder.records.truncate(recorder.records.len() - 8);
    recorder.compress(false);
    assert_contains(&merger.add_bytes("cut", &recorder.pipe(), Weight::ONE).unwrap_err().to_string(), "cut short");
}

#[test]
fn no_damaged_byte_is_worse_than_an_error() {
    let merger = merger_for_kiln();
    let recorder = small_recording();
    let mut refused = 0;
    for sound in [recorder.file(), recorder.pipe()] {
        for (offset, byte) in (8..sound.len()).flat_map(|offset| [(offset, 0), (offset, 0xff)]) {
            let mut damaged = sound.clone();
            damaged[offset] = byte;
            if let Err(error) = merger.add_bytes("damaged", &damaged, Weight::ONE) {
                assert_ne!(error.fault(), profweld::Fault::System, "{offset}: {error}");
                refused += 1;
            }
        }
    }
    assert!(refused > 100);
}
