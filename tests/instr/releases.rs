//! Indexed versions: reading all of them, and writing for each release.

use profweld::instr::{IndexedProfile, Profile, Record, ValueCount};
use profweld::{Output, Release, Remedy};

use crate::common::Scratch;
use crate::forge::Forge;
use crate::{indexed, merge, merge_records, records, runs, write};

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
        let file = forge(version, offsets, data);
        let expected = [Record::new("main", 7, [5, 6])];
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
    assert!(warnings[0].starts_with("dropped the GPU uniformity bits of 1 function,"));
}

#[test]
fn each_release_gets_its_version() {
    let versions: Vec<_> = (12..=24).map(|major| for_release("ir", major).0[8]).collect();
    assert_eq!(versions, [7, 7, 7, 8, 9, 10, 11, 12, 12, 12, 13, 14, 14]);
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
        ("ir", 17, "will not find 1 static function:"),
    ] {
        let (bytes, warnings) = for_release(mode, last_without);
        assert!(warnings.iter().any(|warning| warning.contains(finding)), "{mode}: {warnings:?}");
        assert_eq!(merge(&[bytes]).records().count(), merge(&runs(mode)).records().count());
        assert!(!for_release(mode, last_without + 1).1.iter().any(|warning| warning.contains(finding)), "{mode}");
    }
}

#[test]
fn the_default_output_is_for_the_release_that_made_the_inputs() {
    let version = |profile: &Profile| write(profile, |_| {}).0[8];
    for (mode, expected) in [("coverage-llvm13", 7), ("ir-llvm16", 7), ("ir-llvm19", 12), ("ir", 12), ("coverage", 13)]
    {
        let profile = merge(&runs(mode));
        assert_eq!(version(&profile), expected, "{mode}");
        assert_eq!(version(&merge(&[write(&profile, |_| {}).0])), expected, "{mode} again");
    }
    assert_eq!(version(&merge(&["main\n7\n1\n1\n"])), 13);
    assert_eq!(version(&merge(&[runs("coverage-llvm16"), runs("coverage")].concat())), 13);
}

#[test]
fn with_llvms_rules_old_raw_profiles_point_to_the_choice_of_release() {
    let profile = crate::try_merge_with(|rules| rules.exact = false, &runs("coverage-llvm16")).unwrap();
    let written = profile.write(Output::stream(std::io::sink()), &Default::default()).unwrap();
    assert_eq!(written.warnings[0].remedy(), Some(Remedy::ChooseRelease));
    assert_eq!(for_release("coverage-llvm16", 22).1, [""; 0]);
}

/// The orders are those that the libraries of LLVM 22 and 23 write.
#[test]
fn records_of_one_name_are_in_the_order_of_each_release() {
    let order = |major| {
        let records: Vec<_> = (1..=20).map(|hash| (Record::new("f", 1002 * u64::pow(hash, 3), [hash]), 1)).collect();
        let bytes = write(&merge_records(&records), |options| options.release = Release::new(major).ok()).0;
        let records = IndexedProfile::from_bytes(&bytes).unwrap().lookup("f").unwrap();
        Vec::from_iter(records.iter().map(|record| record.counters[0]))
    };
    assert_eq!(order(22), [19, 12, 6, 4, 20, 5, 13, 8, 14, 2, 18, 11, 17, 9, 15, 3, 10, 1, 7, 16]);
    assert_eq!(order(23), [12, 6, 4, 20, 5, 13, 8, 14, 2, 18, 11, 17, 9, 15, 3, 10, 1, 7, 16, 19]);
}

fn oldest_release(inputs: &[impl AsRef<[u8]>]) -> u32 {
    merge(inputs).oldest_release().major()
}

#[test]
fn the_oldest_release_follows_the_version_of_each_input() {
    let raw = |version| Forge::new(version).dump(&[Record::new("main", 7, [1])]);
    assert_eq!(
        (4..=11).map(|version| oldest_release(&[raw(version)])).collect::<Vec<_>>(),
        [12, 12, 13, 13, 14, 18, 19, 23]
    );
    assert_eq!(oldest_release(&[raw(9), raw(7)]), 18);
    assert_eq!(oldest_release(&[[raw(7), raw(10)].concat()]), 19);
    for (written_for, oldest) in [(14, 12), (15, 15), (17, 17), (21, 19), (22, 22), (24, 23)] {
        let indexed = write(&merge(&[raw(7)]), |options| options.release = Release::new(written_for).ok()).0;
        assert_eq!(oldest_release(&[indexed]), oldest);
    }
}

#[test]
fn the_oldest_release_can_hold_all_of_the_result() {
    assert_eq!(oldest_release(&runs("loop-entries")), 20);
    for (text, oldest) in [
        ("main\n7\n1\n5\n", 12),
        ("main\n7\n1\n18446744073709551614\n", 16),
        (":temporal_prof_traces\n1\n1\n1\nmain\nmain\n7\n1\n5\n", 17),
        ("main\n7\n1\n5\n$1\n0x3\n", 18),
        (":ir\na.c;local\n7\n1\n5\n", 18),
        (":ir\nmain\n7\n1\n5\n1\n2\n1\n0\n", 19),
    ] {
        let profile = merge(&[text]);
        assert_eq!(profile.oldest_release().major(), oldest, "{text}");
        assert_eq!(write(&profile, |options| options.release = Some(profile.oldest_release())).1, [""; 0]);
    }
}

#[test]
fn clang_22_is_told_from_19_by_its_shorter_hashes() {
    let with_hashes = |count: usize, mask: u64| {
        let mut random = fastrand::Rng::with_seed(3);
        let functions = (0..count).map(|index| Record::new(format!("f{index}"), random.u64(..) & mask, [1]));
        oldest_release(&[Forge::new(10).dump(&functions.collect::<Vec<_>>())])
    };
    assert_eq!(
        oldest_release(&[Forge::new(10).dump(&[Record::new("f", 0x0514_5145_1451_4514, [1])])]),
        19,
        "statement codes"
    );
    assert_eq!([with_hashes(30, u64::MAX >> 4), with_hashes(30, u64::MAX)], [22, 19]);
    assert_eq!(with_hashes(1, u64::MAX >> 4), 22, "one digest leaves Clang 22 possible");
}

#[test]
fn the_command_takes_auto_from_the_flag_or_the_variable() {
    let folder = Scratch::new();
    folder.write("raw", Forge::new(10).dump(&[Record::new("main", 7, [1])]));
    for (flags, variable, version) in
        [("--llvm-version=auto", "22", 12), ("", "auto", 12), ("--llvm-version=24", "auto", 14)]
    {
        let mut command = folder.profweld(&format!("merge raw -o out {flags}"));
        command.env("PROFWELD_LLVM_VERSION", variable).assert().success().stderr("");
        assert_eq!(folder.read("out")[8], version, "{flags}");
    }
}
