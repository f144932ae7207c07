//! Instrumentation profiles.

#[allow(dead_code, reason = "the generators also serve the differential tests")]
#[path = "../../tests/differential/instr/program.rs"]
mod program;
#[allow(dead_code, reason = "the generators also serve the differential tests")]
#[path = "../../tests/differential/instr/raw.rs"]
mod raw;

use criterion::{Criterion, Throughput};
use fastrand::Rng;
use profweld::Output;
use profweld::instr::{Format, IndexedProfile, MergeOptions, Merger, Profile, WriteOptions};
use program::{Bitmaps, IR_LEVEL, Mode, Module, Run};

use crate::random::Choices;

const FUNCTIONS: usize = 10_000;
const RUNS: usize = 16;
const COVERAGE: Mode = Mode { flags: 0, value_kinds: 0, bitmaps: Bitmaps::Nowhere };
const WITH_VALUES: Mode = Mode { flags: IR_LEVEL, value_kinds: 2, bitmaps: Bitmaps::Nowhere };

/// Raw profiles of one program.
fn runs(mode: Mode, count: usize) -> Vec<Vec<u8>> {
    let rng = &mut Rng::with_seed(1);
    let names = rng.names(FUNCTIONS);
    let module = Module { compresses_names: true, ..Module::family(rng, mode, &names).swap_remove(0) };
    (0..count).map(|_| raw::encode(&Run::new(rng, &module, 32), raw::Machine::X86_64, 0)).collect()
}

fn merge(inputs: &[Vec<u8>]) -> Profile {
    let mut merger = Merger::new(MergeOptions::default());
    inputs.iter().for_each(|input| merger.add_bytes("input", input, 1).unwrap());
    merger.finish().unwrap()
}

fn write(profile: &Profile, format: Format) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut options = WriteOptions::default();
    options.format = format;
    profile.write(Output::stream(&mut bytes), &options).unwrap();
    bytes
}

/// One input into an empty merger.
pub fn readers(criterion: &mut Criterion) {
    let raw = runs(COVERAGE, 1);
    let profile = merge(&raw);
    let [indexed, text] = [Format::Indexed, Format::Text].map(|format| vec![write(&profile, format)]);
    let mut group = criterion.benchmark_group("instr/read");
    for (name, input) in [("raw", &raw), ("indexed", &indexed), ("text", &text)] {
        group.throughput(Throughput::Bytes(input[0].len() as u64));
        group.bench_function(name, |bencher| bencher.iter(|| merge(input)));
    }
    let opened = IndexedProfile::from_bytes(&indexed[0]).unwrap();
    let record = profile.records().next().unwrap().unwrap();
    group.throughput(Throughput::Elements(1));
    group.bench_function("lookup", |bencher| bencher.iter(|| opened.lookup(&record.name).unwrap()));
}

/// Many inputs into a merger that already holds their functions.
pub fn merging(criterion: &mut Criterion) {
    let coverage = runs(COVERAGE, RUNS);
    let indexed = coverage.chunks(1).map(|run| write(&merge(run), Format::Indexed)).collect();
    let mut group = criterion.benchmark_group("instr/merge");
    for (name, inputs) in [("raw", coverage), ("raw with values", runs(WITH_VALUES, RUNS)), ("indexed", indexed)] {
        let mut merger = Merger::new(MergeOptions::default());
        group.throughput(Throughput::Bytes(inputs.iter().map(|input| input.len() as u64).sum()));
        group.bench_function(name, |bencher| {
            bencher.iter(|| inputs.iter().for_each(|input| merger.add_bytes("input", input, 1).unwrap()));
        });
    }
}

pub fn writers(criterion: &mut Criterion) {
    let profile = merge(&runs(WITH_VALUES, 2));
    let mut group = criterion.benchmark_group("instr/write");
    for (name, format) in [("indexed", Format::Indexed), ("text", Format::Text)] {
        group.throughput(Throughput::Bytes(write(&profile, format).len() as u64));
        group.bench_function(name, |bencher| bencher.iter(|| write(&profile, format)));
    }
}
