//! Each edit against exact rational arithmetic, on random profiles of both kinds.

use std::cmp::Reverse;

use num_rational::BigRational;
use num_traits::{ToPrimitive, Zero};
use profweld::Weight;
use profweld::edit::{Editable, Edits, Hottest, NameList};
use profweld::fleet::{self, Inputs, Kind, Merger, Normalize, Options, Profile};
use proptest::collection::{btree_map, btree_set, vec};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::common::Scratch;
use crate::{Counts, KINDS, counts_of, text};

fn config() -> ProptestConfig {
    ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(13), failure_persistence: None, ..ProptestConfig::default() }
}

fn any_kind() -> impl Strategy<Value = Kind> {
    proptest::sample::select(&KINDS[..])
}

/// Small counts make ties and halves, and large ones try the precision.
fn any_counts() -> impl Strategy<Value = Counts> {
    btree_map("[a-h]", vec(prop_oneof![3 => 0..6u64, 1 => 0..1u64 << 50], 3), 1..8)
}

/// A weight of up to 4, in thousandths.
#[derive(Clone, Copy, Debug)]
struct Thousandths(u64);

impl Thousandths {
    fn any() -> impl Strategy<Value = Self> {
        prop_oneof![1..4000u64, (1..8u64).prop_map(|halves| 500 * halves)].prop_map(Self)
    }

    fn weight(self) -> Weight {
        format!("{}.{:03}", self.0 / 1000, self.0 % 1000).parse().unwrap()
    }

    fn exact(self) -> BigRational {
        exact(self.0) / exact(1000)
    }
}

fn exact(count: u64) -> BigRational {
    BigRational::from_integer(count.into())
}

fn total(counts: &Counts) -> u64 {
    counts.values().flatten().sum()
}

/// What scales profiles of this total to `wanted`.
fn normalizing(total: u64, wanted: u64) -> BigRational {
    if total == 0 { exact(1) } else { exact(wanted) / exact(total) }
}

/// The exact sum, rounded once: to the nearest count, but not from something to nothing.
fn rounded_sum<'a>(terms: impl IntoIterator<Item = (BigRational, &'a Counts)>) -> Counts {
    let mut sum = Counts::<BigRational>::new();
    for (weight, counts) in terms {
        for (name, row) in counts {
            let sums = sum.entry(name.clone()).or_insert_with(|| vec![BigRational::zero(); row.len()]);
            sums.iter_mut().zip(row).for_each(|(sum, &count)| *sum += &weight * exact(count));
        }
    }
    let round = |count: &BigRational| count.round().to_integer().to_u64().unwrap().max(u64::from(!count.is_zero()));
    sum.into_iter().map(|(name, row)| (name, row.iter().map(round).collect())).collect()
}

fn merged(kind: Kind, options: &Options, inputs: &[(Weight, &Counts)]) -> Profile {
    let merger = Merger::new(options).unwrap();
    for (weight, counts) in inputs {
        merger.add_bytes("input", text(kind, counts).as_bytes(), *weight).unwrap();
    }
    merger.finish().unwrap()
}

fn profile(kind: Kind, counts: &Counts) -> Profile {
    merged(kind, &Options::default(), &[(Weight::ONE, counts)])
}

/// The names from the hottest down, and their totals.
fn ranking(counts: &Counts) -> Vec<(&String, u64)> {
    let mut ranking: Vec<_> = counts.iter().map(|(name, row)| (name, row.iter().sum::<u64>())).collect();
    ranking.sort_by_key(|&(name, total)| (Reverse(total), name));
    ranking
}

#[track_caller]
fn assert_keeps_the_first(kind: Kind, counts: &Counts, hottest: Hottest, expected: usize) {
    let mut edited = profile(kind, counts);
    let mut edits = Edits::default();
    edits.keep_hottest = Some(hottest);
    let change = edits.apply(&mut edited).unwrap().remove(0);
    let ranking = ranking(counts);
    let (kept, dropped) = ranking.split_at(expected.min(ranking.len()));
    assert_eq!(counts_of(&edited), kept.iter().map(|&(name, _)| (name.clone(), counts[name].clone())).collect());
    assert_eq!(change.removed.functions, dropped.len() as u64);
    assert_eq!(change.removed.total, dropped.iter().map(|&(_, total)| u128::from(total)).sum());
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_weighted_sum_is_rounded_once(kind in any_kind(), inputs in vec((Thousandths::any(), any_counts()), 1..6)) {
        let weighted: Vec<_> = inputs.iter().map(|(weight, counts)| (weight.weight(), counts)).collect();
        let expected = rounded_sum(inputs.iter().map(|(weight, counts)| (weight.exact(), counts)));
        prop_assert_eq!(counts_of(&merged(kind, &Options::default(), &weighted)), expected);
    }

    #[test]
    fn each_file_is_normalised_before_its_weight(
        kind in any_kind(),
        wanted in 1..1u64 << 40,
        inputs in vec((Thousandths::any(), any_counts()), 1..6),
    ) {
        let mut options = Options::default();
        options.normalize = Some(Normalize::Files(wanted));
        let weighted: Vec<_> = inputs.iter().map(|(weight, counts)| (weight.weight(), counts)).collect();
        let terms = inputs.iter().map(|(weight, counts)| (weight.exact() * normalizing(total(counts), wanted), counts));
        prop_assert_eq!(counts_of(&merged(kind, &options, &weighted)), rounded_sum(terms));
    }

    #[test]
    fn each_operand_is_normalised_as_a_whole(
        kind in any_kind(),
        wanted in 1..1u64 << 40,
        operands in vec((Thousandths::any(), vec(any_counts(), 1..4)), 1..4),
    ) {
        let scratch = Scratch::new();
        let mut inputs = Inputs::default();
        let mut terms = Vec::new();
        for (operand, (weight, files)) in operands.iter().enumerate() {
            for (file, counts) in files.iter().enumerate() {
                scratch.write(&format!("{operand}/{file}"), text(kind, counts));
                terms.push((weight.exact() * normalizing(files.iter().map(total).sum(), wanted), counts));
            }
            inputs.add_scaled(scratch.path(&operand.to_string()), weight.weight()).unwrap();
        }
        let mut options = Options::default();
        options.normalize = Some(Normalize::Operands(wanted));
        prop_assert_eq!(counts_of(&fleet::merge(&inputs, &options).0.unwrap()), rounded_sum(terms));
    }

    #[test]
    fn a_finished_profile_is_scaled(kind in any_kind(), weight in Thousandths::any(), counts in any_counts()) {
        let mut scaled = profile(kind, &counts);
        scaled.scale(weight.weight()).unwrap();
        prop_assert_eq!(counts_of(&scaled), rounded_sum([(weight.exact(), &counts)]));
    }

    #[test]
    fn subtraction_stops_at_zero(kind in any_kind(), counts in any_counts(), other in any_counts()) {
        let mut expected = counts.clone();
        for (name, row) in &mut expected {
            let taken = other.get(name).into_iter().flatten();
            row.iter_mut().zip(taken).for_each(|(count, taken)| *count = count.saturating_sub(*taken));
        }
        let mut edited = profile(kind, &counts);
        let mut edits = Edits::default();
        edits.subtract = Some(profile(kind, &other));
        let change = edits.apply(&mut edited).unwrap().remove(0);
        prop_assert_eq!(change.after, edited.amount().unwrap());
        prop_assert_eq!(counts_of(&edited), expected);
    }

    #[test]
    fn lists_choose_by_exact_name(
        kind in any_kind(),
        counts in any_counts(),
        keep in btree_set("[a-j]", 0..9),
        drop in btree_set("[a-j]", 0..4),
    ) {
        let mut edited = profile(kind, &counts);
        let mut edits = Edits::default();
        edits.keep_functions = Some(NameList::from_iter(&keep));
        edits.drop_functions = Some(NameList::from_iter(&drop));
        edits.apply(&mut edited).unwrap();
        let expected = counts.into_iter().filter(|(name, _)| keep.contains(name) && !drop.contains(name));
        prop_assert_eq!(counts_of(&edited), expected.collect());
    }

    #[test]
    fn the_hottest_are_kept_by_number(kind in any_kind(), counts in any_counts(), number in 0..9usize) {
        assert_keeps_the_first(kind, &counts, Hottest::Functions(number as u64), number);
    }

    #[test]
    fn the_fewest_are_kept_that_make_a_share(kind in any_kind(), counts in any_counts(), permille in 0..=1000u64) {
        let needed = exact(total(&counts)) * exact(permille) / exact(1000);
        let ranking = ranking(&counts);
        let suffices = |&number: &usize| exact(ranking[..number].iter().map(|&(_, total)| total).sum()) >= needed;
        let share = format!("{}.{}%", permille / 10, permille % 10).parse().unwrap();
        assert_keeps_the_first(kind, &counts, share, (0..).find(suffices).unwrap());
    }
}

#[test]
fn ties_go_by_name_among_more_functions_than_one_round_samples() {
    let counts: Counts = (0..10_000).map(|number| (format!("f{number}"), vec![number % 3])).collect();
    assert_keeps_the_first(Kind::Instr, &counts, Hottest::Functions(5000), 5000);
    // The 3,333 functions that count 2 give two thirds, and 833.25 counts are missing from three quarters.
    assert_keeps_the_first(Kind::Sample, &counts, Hottest::Percent(75.0), 3333 + 834);
}
