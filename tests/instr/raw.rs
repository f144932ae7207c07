//! Raw profiles of every version and machine, once and repeated.

mod dumps;
mod losses;

use profweld::ErrorKind;
use profweld::instr::{MergeOptions, Merger, Record, ValueCount};

use crate::forge::Forge;
use crate::{fixture, indexed, merge, merge_records, messages, records, try_merge};

/// What a small program counts in `runs` runs.
fn program(version: u64, runs: u64) -> Vec<Record> {
    let mut caller = Record::new("caller", 1, [3 * runs, 0, 7 * runs]);
    caller.call_targets =
        vec![vec![], vec![ValueCount::named("leaf", 5 * runs)], vec![ValueCount { value: 0, count: runs }]];
    let mut leaf = Record::new("leaf", 2, [5 * runs]);
    if version >= 9 {
        caller.bitmap = vec![1, 2, 3];
        leaf.bitmap = vec![0x80];
    }
    vec![caller, leaf]
}

/// Five runs at five load addresses: the later ones take the path of a known program.
fn assert_sums(forge: Forge) {
    let dumps = [0, 1, 2, 3, 4]
        .map(|run| Forge { base: forge.base + run * 0x100_0000, ..forge }.dump(&program(forge.version, 1)));
    assert_eq!(records(&merge(&dumps[..1])), program(forge.version, 1), "{forge:?}");
    assert_eq!(records(&merge(&dumps)), program(forge.version, 5), "{forge:?}");
    assert_eq!(records(&merge(&[dumps.join(&[0; 16][..])])), program(forge.version, 5), "{forge:?} in one file");
}

#[test]
fn every_version_width_and_byte_order() {
    for version in 4..=11 {
        for (pointer, big_endian) in [(8, false), (8, true), (4, false), (4, true)] {
            assert_sums(Forge { pointer, big_endian, ..Forge::new(version) });
        }
    }
}

#[test]
fn version_7_with_relative_pointers() {
    [4, 8].into_iter().for_each(|pointer| assert_sums(Forge { relative: true, pointer, ..Forge::new(7) }));
}

#[test]
fn version_7_is_told_by_its_records_wherever_the_program_lies() {
    // With 32 bits, a library near the top of memory has an address that looks like a short way back.
    assert_sums(Forge { pointer: 4, base: 0xf7f0_0000, ..Forge::new(7) });

    // Functions so large that the wrong reading stays inside the section, and an unused end that lets it too.
    let large: Vec<_> = (0..3).map(|index| Record::new(format!("f{index}"), 1, Vec::from_iter(index..20))).collect();
    let last = Record::new("unused", 1, [0; 40]);
    for relative in [false, true] {
        let mut dump = Forge { relative, ..Forge::new(7) }.dump(&[&large[..], std::slice::from_ref(&last)].concat());
        dump[24] -= 1;
        dump.drain(88 + 3 * 48..88 + 4 * 48);
        // The records may also lie before the counters, which makes the delta positive.
        for delta_or_pointer in [64, 88 + 16, 88 + 48 + 16, 88 + 96 + 16] {
            let word = &mut dump[delta_or_pointer..][..8];
            word.copy_from_slice(
                &u64::from_le_bytes((&*word).try_into().unwrap()).wrapping_add(0x20_1000).to_le_bytes(),
            );
        }
        assert_eq!(records(&merge(&[dump])), large, "relative: {relative}");
    }
}

#[test]
fn absolute_pointers_into_a_kernel() {
    assert_sums(Forge { base: 0xffff_ffff_8100_0000, ..Forge::new(7) });
}

#[test]
fn counters_behind_the_marker_byte_of_windows() {
    assert_sums(Forge { skew: 7, ..Forge::new(10) });
}

#[test]
fn versions_mix_in_one_merge() {
    let dumps: Vec<_> = (4..=11).map(|version| Forge::new(version).dump(&program(4, 1))).collect();
    assert_eq!(records(&merge(&dumps)), program(4, 8));
}

#[test]
fn a_program_that_differs_in_one_record_is_not_taken_for_a_known_one() {
    let known = Forge::new(10).dump(&program(10, 1));
    let mut rebuilt = program(10, 1);
    rebuilt[1].hash = 9;
    let merged = records(&merge(&[&known, &known, &known, &Forge::new(10).dump(&rebuilt)]));
    let counts: Vec<_> = merged.iter().map(|record| (record.hash, record.counters[0])).collect();
    assert_eq!(counts, [(1, 12), (2, 15), (9, 5)]);
}

#[test]
fn functions_that_move_apart_are_resolved_afresh() {
    let apart = Forge::new(10);
    let folded = Forge { folded: 2, ..Forge::new(10) };
    let merged = records(&merge(&[apart, apart, apart, folded].map(|forge| forge.dump(&program(10, 1)))));
    let site = &merged[0].call_targets[1];
    assert!(
        site.contains(&ValueCount::named("leaf", 15)) && site.contains(&ValueCount::named("caller", 5)),
        "{site:?}"
    );
}

#[test]
fn repeated_runs_with_weights_saturate_like_single_records() {
    let run = [Record::new("hot", 1, [1 << 56, 1])];
    let weights = [1, 3, 100, 100, 100, 1 << 20];
    let mut merger = Merger::new(MergeOptions::default());
    weights.iter().for_each(|&weight| merger.add_bytes("run", &Forge::new(10).dump(&run), weight).unwrap());
    let profile = merger.finish().unwrap();
    assert_eq!(records(&profile)[0].counters, [u64::MAX - 2, 304 + (1 << 20)]);
    assert_eq!(messages(profile.warnings()), ["run: hot: counter overflow"]);
    assert_eq!(indexed(&profile), indexed(&merge_records(&weights.map(|weight| (run[0].clone(), weight)))));
}

#[test]
fn names_in_another_order_than_the_records() {
    let functions: Vec<_> = (10..99).map(|number| Record::new(format!("f{number}"), 1, [number])).collect();
    let mut dump = Forge::new(10).dump(&functions);
    let names = dump.windows(4).position(|bytes| bytes == b"f10\x01").unwrap();
    dump[names..names + 4 * 88].rotate_left(4 * 30);
    assert_eq!(records(&merge(&[dump])), functions);
}

#[test]
fn a_file_that_ends_before_its_value_data_gives_its_counters() {
    let profile = merge(&[fixture("continuous-value-sites.profraw")]);
    let apply = records(&profile).into_iter().find(|record| record.name == b"apply").unwrap();
    assert!(apply.counters[0] > 0 && apply.call_targets == [[]]);
    assert!(messages(profile.warnings())[0].starts_with("0: the file ends where its value data would start"));
}

#[test]
fn what_is_not_established_is_refused_by_name() {
    let refusal = |word: usize, value: u64| {
        let mut dump = Forge::new(11).dump(&program(11, 1));
        dump[8 * word..][..8].copy_from_slice(&value.to_le_bytes());
        let error = try_merge(MergeOptions::default(), &[dump]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unsupported);
        error.to_string()
    };
    assert!(refusal(1, 12).starts_with("0: offset 8: raw profile version mismatch"));
    assert!(refusal(1, 11 | 1 << 54).contains("unknown flags 0x40000000000000"));
}

/// Each program has the same chunk of names, and a few functions in a shape of its own.
#[test]
fn programs_that_share_a_unit_equal_their_records() {
    let mut random = fastrand::Rng::with_seed(5);
    let mut program = |number: usize| {
        let mut functions: Vec<_> = (0..40).map(|index| Record::new(format!("f{}", index % 37), 1, [0; 3])).collect();
        functions[0].counters = vec![0; 1 + number];
        functions[random.usize(1..40)].hash = 2;
        functions[random.usize(1..40)].counters.pop();
        functions[random.usize(1..40)].bitmap = vec![1 << (number % 8)];
        functions.iter_mut().flat_map(|function| &mut function.counters).for_each(|count| *count = random.u64(..99));
        functions
    };
    let programs: Vec<_> = (0..30).map(&mut program).collect();
    for largest_weight in [3, u64::MAX / 100] {
        let mut merger = Merger::new(MergeOptions::default());
        let mut expected = Vec::new();
        for (functions, weight) in programs.iter().zip([1, 1, 1, largest_weight, 2].into_iter().cycle()) {
            merger.add_bytes("run", &Forge::new(10).dump(functions), weight).unwrap();
            expected.extend(functions.iter().map(|function| (function.clone(), weight)));
        }
        assert!(indexed(&merger.finish().unwrap()) == indexed(&merge_records(&expected)), "{largest_weight}");
    }
}
