//! Reading heap records, building them, and summing their contexts.

use profweld::memprof::{self, AllocationSite, CallSite, DataAccess, Frame, Measurements, Record, StaticData, guid};
use profweld::{ErrorKind, WarningKind, instr};

use crate::{merge, merger, random_yaml, read_fixture, with_fixtures, written};

fn allocating(stack: &[Frame], fields: &[(&str, u64)]) -> memprof::Profile {
    let mut heap = memprof::Profile::default();
    let mut record = Record::new(guid(b"f"));
    let mut measurements = Measurements::default();
    fields.iter().for_each(|&(name, value)| measurements.set(name, value).unwrap());
    let listings = stack.iter().filter(|frame| frame.function == record.function).count();
    record.allocations = vec![AllocationSite::new(stack.to_vec(), measurements); listings];
    heap.records.push(record);
    heap
}

fn summed(heaps: &[memprof::Profile]) -> instr::Profile {
    let mut options = instr::MergeOptions::default();
    options.sum_heap_contexts = true;
    let mut merger = instr::Merger::new(options);
    heaps.iter().for_each(|heap| merger.add_heap(heap).unwrap());
    merger.finish().unwrap()
}

#[test]
fn heap_data_that_is_taken_apart_comes_back_whole() {
    let first = random_yaml(1).into_bytes();
    let second = random_yaml(2).into_bytes();
    for inputs in [vec![read_fixture("globals.yaml")], vec![read_fixture("run1.memprofraw")], vec![first, second]] {
        let merged = || {
            let mut merger = merger();
            inputs.iter().for_each(|input| merger.add_bytes("input", input, 1).unwrap());
            merger
        };
        let heap = merged().finish().unwrap().heap().unwrap().unwrap();
        let mut rebuilt = merger();
        rebuilt.add_heap(&heap).unwrap();
        assert!(
            written(rebuilt, memprof::WriteOptions::lossless()) == written(merged(), memprof::WriteOptions::lossless())
        );
    }
}

#[test]
fn a_function_cannot_have_two_records() {
    let mut heap = memprof::Profile::default();
    heap.records = vec![Record::new(1), Record::new(1)];
    assert_eq!(merger().add_heap(&heap).unwrap_err().kind(), ErrorKind::Usage);
}

#[test]
fn summed_contexts_follow_the_rule_of_each_field() {
    let site = |count, size| {
        let fields = [("AllocCount", count), ("MinSize", size), ("MaxSize", size), ("AllocCpuId", size)];
        allocating(&[Frame::new(guid(b"f"), 1, 1)], &fields)
    };
    let heap = summed(&[site(1, 16), site(2, 64), site(4, 32)]).heap().unwrap().unwrap();
    let [only] = &heap.records[0].allocations[..] else { panic!("{heap:?}") };
    let fields = ["AllocCount", "MinSize", "MaxSize", "AllocCpuId"].map(|name| only.measurements.get(name).unwrap());
    assert_eq!(fields, [7, 16, 64, 32]);
    assert_eq!(summed(&[site(u32::MAX.into(), 1), site(1, 1)]).warnings()[0].kind(), WarningKind::Overflow);
}

#[test]
fn a_function_that_is_inlined_into_itself_is_not_counted_twice() {
    let mut stack = [Frame::new(guid(b"f"), 1, 1), Frame::new(guid(b"f"), 2, 1)];
    stack[0].is_inline = true;
    let heap = summed(&vec![allocating(&stack, &[("AllocCount", 1)]); 3]).heap().unwrap().unwrap();
    assert_eq!(Vec::from_iter(heap.records[0].allocations.iter().map(|site| site.measurements.count())), [3, 3]);
}

#[test]
fn long_lists_of_callees_and_locations_are_united_in_order() {
    let mut merger = merger();
    for number in 0..60 {
        let mut heap = memprof::Profile::default();
        let mut record = Record::new(1);
        record.calls.push(CallSite::new(vec![Frame::new(1, 1, 1)]));
        record.calls[0].callees = vec![number / 2, number];
        record.calls[0].callees.dedup();
        heap.records.push(record);
        heap.data_accesses.push(DataAccess::new(StaticData::Literal(1), 1));
        heap.data_accesses[0].locations = vec![(b"a.c".to_vec(), number as u32 / 2)];
        merger.add_heap(&heap).unwrap();
    }
    let heap = merger.finish().unwrap().heap().unwrap().unwrap();
    assert_eq!(heap.records[0].calls[0].callees, Vec::from_iter(0..60));
    assert!(heap.data_accesses[0].locations.iter().map(|&(_, line)| line).eq(0..30));
}

#[test]
fn the_command_sums_contexts_in_stages_as_it_does_at_once() {
    let folder = with_fixtures();
    folder.write("in", random_yaml(4));
    let flags = format!("--memprof-sum-contexts --profiled-binary orchard.debug {}", crate::LOSSLESS);
    folder.write("stage", merge(&folder, &format!("{flags} in run1.memprofraw in run2.memprofraw")).0);
    let staged = merge(&folder, &format!("{flags} run2.memprofraw stage in")).0;
    let at_once = merge(&folder, &format!("{flags} run2.memprofraw in run1.memprofraw in run2.memprofraw in")).0;
    assert!(staged == at_once);
}
