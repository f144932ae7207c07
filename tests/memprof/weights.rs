//! Weights and sums change how much was allocated, and never the means by which a compiler calls it cold.

use profweld::memprof::Measurements;
use profweld::{WarningKind, instr};

use crate::{merge, merge_by_default, random_yaml, show, with_fixtures};

/// So many allocations, which lived for 250 seconds on average, with a density of 0.04.
fn cold_site(count: u64) -> String {
    let frame = "{ Function: f, LineOffset: 1, Column: 1, IsInlineFrame: false }";
    let lifetime = 250_000 * count;
    let density = 4 * count;
    let size = 1000 * count;
    let block = format!(
        "AllocCount: {count}, TotalSize: {size}, TotalLifetime: {lifetime}, TotalLifetimeAccessDensity: {density}, \
         MaxSize: 1000"
    );
    format!(
        "---\nHeapProfileRecords:\n  - GUID: f\n    AllocSites: [{{ Callstack: [{frame}], MemInfoBlock: {{ {block} }} }}]\n"
    )
}

/// The one site of a merge of `inputs`, each a count and a weight, and whether it has overflowed.
fn only_site(inputs: &[(u64, &str)], sums_contexts: bool) -> (Measurements, bool) {
    let mut options = instr::MergeOptions::default();
    options.sum_heap_contexts = sums_contexts;
    let mut merger = instr::Merger::new(options);
    for &(count, weight) in inputs {
        merger.add_scaled("input", cold_site(count).as_bytes(), weight.parse().unwrap()).unwrap();
    }
    let profile = merger.finish().unwrap();
    let heap = profile.heap().unwrap().unwrap();
    let [site] = &heap.records[0].allocations[..] else { panic!("{heap:?}") };
    (site.measurements, profile.warnings().iter().any(|warning| warning.kind() == WarningKind::Overflow))
}

#[test]
fn the_means_survive_a_count_that_is_rounded_or_cut() {
    const FULL: u64 = u32::MAX as u64;
    for (inputs, count, size, overflows) in [
        (&[(2, "3")][..], 6, 6000, false),
        (&[(1, "0.001")], 1, 1, false),
        (&[(5, "0.5")], 3, 2500, false),
        (&[(1, "0.25"); 8], 2, 2000, false),
        (&[(FULL, "2")], FULL, 2000 * FULL, true),
        (&[(FULL, "1"); 3], FULL, 3000 * FULL, true),
        (&[(3 * FULL, "1")], FULL, 3000 * FULL, false),
    ] {
        for sums_contexts in [true, inputs.len() > 1] {
            let (site, has_overflowed) = only_site(inputs, sums_contexts);
            assert_eq!((site.count(), site.total_size(), has_overflowed), (count, size, overflows), "{inputs:?}");
            assert_eq!(site.total_lifetime(), 250_000 * count, "{inputs:?}");
            assert_eq!(site.get("TotalLifetimeAccessDensity"), Some(4 * count), "{inputs:?}");
            assert_eq!(site.get("MaxSize"), Some(1000));
        }
    }
}

#[test]
fn a_whole_weight_is_the_same_as_naming_an_input_so_often() {
    let folder = with_fixtures();
    folder.write("random", random_yaml(2));
    for input in ["random", "globals.yaml", "run2.memprofraw", "expected/garden-full.profdata"] {
        let shown = |inputs: String| {
            merge_by_default(
                &folder,
                &format!("{inputs} --lossless --memprof-sum-contexts --profiled-binary orchard.debug"),
            );
            // The summary is of the first site of each stack, which depends on how many inputs there are.
            show(&folder, "out").split_once("\n---\n").unwrap().1.to_owned()
        };
        let weighted = shown(format!("--weighted-input=3,{input}"));
        assert!(weighted == shown([input; 3].join(" ")) && weighted != shown(input.to_owned()), "{input}");
    }
}

#[test]
fn where_llvm_is_followed_a_weight_changes_nothing_and_says_so() {
    let folder = with_fixtures();
    let (bytes, warnings) = merge(&folder, "--weighted-input=3,garden.yaml");
    assert!(bytes == folder.read("expected/garden-v3.profdata"));
    assert!(warnings.contains("garden.yaml: weights do not apply"), "{warnings}");
}
