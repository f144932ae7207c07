//! Indexed versions: reading all of them, and writing for each release.

use profweld::Release;
use profweld::instr::{IndexedProfile, Record, ValueCount};

use crate::{indexed, merge, records, runs, write};

fn for_release(mode: &str, major: u32) -> (Vec<u8>, Vec<String>) {
    write(&merge(&runs(mode)), |options| options.release = Release::new(major).ok())
}

/// A profile of `main` alone, from the words of its header after the hash type, and of its data.
fn forge(version: u64, offsets: usize, data: &[u64]) -> Vec<u8> {
    let words = |words: &[u64]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
    let summary = if version >= 4 { words(&[6, 0, 1, 2, 5, 6, 6, 11]) } else { Vec::new() };
    let chain_offset = (8 * (4 + offsets) + summary.len()) as u64;
    // The item count, name and padding come to one word.
    let chain = [
        &[1, 0][..],
        &words(&[ValueCount::named("main", 0).value, 4, 8 * data.len() as u64]),
        b"main",
        &words(data),
        &[0, 0],
    ]
    .concat();
    let table_offset = chain_offset + chain.len() as u64;
    let header = [0x8169_666f_7270_6cff, version, 0, 0, table_offset, 0, table_offset + 24, 0, table_offset + 32];
    [words(&header[..4 + offsets]), summary, chain, words(&[1, 1, chain_offset, 0, 0])].concat()
}

#[test]
fn every_version_is_read() {
    for version in 1..=14 {
        let offsets = 1 + [8, 9, 10, 12].into_iter().filter(|&first| version >= first).count();
        let data: &[u64] = match version {
            1 => &[7, 5, 6],
            2 => &[7, 2, 5, 6],
            3..=10 => &[7, 2, 5, 6, 8],
            11..=13 => &[7, 2, 5, 6, 0, 8],
            _ => &[7, 2, 5, 6, 0, 0, 8],
        };
        let (file, expected) = (forge(version, offsets, data), [Record::new("main", 7, [5, 6])]);
        assert_eq!(records(&merge(&[&file])), expected, "version {version}");
        assert_eq!(IndexedProfile::from_bytes(&file).unwrap().lookup("main").unwrap(), expected, "version {version}");
    }
}

#[test]
fn uniformity_bits_need_version_14_and_merge_by_and() {
    let profile = merge(&[0xfe, 0xfd].map(|bits| forge(14, 5, &[7, 2, 5, 6, 3, 0x03_0201, 1, bits, 8])));
    let expected: Vec<u8> =
        [7u64, 2, 10, 12, 3, 0x03_0201, 1, 0xfc, 8].into_iter().flat_map(u64::to_le_bytes).collect();
    let bytes = indexed(&profile);
    assert!(bytes[8] == 14 && bytes.windows(expected.len()).any(|window| window == expected));
    let (_, warnings) = write(&profile, |options| options.release = Release::new(22).ok());
    assert!(warnings[0].starts_with("dropped the GPU uniformity bits of 1 functions"));
}

#[test]
fn each_release_gets_its_version() {
    let versions: Vec<_> = (13..=23).map(|major| for_release("ir", major).0[8]).collect();
    assert_eq!(versions, [7, 7, 8, 9, 10, 11, 12, 12, 12, 13, 14]);
    assert_eq!(write(&merge(&runs("ir")), |options| options.previous_version = true).0[8], 11);
    assert_eq!(records(&merge(&[for_release("mcdc", 23).0])), records(&merge(&runs("mcdc"))));
}

#[test]
fn what_a_release_cannot_hold_is_dropped_with_a_warning() {
    for (mode, last_without, finding) in [
        ("mcdc", 17, "MC/DC bitmaps"),
        ("vtables", 18, "vtable value sites"),
        ("temporal", 16, "temporal traces"),
        ("loop-entries", 19, "loop entry counters"),
        ("block-coverage", 13, "single-byte coverage"),
        ("coverage", 15, "binary ids"),
        ("ir", 17, "will not find 1 static functions"),
    ] {
        let (bytes, warnings) = for_release(mode, last_without);
        assert!(warnings.iter().any(|warning| warning.contains(finding)), "{mode}: {warnings:?}");
        assert_eq!(merge(&[bytes]).records().count(), merge(&runs(mode)).records().count());
        assert!(!for_release(mode, last_without + 1).1.iter().any(|warning| warning.contains(finding)), "{mode}");
    }
}

#[test]
fn old_raw_profiles_point_to_the_choice_of_release() {
    let warnings = |inputs: &[Vec<u8>]| write(&merge(inputs), |_| {}).1;
    assert!(warnings(&runs("coverage-llvm16"))[0].contains("--llvm-version"));
    assert_eq!(warnings(&[runs("coverage-llvm16"), runs("coverage")].concat()), [""; 0]);
    assert_eq!(for_release("coverage-llvm16", 22).1, [""; 0]);
}
