//! Inputs that each add new entries to one place. The time for each input must stay level as their number grows.

use criterion::{BenchmarkId, Criterion, Throughput};
use profweld::instr::{self, Record, ValueCount};
use profweld::memprof::{self, CallSite, DataAccess, Frame, StaticData};
use profweld::sample::{self, Function, Line, Position};

const INPUTS: [u64; 3] = [1_000, 4_000, 16_000];
const ENTRIES_PER_INPUT: u64 = 10;

/// The entries that an input brings, in no order.
fn new_entries(input: u64) -> impl Iterator<Item = u64> {
    let first = input * ENTRIES_PER_INPUT;
    (first..first + ENTRIES_PER_INPUT).map(|number| number.wrapping_mul(0x9e37_79b9_7f4a_7c15))
}

fn measure<T, R>(criterion: &mut Criterion, name: &str, input: impl Fn(u64) -> T, merge: impl Fn(&[T]) -> R) {
    let mut group = criterion.benchmark_group("growth");
    for count in INPUTS {
        let inputs: Vec<_> = (0..count).map(&input).collect();
        group.sample_size(10).throughput(Throughput::Elements(count));
        group.bench_function(BenchmarkId::new(name, count), |bencher| bencher.iter(|| merge(&inputs)));
    }
}

pub fn value_site(criterion: &mut Criterion) {
    let record = |input| {
        let mut record = Record::new("main", 1, [1]);
        record.call_targets.push(new_entries(input).map(|value| ValueCount { value, count: 1 }).collect());
        record
    };
    measure(criterion, "value site", record, |records| {
        let mut merger = instr::Merger::new(instr::MergeOptions::default());
        records.iter().for_each(|record| merger.add_record(record, 1).unwrap());
        merger.finish().unwrap()
    });
}

pub fn sample_function(criterion: &mut Criterion) {
    let function = |input| {
        let mut main = Function::new("main", 1, 1);
        let mut line = Line::new(Position::new(1, 0), 1);
        for entry in new_entries(input) {
            line.targets.push((sample::Name::Md5(entry), 1));
            main.inlinees
                .push((Position::new(u32::from(entry as u16), 0), Function::new(sample::Name::Md5(entry), 1, 0)));
        }
        main.lines.push(line);
        main
    };
    measure(criterion, "sample function", function, |functions| {
        let mut merger = sample::Merger::new(sample::MergeOptions::default());
        functions.iter().for_each(|function| merger.add_function(function, 1).unwrap());
        merger.finish().unwrap()
    });
}

pub fn heap_record(criterion: &mut Criterion) {
    let heap = |input| {
        let mut heap = memprof::Profile::default();
        let mut record = memprof::Record::new(1);
        record.calls.extend(new_entries(input).map(|line| CallSite::new(vec![Frame::new(1, line as u32, 1)])));
        record.calls.push(CallSite::new(vec![Frame::new(1, 0, 0)]));
        record.calls[ENTRIES_PER_INPUT as usize].callees.extend(new_entries(input));
        heap.records.push(record);
        heap.data_accesses.push(DataAccess::new(StaticData::Literal(1), 1));
        heap.data_accesses[0].locations.extend(new_entries(input).map(|line| (b"a.c".to_vec(), line as u32)));
        heap
    };
    measure(criterion, "heap record", heap, |heaps| {
        let mut merger = instr::Merger::new(instr::MergeOptions::default());
        heaps.iter().for_each(|heap| merger.add_heap(heap).unwrap());
        merger.finish().unwrap()
    });
}
