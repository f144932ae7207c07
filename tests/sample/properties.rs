//! Seeded properties: round trips, and independence of threads and of grouping.

use profweld::sample::{Format, Function, Line, MergeOptions, Merger, Name, Position, Profile};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::{as_text, extensible, functions, merge, messages, try_write};

/// Few names and positions, so that functions and lines meet.
fn function() -> impl Strategy<Value = Function> {
    let name = || "[ab]{1,2}".prop_map(|name| Name::from(&*name));
    let position = || (0..3u32, 0..2u32).prop_map(|(offset, discriminator)| Position::new(offset, discriminator));
    let line = (position(), 0..900u64, vec((name(), 1..900u64), 0..3)).prop_map(|(position, count, targets)| {
        let mut line = Line::new(position, count);
        line.targets = targets;
        line
    });
    let leaf = (name(), 0..900u64, vec(line, 0..4)).prop_map(|(name, total, lines)| {
        let mut function = Function::new(name, total, 0);
        function.lines = lines;
        function
    });
    let leaf = leaf.boxed();
    leaf.clone().prop_recursive(3, 8, 3, move |inner| {
        (leaf.clone(), vec((position(), inner), 0..3)).prop_map(|(mut function, inlinees)| {
            function.inlinees = inlinees;
            function
        })
    })
}

fn merger_of(inputs: &[(Function, u64)]) -> Merger {
    let mut merger = Merger::new(MergeOptions::default());
    inputs.iter().for_each(|(function, weight)| merger.add_function(function, *weight).unwrap());
    merger
}

fn profile_of(inputs: &[(Function, u64)]) -> Profile {
    merger_of(inputs).finish().unwrap()
}

proptest! {
    #![proptest_config(Config { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_format_round_trips(inputs in vec((function(), 1..4u64), 1..8), compress: bool, split: bool) {
        let profile = profile_of(&inputs);
        for format in [Format::Text, Format::Binary, Format::Extensible] {
            let written = try_write(&profile, |options| {
                options.format = Some(format);
                options.compress = compress;
                options.split = split;
            });
            prop_assert_eq!(functions(&merge(&[written.unwrap().0])), functions(&profile));
        }
    }

    #[test]
    fn absorbing_equals_adding_in_order(inputs in vec((function(), 1..4u64), 1..12), group in 1..5usize) {
        let mut merger = Merger::new(MergeOptions::default());
        inputs.chunks(group).for_each(|group| merger.absorb(merger_of(group)).unwrap());
        prop_assert_eq!(as_text(&merger.finish().unwrap()), as_text(&profile_of(&inputs)));
    }
}

/// Inputs that overlap and conflict, each large enough to be read and added in parallel.
#[test]
fn any_number_of_threads_gives_the_same_bytes_and_warnings() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut input = || {
        let function = |_| {
            let [name, callee, count] = [(); 3].map(|()| random.u32(..3000));
            format!("f{name}:{count}:1\n {}: {count} f{callee}:1\n !CFGChecksum: {}\n", count % 7, 1 + count / 2990)
        };
        (0..4000).map(function).collect::<String>().into_bytes()
    };
    let inputs = [input(), extensible(&merge(&[input()])), input()];
    let on_threads = |threads| {
        let profile = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| merge(&inputs));
        (extensible(&profile), messages(profile.warnings()))
    };
    let alone = on_threads(1);
    assert!(!alone.1.is_empty() && on_threads(3) == alone && on_threads(16) == alone);
}
