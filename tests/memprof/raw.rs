//! Raw profiles and their programs.

use crate::common::fixture;
use crate::generated::word;
use crate::{merge, merge_by_default, merger, read_fixture, show, with_fixtures, written};

/// The same profile in an older version, with `convert` applied to each block and its histogram.
fn in_version(raw: &[u8], version: u64, convert: impl Fn(&[u8], &[u8]) -> Vec<u8>) -> Vec<u8> {
    let blocks = word(raw, 32);
    let stacks = word(raw, 40);
    let mut old = raw[..blocks + 8].to_vec();
    let mut at = blocks + 8;
    for _ in 0..word(raw, blocks) {
        let (block, rest) = raw[at..].split_at(8 + 144);
        let histogram = &rest[..2 * (word(block, 8 + 132) as u32 as usize)];
        old.extend(convert(block, histogram));
        at += block.len() + histogram.len();
    }
    old.resize(old.len().next_multiple_of(8), 0);
    let new_stacks = old.len() as u64;
    old.extend(&raw[stacks..]);
    for (offset, value) in [(8, version), (16, old.len() as u64), (40, new_stacks)] {
        old[offset..offset + 8].copy_from_slice(&value.to_le_bytes());
    }
    old
}

#[test]
fn dumps_of_one_process_merge_as_in_llvm() {
    let folder = with_fixtures();
    folder.write("twice", folder.read("run2.memprofraw").repeat(2));
    let expected = String::from_utf8(folder.read("expected/run2-twice.txt")).unwrap();
    assert_eq!(show(&folder, "twice --profiled-binary orchard.debug"), expected);
}

#[test]
fn dumps_of_different_processes_are_refused() {
    let folder = with_fixtures();
    let mut moved = folder.read("run1.memprofraw");
    let first_end = word(&moved, 24) + 16;
    moved[first_end] ^= 1;
    folder.write("both", [folder.read("run1.memprofraw"), moved].concat());
    assert!(folder.failure("merge both --profiled-binary orchard.debug -o out").contains("different segment"));
}

#[test]
fn version_3_gives_the_same_profile() {
    let folder = with_fixtures();
    folder.write("old", in_version(&read_fixture("run1.memprofraw"), 3, |block, _| block[..8 + 132].to_vec()));
    assert!(merge(&folder, "old --profiled-binary orchard.debug").0 == folder.read("expected/run1.profdata"));

    // By default both the command and the library write it for LLVM 17, whose runtime made it.
    let for_17 = merge(&folder, "old --profiled-binary orchard.debug --llvm-version=17").0;
    assert!(merge_by_default(&folder, "old --profiled-binary orchard.debug").0 == for_17);
    let mut merger = merger();
    merger.add_bytes("old", &folder.read("old"), 1).unwrap();
    assert!(written(merger, Default::default()) == for_17);
}

#[test]
fn a_profile_without_its_program_is_a_bad_input_and_not_an_unsuited_one() {
    let error = merger().add_bytes("other", &read_fixture("histogram.memprofraw"), 1).unwrap_err();
    assert_eq!(error.fault(), profweld::Fault::Unavailable);
}

#[test]
fn histograms_of_versions_4_and_5_are_shown_but_not_merged() {
    let folder = with_fixtures();
    let expected = String::from_utf8(folder.read("expected/histogram.txt")).unwrap();
    assert_eq!(show(&folder, "histogram.memprofraw --profiled-binary histogram.debug"), expected);

    let widen = |block: &[u8], histogram: &[u8]| {
        let counts = histogram.chunks(2).map(|pair| u16::from_le_bytes([pair[0], pair[1]]));
        let counts = counts.flat_map(|count| (u64::from(count & 0xfff) << (count >> 12)).to_le_bytes());
        block.iter().copied().chain(counts).collect()
    };
    folder.write("old", in_version(&read_fixture("histogram.memprofraw"), 4, widen));
    assert_eq!(show(&folder, "old --profiled-binary histogram.debug"), expected.replace("Version: 5", "Version: 4"));
    assert!(merge(&folder, "old --profiled-binary histogram.debug").1.contains("access histograms are dropped"));
}

#[test]
fn each_profile_finds_its_program() {
    let folder = with_fixtures();
    merge(&folder, "histogram.memprofraw --profiled-binary histogram.debug");
    let in_stages = merge(&folder, "expected/run1.profdata out").0;
    let programs = "--profiled-binary histogram.debug --profiled-binary orchard.debug --profiled-binary orchard.debug";
    assert!(merge(&folder, &format!("run1.memprofraw histogram.memprofraw {programs}")).0 == in_stages);
}

#[test]
fn a_missing_or_wrong_program_is_named_by_build_id() {
    let folder = with_fixtures();
    let raw = folder.read("run1.memprofraw");
    let id = format!("BuildId: {}", hex::encode(&raw[word(&raw, 24) + 40..][..20]));
    for (program, cause) in
        [("", "Path to profiled binary is empty"), ("--profiled-binary histogram.debug", "No matching")]
    {
        for command in ["merge -o out", "show --memory"] {
            let message = folder.failure(&format!("{command} run1.memprofraw {program}"));
            assert!(
                message.contains(cause) && message.contains(&id) && message.contains("run1.memprofraw"),
                "{message}"
            );
        }
    }
}

#[test]
fn unusable_programs_are_refused_with_the_reason() {
    let folder = with_fixtures();
    for (program, cause) in [
        ("memprof/garden.yaml", "not an object file"),
        ("correlate/foreign/coff", "Not an ELF file"),
        ("correlate/no-build-id/program", "No build id found"),
    ] {
        folder.write("program", std::fs::read(fixture(program)).unwrap());
        let message = folder.failure("merge run1.memprofraw --profiled-binary program -o out");
        assert!(message.contains("program: ") && message.contains(cause), "{message}");
    }
}
