//! Seeded properties: round trips, and independence of threads and of grouping.

use std::collections::BTreeMap;

use profweld::instr::{IndexedProfile, MergeOptions, Merger, Record, ValueCount};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::forge::Forge;
use crate::{as_text, indexed, merge, merge_records, messages, records};

/// Few names, hashes and shapes, so that records meet and conflict.
fn record() -> impl Strategy<Value = Record> {
    let count = prop_oneof![8 => 0..5u64, 1 => u64::MAX - 3..];
    let site = proptest::collection::btree_map(0..6u64, 0..4u64, 0..4)
        .prop_map(|site| site.into_iter().rev().map(|(value, count)| ValueCount { value, count }).collect());
    ("[ab]{1,3}", 0..3u64, vec(count, 1..3), vec(any::<u8>(), 0..2), vec(site, 0..2)).prop_map(
        |(name, hash, counters, bitmap, sizes)| {
            let mut record = Record::new(name, hash, counters);
            record.bitmap = bitmap;
            record.memop_sizes = sizes;
            record
        },
    )
}

fn weighted_records() -> impl Strategy<Value = Vec<(Record, u64)>> {
    vec((record(), prop_oneof![4 => Just(1), 1 => 2..9u64]), 0..60)
}

proptest! {
    #![proptest_config(Config { cases: 96, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn both_encodings_round_trip(inputs in weighted_records()) {
        let profile = merge_records(&inputs);
        let text = as_text(&profile);
        prop_assert_eq!(&as_text(&merge(&[indexed(&profile)])), &text);
        prop_assert_eq!(&as_text(&merge(&[&text])), &text);
    }

    #[test]
    fn indexed_inputs_add_as_their_records_do(inputs in weighted_records(), group in 1..8usize) {
        let mut from_files = Merger::new(Default::default());
        let mut from_records = Merger::new(Default::default());
        // Each comes twice, so that it also finds its own shapes in the table.
        for group in inputs.chunks(group).chain(inputs.chunks(group)) {
            let file = indexed(&merge_records(group));
            let weight = group[0].1;
            from_files.add_bytes("input", &file, weight).unwrap();
            records(&merge(&[file])).iter().for_each(|record| from_records.add_record(record, weight).unwrap());
        }
        let outcome = |merger: Merger| {
            let profile = merger.finish().unwrap();
            let mut warnings: Vec<_> =
                profile.warnings().iter().map(|warning| format!("{:?}", (warning.kind(), warning.function()))).collect();
            warnings.sort();
            warnings.dedup();
            (records(&profile), warnings)
        };
        prop_assert_eq!(outcome(from_files), outcome(from_records));
    }

    #[test]
    fn absorbing_equals_adding_in_order(inputs in weighted_records(), group in 1..20usize) {
        let mut merger = Merger::new(MergeOptions::default());
        for group in inputs.chunks(group) {
            let mut part = Merger::new(MergeOptions::default());
            group.iter().for_each(|(record, weight)| part.add_record(record, *weight).unwrap());
            merger.absorb(part).unwrap();
        }
        prop_assert!(indexed(&merger.finish().unwrap()) == indexed(&merge_records(&inputs)));
    }
}

/// Programs that overlap and conflict, each run several times, in parts that threads race for.
#[test]
fn any_number_of_threads_gives_the_same_bytes_and_warnings() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut program = || {
        let function = |_| {
            Record::new(format!("f{}", random.u32(..6000)), random.u64(..3), vec![random.u64(..9); random.usize(1..3)])
        };
        (0..4200).map(function).collect::<Vec<_>>()
    };
    let programs = [program(), program()];
    // The forge looks each function's address up, so dumps are kept short.
    let files = programs.each_ref().map(|functions| {
        functions.chunks(100).flat_map(|functions| Forge::new(10).dump(functions)).collect::<Vec<_>>()
    });
    let inputs = [0, 1, 0, 1, 0].map(|program| &files[program]);
    let on_threads = |threads| {
        let profile = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| merge(&inputs));
        (indexed(&profile), messages(profile.warnings()))
    };
    let (bytes, warnings) = on_threads(1);
    assert!(
        !warnings.is_empty()
            && on_threads(3) == (bytes.clone(), warnings.clone())
            && on_threads(16) == (bytes.clone(), warnings)
    );

    let mut shapes = BTreeMap::<_, Vec<Record>>::new();
    for record in [0, 1, 0, 1, 0].into_iter().flat_map(|program| &programs[program]) {
        let sums = shapes.entry((&record.name, record.hash)).or_default();
        match sums.iter_mut().find(|sum| sum.counters.len() == record.counters.len()) {
            Some(sum) => sum.counters.iter_mut().zip(&record.counters).for_each(|(sum, count)| *sum += count),
            None => sums.push(Record::new(&record.name[..], record.hash, record.counters.clone())),
        }
    }
    let rank = |sum: &&Record| std::cmp::Reverse(sum.counters.iter().sum::<u64>());
    let expected = shapes.values().map(|sums| sums.iter().min_by_key(rank).unwrap());
    assert!(records(&merge(&[bytes])).iter().eq(expected));
}

/// Large enough for several parts and a mapped output.
#[test]
fn a_large_file_equals_its_stream_and_finds_every_name() {
    let text: String = (0..26_000).map(|number| format!("name{number}\n1\n1\n{number}\n\n")).collect();
    let profile = merge(&[text]);
    let scratch = crate::common::Scratch::new();
    profile.write(profweld::Output::file(scratch.path("out")), &Default::default()).unwrap();
    assert!(scratch.read("out") == indexed(&profile));
    let opened = IndexedProfile::open(scratch.path("out")).unwrap();
    (0..26_000)
        .step_by(7)
        .for_each(|number| assert_eq!(opened.lookup(format!("name{number}")).unwrap()[0].counters, [number]));
}
