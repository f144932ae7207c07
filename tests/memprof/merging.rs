//! Several inputs: nothing is lost, and neither threads nor stages change the result.

use profweld::instr;
use profweld::memprof::{Version, WriteOptions, guid};

use crate::{LOSSLESS, merge, merge_by_default, merger, random_yaml, read_fixture, show, with_fixtures, written};

fn merged(inputs: &[Vec<u8>]) -> instr::Merger {
    let mut merger = merger();
    inputs.iter().for_each(|bytes| merger.add_bytes("input", bytes, 1).unwrap());
    merger
}

#[test]
fn every_input_keeps_its_allocations_at_any_thread_count() {
    let folder = with_fixtures();
    let inputs = "run1.memprofraw garden.yaml run2.memprofraw expected/run1.profdata --profiled-binary orchard.debug";
    let sites = |inputs: &str| {
        merge(&folder, inputs);
        show(&folder, "out").matches("Callstack:").count()
    };
    let apart = inputs.split(' ').take(4).map(|input| sites(&format!("{input} --profiled-binary orchard.debug")));
    assert_eq!(apart.sum::<usize>(), sites(&format!("{inputs} -j 1")));
    let serial = folder.read("out");
    assert!(serial == merge(&folder, &format!("{inputs} -j 4")).0);
}

#[test]
fn stages_and_absorbing_equal_merging_at_once() {
    let fixtures = ["run1.memprofraw", "run2.memprofraw", "garden.yaml", "globals.yaml"].map(read_fixture);
    let mut random = fastrand::Rng::with_seed(1);
    for seed in 0..24u64 {
        let mut input = |index: u64| {
            if random.bool() {
                random_yaml(seed * 8 + index).into_bytes()
            } else {
                random.choice(&fixtures).unwrap().clone()
            }
        };
        let inputs: Vec<_> = (0..4).map(&mut input).collect();
        let mut options = WriteOptions::lossless();
        options.version = Some([Version::V2, Version::V3, Version::V4][seed as usize % 3]);
        let at_once = written(merged(&inputs), options.clone());

        let (first, rest) = inputs.split_at(random.usize(1..4));
        let stages = [first, rest].map(|stage| written(merged(stage), WriteOptions::lossless()));
        assert!(written(merged(&stages), options.clone()) == at_once, "stages, seed {seed}");

        let mut absorbing = merged(first);
        absorbing.absorb(merged(rest)).unwrap();
        assert!(written(absorbing, options) == at_once, "absorbing, seed {seed}");
    }
}

#[test]
fn call_sites_callees_and_data_accesses_are_united() {
    let folder = with_fixtures();
    let yaml = |line: u32, callee: u32| {
        let call = |line| format!("{{ Function: 0x1, LineOffset: {line}, Column: 0, IsInlineFrame: false }}");
        let shared = call(0);
        let own = call(line);
        format!(
            "---\nHeapProfileRecords:\n  - GUID: 0x1\n    CallSites:\n      - Frames: [{own}]\n      - Frames: [{shared}]\n        \
             CalleeGuids: [0x9, 0x{callee}]\nDataAccessProfiles:\n  KnownColdStrHashes: [{line}, 50]\n  SampledRecords:\n    \
             - {{ Symbol: table, AccessCount: {callee}, Locations: [{{ FileName: a.c, Line: {line} }}] }}\n"
        )
    };
    folder.write("a", yaml(1, 3));
    folder.write("b", yaml(2, 4));
    merge(&folder, &format!("a b {LOSSLESS}"));
    let shown = show(&folder, "out");
    assert_eq!((shown.matches("Frames:").count(), shown.matches("FileName:").count()), (3, 2));
    for expected in ["[ 0x9, 0x3, 0x4 ]", "AccessCount:     7\n", "[ 1, 2, 50 ]"] {
        assert!(shown.contains(expected), "{shown}");
    }
}

#[test]
fn heap_data_and_counters_share_a_file() {
    let folder = with_fixtures();
    folder.write("counts.proftext", ":ir\nmain\n1\n1\n5\n");
    merge(&folder, &format!("counts.proftext garden.yaml {LOSSLESS}"));
    merge(&folder, &format!("out counts.proftext {LOSSLESS}"));
    assert_eq!(show(&folder, "out").as_bytes(), folder.read("expected/garden-full.txt"));
    let (text, warnings) = merge(&folder, "out --text");
    assert!(text.ends_with(b"\n10\n\n") && warnings.contains("dropped"), "{warnings}");
}

#[test]
fn inputs_that_give_one_id_different_meanings_keep_both() {
    let folder = with_fixtures();
    let mut altered = read_fixture("expected/garden-v2.profdata");
    let frame = [&0xfedcba9876543210u64.to_le_bytes()[..], &4294967290u32.to_le_bytes()].concat();
    let line = altered.windows(frame.len()).position(|bytes| bytes == frame).unwrap() + 8;
    altered[line] ^= 1;
    folder.write("altered", altered);
    for version in 2..=3 {
        merge(&folder, &format!("expected/garden-v2.profdata altered --memprof-version={version}"));
        let shown = show(&folder, "out");
        let uses = |line| shown.matches(&format!("LineOffset: {line},")).count();
        assert!(uses(4294967290u32) != 0 && uses(4294967290) == uses(4294967291), "{shown}");
    }
}

#[test]
fn renaming_gives_what_inputs_with_the_new_names_would() {
    let folder = with_fixtures();
    folder.write("rules", "f0 f1\nf1 g\nf2 f1\n");
    let old = [random_yaml(5), random_yaml(7)].concat();
    let mut new = old.clone();
    for end in [",", " ", "\n"] {
        for (from, to) in [("f1", "g"), ("f0", "f1"), ("f2", "f1")] {
            new = new.replace(&format!(" {from}{end}"), &format!(" {to}{end}"));
        }
    }
    folder.write("old", old);
    folder.write("new", new);
    for flags in ["", "--memprof-sum-contexts"] {
        assert!(
            merge_by_default(&folder, &format!("old -r rules {flags}"))
                == merge_by_default(&folder, &format!("new {flags}"))
        );
    }
    assert!(merge(&folder, "old -r rules").0 == merge(&folder, "old").0);

    folder.write("rules", "main start\n");
    for input in ["run1.memprofraw --profiled-binary orchard.debug", "expected/run1.profdata"] {
        merge_by_default(&folder, &format!("{input} -r rules"));
        let shown = show(&folder, "out");
        let mentions = |name: &str| shown.matches(&format!("{:#x}", guid(name.as_bytes()))).count();
        assert!(mentions("main") == 0 && mentions("start") > 1, "{shown}");
    }
}
