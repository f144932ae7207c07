//! The memory limit: sites go to disk without changing a byte, and what cannot go there is refused with good advice.

use profweld::memprof::{self, WriteOptions};
use profweld::{ErrorKind, Memory, MergeRules, instr};

use crate::common::Scratch;
use crate::generated::raw_run;
use crate::{merge_by_default, merger, random_yaml, read_fixture, with_fixtures, written};

const PROGRAM: &str = "--profiled-binary orchard.debug";

/// The output, the messages and the report of a merge that goes to disk after so many bytes.
fn results(folder: &Scratch, arguments: &str, spill_after: Option<u32>) -> (Vec<u8>, Vec<u8>, Vec<u8>) {
    let mut merge = folder.profweld(&format!("merge {arguments} {PROGRAM} -o out --report report"));
    merge.env_remove("PROFWELD_SPILL_AFTER");
    merge.envs(spill_after.map(|bytes| ("PROFWELD_SPILL_AFTER", bytes.to_string())));
    let messages = merge.assert().success().get_output().stderr.clone();
    (folder.read("out"), messages, folder.read("report"))
}

/// The limit in MiB that a message names.
fn named_limit(message: &str) -> u64 {
    let rest = message.split("at least ").nth(1).unwrap_or_else(|| panic!("{message}"));
    rest.split(' ').next().unwrap().parse().unwrap()
}

#[test]
fn neither_spilling_nor_threads_change_any_result() {
    let folder = with_fixtures();
    for run in 0..6 {
        folder.write(&format!("in/{run}"), raw_run(run, 40 * run..40 * run + 150));
    }
    folder.write("in/1.yaml", random_yaml(2));
    folder.write("in/3.yaml", read_fixture("globals.yaml"));
    folder.write("in/4.indexed", merge_by_default(&folder, &format!("in --lossless {PROGRAM}")).0);
    folder.write("in/5.cut", &raw_run(9, 500..600)[..9000]);
    for flags in [
        "--llvm-version=19",
        "--memprof-version=2 --memprof-random-hotness --memprof-random-hotness-seed=3",
        "--memprof-version=3 --weighted-input=2.5,in/0",
        "--lossless",
        "--lossless --memprof-sum-contexts --weighted-input=0.3,in/0",
    ] {
        let arguments = format!("in --failure-mode=warn {flags}");
        let expected = results(&folder, &format!("{arguments} -j 1"), None);
        for (threads, spill_after) in [(4, 1), (3, 20_000)] {
            let spilled = results(&folder, &format!("{arguments} -j {threads}"), Some(spill_after));
            assert!(spilled == expected, "{flags}, after {spill_after} bytes");
        }
    }
}

#[test]
fn a_snapshot_is_what_finishing_would_give_and_the_merge_goes_on() {
    for sums_contexts in [false, true] {
        let new_merger = || {
            let mut options = instr::MergeOptions::default();
            options.sum_heap_contexts = sums_contexts;
            instr::Merger::new(options)
        };
        let mut running = new_merger();
        for inputs in 1..4 {
            running.add_bytes("input", random_yaml(inputs).as_bytes(), 1).unwrap();
            let mut finishing = new_merger();
            (1..=inputs).for_each(|seed| finishing.add_bytes("input", random_yaml(seed).as_bytes(), 1).unwrap());
            assert_eq!(running.snapshot().unwrap().heap().unwrap(), finishing.finish().unwrap().heap().unwrap());
        }
    }
}

/// Stacks that no other `part` has.
fn distinct_stacks(part: u64) -> memprof::Profile {
    let mut record = memprof::Record::new(part);
    for line in 0..800 {
        let stack = (0..10).map(|column| memprof::Frame::new(part, line, column)).collect();
        record.allocations.push(memprof::AllocationSite::new(stack, Default::default()));
    }
    let mut heap = memprof::Profile::default();
    heap.records.push(record);
    heap
}

#[test]
fn the_limit_that_a_refusal_names_is_enough_for_the_inputs_that_were_still_to_come() {
    let merge_within = |mebibytes: u64| {
        let mut memory = Memory::default();
        memory.max_bytes = Some(mebibytes << 20);
        let mut merger = instr::Merger::with_rules(Default::default(), MergeRules::default(), &memory);
        for part in 0..24 {
            merger.add_heap(&distinct_stacks(part))?;
        }
        merger.finish()?.write(profweld::Output::stream(std::io::sink()), &Default::default())
    };
    let refusal = merge_within(16).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::OutOfMemory);
    let limit = named_limit(refusal.message());
    assert!(limit < 80, "{refusal}");
    merge_within(limit).unwrap();
}

#[test]
fn a_large_bad_input_is_only_a_bad_input() {
    let folder = with_fixtures();
    let mut merger = merger();
    (0..8).for_each(|part| merger.add_heap(&distinct_stacks(part)).unwrap());
    let mut large = written(merger, WriteOptions::default());
    // The last buckets of the table of records come right before two empty sections.
    let end = large.len() - 16;
    large[end - 16..end].fill(0xff);
    folder.write("large", large);
    let (bytes, messages) = merge_by_default(&folder, "large garden.yaml --max-memory=16M --failure-mode=warn -j 1");
    assert!(messages.contains("large: ") && bytes == merge_by_default(&folder, "garden.yaml").0, "{messages}");
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs GNU time, and makes a result of 100 MB"]
fn the_peak_stays_within_the_limit() {
    let folder = with_fixtures();
    for run in 0..120 {
        folder.write(&format!("in/{run}"), raw_run(run, 0..5000));
    }
    folder.write("wide", raw_run(0, 0..150_000));
    let run = |arguments: &str| -> (u64, String) {
        let script = format!("env time -f %M -o peak $PROFWELD merge {arguments} {PROGRAM} -o out");
        let messages = String::from_utf8(folder.shell(&script).output().unwrap().stderr).unwrap();
        (String::from_utf8(folder.read("peak")).unwrap().lines().last().unwrap().parse().unwrap(), messages)
    };
    // The limit allows for the pages of an optimised program. Those of a debug build are three times as many.
    let debug_pages = if cfg!(debug_assertions) { run("run1.memprofraw").0.saturating_sub(10 << 10) } else { 0 };
    let run_within = |arguments: &str, limit: u64| {
        let (peak, messages) = run(&format!("{arguments} --max-memory={limit}M"));
        assert!(peak - debug_pages <= limit << 10, "{peak} KiB for {arguments}");
        messages
    };
    let expected = merge_by_default(&folder, &format!("in --lossless {PROGRAM}")).0;
    folder.write("indexed", &expected);
    for threads in [1, 8] {
        for input in ["in", "indexed"] {
            std::fs::remove_file(folder.path("out")).unwrap();
            run_within(&format!("{input} --lossless -j {threads}"), 40);
            assert!(folder.read("out") == expected, "{input} on {threads} threads");
        }
        let limit = named_limit(&run_within(&format!("in/0 wide -j {threads}"), 40));
        assert!(!run_within(&format!("in/0 wide -j {threads}"), limit).contains("error"));
    }
}
