//! Sample profiles.

use criterion::{Criterion, Throughput};
use fastrand::Rng;
use profweld::Output;
use profweld::sample::{Format, Function, Line, MergeOptions, Merger, Position, Profile, WriteOptions};

const FUNCTIONS: u32 = 5_000;
const HOSTS: u64 = 8;
const FORMATS: [(&str, Format, bool); 4] = [
    ("text", Format::Text, false),
    ("binary", Format::Binary, false),
    ("extensible", Format::Extensible, false),
    ("compressed", Format::Extensible, true),
];

/// The shape follows from `number`, so that hosts agree on it; each sees most of the lines.
fn function(number: u32, depth: u32, host: &mut Rng) -> Function {
    let shape = &mut Rng::with_seed(number.into());
    let name = |number| format!("_ZN7service6module8function{number}Ev");
    let mut function = Function::new(&*name(number), host.u64(..1 << 20), 0);
    for offset in 0..shape.u32(1..16) {
        let position = Position::new(offset, 0);
        let callee = shape.u32(..FUNCTIONS);
        let mut line = Line::new(position, host.u64(..1 << 12));
        match shape.u8(..8) {
            0 if depth < 4 => function.inlinees.push((position, self::function(callee, depth + 1, host))),
            1 => line.targets.push(((*name(callee)).into(), line.count)),
            _ => {}
        }
        function.lines.extend((host.u8(..5) != 0).then_some(line));
    }
    function
}

fn host(seed: u64) -> Profile {
    let host = &mut Rng::with_seed(seed);
    let mut merger = Merger::new(MergeOptions::default());
    (0..FUNCTIONS).for_each(|number| merger.add_function(&function(number, 0, host), 1).unwrap());
    merger.finish().unwrap()
}

fn write(profile: &Profile, format: Format, compress: bool) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut options = WriteOptions::default();
    options.format = Some(format);
    options.compress = compress;
    profile.write(Output::stream(&mut bytes), &options).unwrap();
    bytes
}

/// Reading is a merge of one input.
pub fn readers_and_writers(criterion: &mut Criterion) {
    let profile = host(0);
    let mut group = criterion.benchmark_group("sample");
    for (name, format, compress) in FORMATS {
        let bytes = write(&profile, format, compress);
        group.throughput(Throughput::Bytes(bytes.len() as u64));
        group.bench_function(format!("read/{name}"), |bencher| {
            bencher.iter(|| {
                let mut merger = Merger::new(MergeOptions::default());
                merger.add_bytes("input", &bytes, 1).and_then(|()| merger.finish()).unwrap()
            });
        });
        group.bench_function(format!("write/{name}"), |bencher| bencher.iter(|| write(&profile, format, compress)));
    }
}

/// Many inputs into a merger that already holds their functions.
pub fn merging(criterion: &mut Criterion) {
    let inputs: Vec<_> = (0..HOSTS).map(|seed| write(&host(seed), Format::Extensible, false)).collect();
    let mut merger = Merger::new(MergeOptions::default());
    let mut group = criterion.benchmark_group("sample");
    group.throughput(Throughput::Bytes(inputs.iter().map(|input| input.len() as u64).sum()));
    group.bench_function("merge", |bencher| {
        bencher.iter(|| inputs.iter().for_each(|input| merger.add_bytes("input", input, 1).unwrap()));
    });
}
