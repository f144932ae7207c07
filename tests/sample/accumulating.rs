//! Adding up: conflicts, fractions, growth and threads, against a plain model of LLVM's merge.

use std::collections::BTreeMap;

use fastrand::Rng;
use profweld::sample::{Function, Line, MergeOptions, Merger, Name, Position, Profile};
use profweld::{Fault, Memory, MergeRules, Weight, fleet};

use crate::common::Scratch;
use crate::{as_text, extensible, functions, merge, messages};

/// Weights are so many quarters, and the model counts in quarters.
const QUARTERS: u64 = 4;

#[derive(Debug, Default, PartialEq)]
struct Model {
    total: u64,
    checksum: u64,
    attributes: u32,
    counts: BTreeMap<(Position, Option<Name>), u64>,
    inlinees: BTreeMap<(Position, Name), Model>,
}

impl Model {
    /// The top-level functions are the inlinees of the root.
    fn of(functions: &[Function]) -> Self {
        let mut root = Self::default();
        functions.iter().for_each(|function| root.add_inlinee(Position::default(), function, 1));
        root
    }

    fn add_inlinee(&mut self, position: Position, function: &Function, weight: u64) {
        let first = || Self { attributes: function.attributes, ..Self::default() };
        let sum = self.inlinees.entry((position, function.name.clone())).or_insert_with(first);
        if sum.checksum != 0 && sum.checksum != function.checksum {
            return;
        }
        sum.checksum = function.checksum;
        sum.total += function.total * weight;
        for line in &function.lines {
            let targets = line.targets.iter().map(|(name, count)| (Some(name.clone()), *count));
            for (name, count) in targets.chain([(None, line.count)]) {
                *sum.counts.entry((line.position, name)).or_default() += count * weight;
            }
        }
        function.inlinees.iter().for_each(|(position, inlinee)| sum.add_inlinee(*position, inlinee, weight));
    }

    fn round_quarters(&mut self) {
        let round = |count: &mut u64| *count = ((*count + QUARTERS / 2) / QUARTERS).max(u64::from(*count != 0));
        self.counts.values_mut().chain([&mut self.total]).for_each(round);
        self.inlinees.values_mut().for_each(Self::round_quarters);
    }

    fn line_samples(&self) -> u64 {
        self.counts.values().sum::<u64>()
            + self.inlinees.values().map(|inlinee| inlinee.total + inlinee.line_samples()).sum::<u64>()
    }
}

/// One in `conflicts` has another checksum, or none.
fn random_function(rng: &mut Rng, name: &str, conflicts: u32, depth: u32) -> Function {
    let mut function = Function::new(name, rng.u64(..9), 0);
    function.checksum = if rng.u32(..conflicts) == 0 { rng.u64(u64::from(depth == 0)..4) } else { 1 };
    function.attributes = rng.u32(..2) * 2;
    for offset in 0..4 {
        let position = Position::new(offset, rng.u32(..2));
        let mut names = ["a", "b", "c"];
        rng.shuffle(&mut names);
        let names = &names[..rng.usize(..3)];
        if rng.bool() {
            let mut line = Line::new(position, rng.u64(..9));
            line.targets = names.iter().map(|&name| (name.into(), rng.u64(..9))).collect();
            function.lines.push(line);
        } else if depth < 3 && offset < 2 {
            function
                .inlinees
                .extend(names.iter().map(|name| (position, random_function(rng, name, conflicts, depth + 1))));
        }
    }
    function
}

fn random_inputs(seed: u64) -> Vec<Function> {
    let rng = &mut Rng::with_seed(seed);
    let conflicts = [2, 20, u32::MAX][seed as usize % 3];
    let input = |_| {
        let name = ["f", "g"][rng.usize(..2)];
        random_function(rng, name, conflicts, 0)
    };
    (0..12).map(input).collect()
}

fn merger_of(inputs: &[Function]) -> Merger {
    let mut merger = Merger::new(MergeOptions::default());
    inputs.iter().for_each(|function| merger.add_function(function, 1).unwrap());
    merger
}

fn finished(inputs: &[Function]) -> Profile {
    merger_of(inputs).finish().unwrap()
}

#[test]
fn weighted_sums_with_conflicts_follow_the_model() {
    for seed in 0..36 {
        let mut rules = MergeRules::default();
        rules.exact = false;
        let mut merger = Merger::with_rules(MergeOptions::default(), rules, &Memory::default());
        let mut model = Model::default();
        let mut rng = Rng::with_seed(seed);
        for function in random_inputs(seed) {
            let quarters = if seed % 2 == 0 { rng.u64(1..10) } else { QUARTERS * rng.u64(1..3) };
            let text = as_text(&finished(std::slice::from_ref(&function)));
            merger
                .add_scaled("input", text.as_bytes(), Weight::ratio(quarters.into(), QUARTERS.into()).unwrap())
                .unwrap();
            model.add_inlinee(Position::default(), &function, quarters);
        }
        model.round_quarters();
        assert_eq!(Model::of(&functions(&merger.finish().unwrap())), model, "seed {seed}");
    }
}

#[test]
fn the_profiles_by_shape_lose_nothing_and_merge_to_what_the_inputs_gave() {
    for seed in 0..24 {
        let inputs = random_inputs(seed);
        let (earlier, later) = inputs.split_at(7);
        let by_shape = |inputs| merger_of(inputs).finish_by_shape().unwrap();
        let samples =
            |functions: &[Function]| functions.chunks(1).map(|one| Model::of(one).line_samples()).sum::<u64>();
        let stored: Vec<_> =
            by_shape(earlier).iter().flat_map(|profile| functions(&merge(&[extensible(profile)]))).collect();
        assert_eq!(samples(&stored), samples(earlier), "seed {seed}");
        assert_eq!(functions(&finished(&[&stored, later].concat())), functions(&finished(&inputs)), "seed {seed}");
    }
}

#[test]
fn a_function_that_every_input_extends_keeps_its_sums_and_its_blame() {
    let mut rng = Rng::with_seed(1);
    let mut merger = Merger::new(MergeOptions::default());
    let mut inputs = Vec::new();
    for number in 0..900 {
        let mut function = Function::new("main", 1, 0);
        let mut line = Line::new(Position::new(rng.u32(..50), 0), 1);
        line.targets.push(((*format!("target{number}")).into(), 2));
        function.lines.push(line);
        function.inlinees.push((Position::new(rng.u32(..600), 0), Function::new("callee", 3, 0)));
        merger.add_function(&function, 1).unwrap();
        inputs.push(function);
    }
    assert_eq!(Model::of(&functions(&merger.snapshot().unwrap())), Model::of(&inputs));
    merger.add_bytes("fits", format!("main:{}:0\n", u64::MAX - 900).as_bytes(), 1).unwrap();
    merger.add_bytes("too much", b"main:1:0\n", 1).unwrap();
    assert_eq!(messages(merger.finish().unwrap().warnings()), ["too much: main: Counter overflow"]);
}

#[test]
fn a_snapshot_neither_rounds_nor_decides_anything() {
    let mut merger = Merger::new(MergeOptions::default());
    let totals = [(); 5].map(|()| {
        merger.add_scaled("input", b"f:1:0\n 1: 1\n", "0.6".parse().unwrap()).unwrap();
        merger.snapshot().unwrap().summary().unwrap().total
    });
    assert_eq!((totals, merger.finish().unwrap().summary().unwrap().total), ([1, 1, 2, 2, 3], 3));
}

#[test]
fn an_input_that_does_not_suit_the_others_leaves_no_trace() {
    let mut merger = Merger::new(MergeOptions::default());
    merger.add_bytes("plain", b"f:1:0\n 1: 1\n", 1).unwrap();
    assert_eq!(
        merger.add_bytes("probes", b"f:7:0\n 1: 7 g:7\n !CFGChecksum: 1\n", 1).unwrap_err().fault(),
        Fault::Unsuited
    );
    assert_eq!(extensible(&merger.finish().unwrap()), extensible(&merge(&["f:1:0\n 1: 1\n"])));
}

/// The first input is the largest, so that the others overtake it.
#[test]
fn inputs_that_race_give_the_result_and_the_blame_of_input_order() {
    let scratch = Scratch::new();
    let mut inputs = fleet::Inputs::default();
    let texts = (0..40).map(|number| {
        let filler = (0..if number == 0 { 6000 } else { 300 }).map(|name| format!("f{name}:1:0\n 1: 1\n"));
        let contested = format!("shaped:1:0\n !CFGChecksum: {}\nfull:{}:0\n", 1 + number % 3, u64::MAX / 20);
        filler.chain([contested]).collect::<String>()
    });
    let texts: Vec<_> = texts.collect();
    texts
        .iter()
        .enumerate()
        .for_each(|(number, text)| inputs.add(scratch.write(&number.to_string(), text), 1).unwrap());
    let expected = merge(&texts);
    assert_eq!(
        messages(expected.warnings()),
        [
            "1: shaped: Function hash mismatch: kept 14 samples with checksum 1, dropped 13 with checksum 2",
            "2: shaped: Function hash mismatch: kept 14 samples with checksum 1, dropped 13 with checksum 3",
            "20: full: Counter overflow"
        ]
    );
    for threads in [2, 8] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let merged = pool.install(|| fleet::merge(&inputs, &fleet::Options::default())).0.unwrap();
        let fleet::Profile::Sample(profile) = merged else { panic!("not a sample profile") };
        let folder = format!("{}{}", scratch.root().display(), std::path::MAIN_SEPARATOR);
        assert_eq!(messages(profile.warnings()).concat().replace(&folder, ""), messages(expected.warnings()).concat());
        assert_eq!(extensible(&profile), extensible(&expected));
    }
}
