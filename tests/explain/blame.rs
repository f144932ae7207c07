//! `blame`.

use crate::common::Scratch;
use crate::{assert_has, counters, printed, printed_json, rows, scratch, warnings};

fn write_runs(scratch: &Scratch, counts: impl IntoIterator<Item = u64>) {
    for (index, count) in counts.into_iter().enumerate() {
        scratch.write(&format!("runs/{index:03}"), counters(&[("_ZN1a1fEv", 1, &[count]), ("g", 1, &[1000])]));
    }
}

#[test]
fn inputs_are_ranked_and_one_far_above_the_rest_is_pointed_out() {
    let scratch = scratch();
    write_runs(&scratch, [6, 90, 0, 4]);
    let expected = "\
100 counts from 3 of 4 inputs

 Share  Running  Counts  Input
90.00%   90.00%      90  runs/001
 6.00%   96.00%       6  runs/000

1 more input with 4.00%

runs/001 is far above the rest: it gives 15 times as much as the next.
";
    assert_eq!(printed(&scratch, "blame -n 2 --function=a::f runs"), expected);
    let listed =
        rows(&printed_json(&scratch, "blame --json --function=_ZN1a runs")["inputs"], &["path", "share", "outlier"]);
    assert_eq!(listed, ["runs/001 0.9 true", "runs/000 0.06 false", "runs/003 0.04 false"]);
    assert!(!printed(&scratch, "blame runs").contains("far above"));
    assert_has(&warnings(&scratch, "blame --function=nothing runs"), "no function with counts matches 'nothing'");
}

#[test]
fn the_largest_of_many_are_kept_at_any_thread_count() {
    let scratch = scratch();
    write_runs(&scratch, (0..300).map(|index| if index % 140 == 7 { 5000 } else { index % 50 }));
    for threads in [1, 4] {
        let report = printed_json(&scratch, &format!("blame --json -n 5 -j {threads} --function=a::f runs"));
        let expected = ["runs/007 true", "runs/147 true", "runs/287 true", "runs/049 false", "runs/099 false"];
        assert_eq!(rows(&report["inputs"], &["path", "outlier"]), expected);
        assert_eq!(report["counted"], 300);
    }
}

#[test]
fn the_total_is_that_of_a_merge_with_the_same_weights() {
    let scratch = scratch();
    scratch.write("empty", "");
    for inputs in ["empty old.profraw --weighted-input=3,new.profraw", "inlined --weighted-input=2,inlined"] {
        printed(&scratch, &format!("merge {inputs} -o merged"));
        let total = printed_json(&scratch, "top --json merged")["total"].take();
        assert_eq!(printed_json(&scratch, &format!("blame --json {inputs}"))["total"], total, "{inputs}");
    }
}

#[test]
fn inlined_code_and_allocations_can_be_blamed() {
    let scratch = scratch();
    let total = |arguments| printed_json(&scratch, &format!("blame --json {arguments}"))["total"].take();
    assert_eq!(total("--function=lex inlined"), 250);
    assert_eq!(total("--function=lex --without-inlinees inlined"), 450);
    assert_eq!(total("--function=Crate:: --profiled-binary=orchard.debug run1.memprofraw expected/run1.profdata"), 32);
}

#[test]
fn inputs_that_cannot_count_are_named() {
    let scratch = scratch();
    scratch.write("cut", &scratch.read("old.profraw")[..200]);
    let messages = warnings(&scratch, "blame old.profraw cut inlined");
    for part in
        ["warning: cut", "inlined: sample counts cannot be added to the instrumentation", "2 of 3 inputs are left out"]
    {
        assert_has(&messages, part);
    }
    assert_has(&scratch.failure("blame cut"), "none of the inputs could be read");
}

#[test]
fn the_run_with_a_wild_counter_is_found() {
    let scratch = scratch();
    let sixty = [10u64, 50].map(u64::to_le_bytes).concat();
    let mut wild = scratch.read("old.profraw");
    let counters = wild.windows(16).position(|window| window == sixty).unwrap();
    wild[counters + 15] = 0x7f;
    scratch.write("wild", wild);
    assert_has(&printed(&scratch, "blame old.profraw wild new.profraw"), "wild is far above the rest");
    for line in ["top wild", "show wild", "overlap wild old.profraw", "overlap old.profraw wild"] {
        let messages = warnings(&scratch, line);
        assert!(messages.starts_with("warning: wild") && !messages.contains("--"), "{line}: {messages}");
    }
    assert_has(&printed(&scratch, "overlap wild old.profraw"), "# of functions overlap: 4");
}
