//! A raw file is a sequence of dumps, each of which may differ from the others in every way.

use profweld::instr::{Kind, MergeOptions, Merger, Record};
use profweld::{Fault, Release, Remedy};

use super::program;
use crate::forge::Forge;
use crate::{indexed, merge, messages, records, try_merge, write};

const IR: u64 = 1 << 56;
const CONTEXT_SENSITIVE: u64 = 1 << 57;
const ENTRY_COVERAGE: u64 = IR | 3 << 60;
const TEMPORAL: u64 = 1 << 63;

fn with_flags(flags: u64) -> Forge {
    Forge { flags, ..Forge::new(10) }
}

/// A dump of Clang 13 with a build id, whose missing padding shifts all that follows by four bytes.
fn unaligned(functions: &[Record]) -> Vec<u8> {
    let mut dump = Forge { flags: IR, ..Forge::new(7) }.dump(functions);
    dump[16] = 28;
    dump.splice(88..88, [&20u64.to_le_bytes()[..], &[7; 20]].concat());
    dump
}

#[test]
fn a_file_merges_like_its_dumps_apart() {
    let mut random = fastrand::Rng::with_seed(11);
    for _ in 0..60 {
        let dump = |_| {
            let forge = Forge {
                pointer: [4, 8][random.usize(..2)],
                big_endian: random.bool(),
                flags: IR | [0, CONTEXT_SENSITIVE][random.usize(..2)],
                values: random.bool(),
                deflated: random.bool(),
                ..Forge::new(random.u64(4..=11))
            };
            let dump = if random.u8(..4) == 0 { unaligned(&program(4, 1)) } else { forge.dump(&program(4, 1)) };
            [dump, vec![0; 8 * random.usize(..3)]].concat()
        };
        let dumps: Vec<_> = (0..6).map(dump).collect();
        let together = merge(&[dumps.concat()]);
        let apart = merge(&dumps);
        assert_eq!(records(&together)[0].counters, program(4, 6)[0].counters);
        assert!(indexed(&together) == indexed(&apart));
    }
}

#[test]
fn an_empty_dump_does_not_decide_the_kind() {
    let empty = |flags| {
        let mut header = with_flags(flags).dump(&[])[..128].to_vec();
        header[72..80].fill(0);
        header
    };
    for (idle, busy) in [(0, IR), (IR, 0), (ENTRY_COVERAGE, IR)] {
        let empty = empty(idle);
        let real = with_flags(busy).dump(&program(10, 1));
        for file in [[&empty[..], &real].concat(), [&real[..], &empty].concat()] {
            assert!(indexed(&merge(&[file])) == indexed(&merge(&[&real])));
        }
    }
    assert_eq!(merge(&[[empty(0), empty(IR)].concat()]).kind(), Kind::IR);
}

#[test]
fn a_file_whose_own_dumps_clash_is_a_bad_input() {
    let file = [0, IR].map(|flags| with_flags(flags).dump(&program(10, 1))).concat();
    let error = try_merge(MergeOptions::default(), &[&file]).unwrap_err();
    assert_eq!(
        (error.fault(), error.remedy(), error.file()),
        (Fault::BadInput, Some(Remedy::AllowMixedKinds), Some("0"))
    );
    assert!(error.message().contains("has front-end instrumentation, and another has IR"), "{error}");
    assert_eq!(
        records(&crate::try_merge_with(|rules| rules.allow_mixed_kinds = true, &[&file]).unwrap()),
        program(10, 2)
    );
}

#[test]
fn a_buffer_without_value_data_may_be_followed_by_anything_that_follows_a_dump() {
    for big_endian in [false, true] {
        let whole = Forge { big_endian, ..Forge::new(10) };
        let buffer = Forge { values: false, ..whole }.dump(&program(10, 1));
        let next = whole.dump(&program(10, 1));
        for zeros in [0, 3, 8, 1000] {
            let padded = [&buffer[..], &vec![0; zeros]].concat();
            let alone = merge(&[&padded]);
            assert_eq!(records(&alone)[0].call_targets, [[]; 3]);
            assert!(messages(alone.warnings())[0].starts_with("0: the file ends where its value data would start"));

            let followed = merge(&[[&padded[..], &next].concat()]);
            let mut expected = program(10, 2);
            let once = program(10, 1);
            expected[0].call_targets.clone_from(&once[0].call_targets);
            assert_eq!(records(&followed), expected);
            assert!(messages(followed.warnings())[0].starts_with("0: a dump ends where"));
        }
    }
}

#[test]
fn value_data_that_stops_between_two_functions_is_damage() {
    let caller = program(10, 1).remove(0);
    let forge = Forge::new(10);
    let functions = [caller.clone(), {
        let mut other = caller;
        other.name = b"other".into();
        other
    }];
    let whole = forge.dump(&functions);
    let sections = Forge { values: false, ..forge }.dump(&functions).len();
    let cut = &whole[..sections.midpoint(whole.len())];
    for after in [&[][..], &[0; 200], &whole] {
        assert_eq!(try_merge(MergeOptions::default(), &[[cut, after].concat()]).unwrap_err().fault(), Fault::BadInput);
    }
}

#[test]
fn offload_profiles_have_their_names_where_those_of_vtables_belong() {
    let mut dump = Forge::new(10).dump(&program(10, 1));
    let names_size = 8 * 9;
    let vtable_names_size = 8 * 14;
    dump.swap(names_size, vtable_names_size);
    let profile = merge(&[&dump; 3]);
    assert_eq!(records(&profile), program(10, 3));
    assert!(write(&profile, |options| options.keep_vtable_names = true).0 == write(&profile, |_| {}).0);
}

#[test]
fn entry_coverage_has_no_timestamps_whatever_its_flag_says() {
    // The forge lays counters out as words, and the first byte of each stands for the function.
    let mut dump =
        with_flags(ENTRY_COVERAGE | TEMPORAL).dump(&[Record::new("idle", 1, [!0]), Record::new("ran", 2, [!0xff])]);
    dump[8 * 5] = 16;
    let profile = merge(&[&dump; 3]);
    assert_eq!(records(&profile), [Record::new("idle", 1, [0]), Record::new("ran", 2, [3])]);
    assert_eq!(profile.kind(), Kind::IR | Kind::BYTE_COVERAGE | Kind::ENTRY_ONLY);
    assert!(profile.traces().is_empty() && profile.warnings().is_empty());
}

/// The uniformity bits of the one record, which has nine counters, in an indexed profile of version 14.
fn uniformity_bits(inputs: &[(&[u8], u64)]) -> [u8; 2] {
    let mut merger = Merger::new(MergeOptions::default());
    inputs.iter().for_each(|(input, weight)| merger.add_bytes("run", input, *weight).unwrap());
    let bytes = write(&merger.finish().unwrap(), |options| options.release = Release::new(23).ok()).0;
    let name = bytes.windows(6).position(|name| name == b"kernel").unwrap();
    // After the name come the hash, the counters and their number, and the lengths of the bitmap and of the bits.
    bytes[name + 6 + 8 * 13..][..2].try_into().unwrap()
}

#[test]
fn uniform_counters_are_summed_before_they_are_judged() {
    for (pointer, big_endian) in [(8, false), (4, true)] {
        let run = |uniform_counters| {
            let forge = Forge { uniform_counters, pointer, big_endian, ..Forge::new(11) };
            forge.dump(&[Record::new("kernel", 1, [100, 100, 100, 0, 19, 19, 5, 100, 100])])
        };
        let one = run(&[100, 90, 89, 0, 18, 17, 9, 80, 0]);
        let other = run(&[0, 100, 100, 0, 19, 19, 5, 100, 100]);
        assert_eq!(uniformity_bits(&[(&one, 1)]), [0b0101_1011, 0xfe]);
        assert_eq!(uniformity_bits(&[(&one, 1), (&other, 1)]), [0b1111_1110, 0xfe]);
        assert_eq!(uniformity_bits(&[(&other, 9), (&one, 1)]), [0b1111_1110, 0xff]);
        assert_eq!(uniformity_bits(&[(&one, 1), (&one, 1), (&one, 7), (&other, 1)]), [0b0111_1111, 0xfe]);
        // A run that says nothing of uniformity changes nothing, and stored bits can only clear others.
        assert_eq!(uniformity_bits(&[(&one, 1), (&run(&[]), 1)]), [0b0101_1011, 0xfe]);
        let stored = indexed(&merge(&[&other]));
        assert_eq!(uniformity_bits(&[(&stored, 1), (&one, 1), (&one, 1)]), [0b0101_1010, 0xfe]);

        let error = try_merge(MergeOptions::default(), &[run(&[1; 8])]).unwrap_err();
        assert!(error.message().contains("uniform counter offset"), "{error}");
    }
}
